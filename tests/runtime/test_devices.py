"""What is believed of a device, and which one is taken."""

from dataclasses import fields, replace
from types import SimpleNamespace

import pytest

import gpucache
from gpucache_runtime import Device, device, find_device
from gpucache_schema import DeviceLimits
from support.litert import Ops

GIB = 1 << 30
DEVICES = {
    "pocl": ("pthread-Cortex-A76", "ARM", False, False, 4, 8 * GIB),
    "llvmpipe": ("llvmpipe (LLVM 15.0.6, 256 bits)", "Mesa", True, False, 64, 16 * GIB),
    "iris": ("Intel(R) Iris(R) Xe Graphics", "Intel", True, False, 96, 25 * GIB),
    "arc": ("Intel(R) Arc(TM) A380 Graphics", "Intel", True, True, 128, 6 * GIB),
    "rtx": ("NVIDIA GeForce RTX 4070", "NVIDIA", True, True, 46, 12 * GIB),
    "older rtx": ("NVIDIA GeForce RTX 3060", "NVIDIA", True, True, 28, 12 * GIB + 1),
    "apple": ("Apple M1 (G13G B1)", "Mesa", True, False, 0, 4 * GIB),
}
"""The name, the vendor, whether it is a GPU, whether it has memory of its own, its compute units and its memory."""
COUNTS = [field.name for field in fields(DeviceLimits) if field.type is int]


def pretended(card, name, vendor, gpu, discrete, units, memory):
    identity = replace(card.info.identity, device_name=name, device_vendor=vendor)
    limits = replace(card.info.limits, gpu=gpu, compute_units=units, global_memory=memory)
    return Device(
        SimpleNamespace(driver=card.driver, external=False, discrete=discrete, uuid="", compiles_every_load=False),
        replace(card.info, identity=identity, limits=limits),
    )


@pytest.mark.parametrize(
    ("best", "other"),
    [
        ("pocl", "llvmpipe"),
        ("apple", "llvmpipe"),
        ("apple", "pocl"),
        ("rtx", "iris"),
        ("rtx", "arc"),
        ("rtx", "older rtx"),
    ],
)
def test_auto_takes_the_better_device_in_either_order(card, monkeypatch, best, other):
    pair = [pretended(card, *DEVICES[name]) for name in (best, other)]
    for listed in (pair, pair[::-1]):
        monkeypatch.setattr(device, "devices_of", lambda _, listed=listed: listed)
        assert find_device("auto") is pair[0]


def test_a_software_gpu_is_taken_when_it_is_asked_for(card, monkeypatch):
    listed = [pretended(card, *DEVICES[name]) for name in ("pocl", "llvmpipe")]
    monkeypatch.setattr(device, "devices_of", lambda _: listed)
    assert find_device("gpu") is find_device("llvmpipe") is listed[1]


@pytest.mark.parametrize(("gpu", "count"), [(True, 0), (False, 0), (True, (1 << 63) - 1)])
def test_a_model_runs_whatever_limits_the_driver_reports(card, gpu, count):
    limits = replace(card.info.limits, gpu=gpu or card.info.limits.gpu, **dict.fromkeys(COUNTS, count))
    ops = Ops()
    convolved = ops.op("CONV_2D", ops.input(1, 9, 9, 8), ops.random(16, 3, 3, 8), ops.random(16), strideH=1, strideW=1)
    ops.case("SOFTMAX", ops.op("MEAN", convolved, [1, 2]), beta=1.0)
    ops.check(device=Device(card.handle, replace(card.info, limits=limits)), cache=False)


def test_the_report_says_whether_the_driver_compiled(card):
    ops = Ops()
    ops.case("NEG", ops.input(4))
    assert ops.check().driver_compiled
    hit = ops.check()
    assert (hit.hit, hit.compiled_kernels) == (True, 0)
    expected = not (card.is_nvidia or card.is_pocl_cpu or card.info.identity.platform_name == "Intel(R) OpenCL")
    assert hit.driver_compiled == gpucache.explain(ops.finish()).driver_compiled == expected
    assert ("the driver compiled" in str(hit)) == expected
