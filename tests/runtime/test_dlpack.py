"""DLPack on the default device, whatever its driver is."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpucache
from gpucache_runtime.drivers import dlpack
from gpucache_runtime.drivers.registry import drivers
from support.nvidia import X, absolute

ROCM = 10


class Offered:
    """Offers DLPack and nothing else. On another kind of device it gives only a copy on the host."""

    def __init__(self, array, kind=dlpack.CPU):
        self._array, self._kind = array, kind

    def __dlpack_device__(self):
        return self._kind, 0

    def __dlpack__(self, *, dl_device=None, **options):
        if self._kind != dlpack.CPU and dl_device != (dlpack.CPU, 0):
            raise BufferError("not on the host")
        return self._array.__dlpack__(**options)


@pytest.mark.parametrize("array", [X, X.astype(np.float16), X > 7, np.int8(-3), X[:0]], ids=lambda x: f"{x.dtype}")
def test_numpy_takes_a_copy_of_any_tensor(array):
    tensor = gpucache.DeviceTensor.of(array)
    assert_array_equal(copy := np.from_dlpack(tensor, device="cpu"), array, strict=True)
    copy[...] = 0
    assert_array_equal(tensor.download(), array)
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(tensor, device="cpu", copy=False)


def test_numpy_takes_an_image_in_its_own_order(card):
    assert_array_equal(np.from_dlpack(gpucache.DeviceTensor.of(X, storage="texture_2d", device=card), device="cpu"), X)


def test_a_run_takes_what_offers_only_dlpack():
    with gpucache.load(absolute(), shapes=(gpucache.Dim("rows", 2), X.shape[1])) as model:
        is_a_card = model.device.through(drivers()["cuda"])
        for x in (-X, -X[:1, ::-1]):
            for kind in (dlpack.CPU, ROCM) if is_a_card else (dlpack.CPU, ROCM, dlpack.CUDA):
                assert_array_equal(model.run(Offered(x, kind))["y"], -x)
                assert_array_equal(np.from_dlpack(model.enqueue(Offered(x, kind))["y"], device="cpu"), -x)
        with pytest.raises(gpucache.InputError, match="takes float32, but was given complex64"):
            model.run(Offered(X.astype(np.complex64)))
    assert_array_equal(gpucache.DeviceTensor.of(Offered(X)).download(), X)
