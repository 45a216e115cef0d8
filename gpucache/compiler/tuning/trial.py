"""Checks and times the candidates for one kernel."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache.build.binaries import build_binary
from gpucache.build.worker import Worker, opens_device
from gpucache.compiler.codegen.assembly import assemble
from gpucache.compiler.ir import Value
from gpucache.compiler.schedule import storage
from gpucache.compiler.schedule.fusion import Group
from gpucache.compiler.schedule.jobs import Job, Schedule, Slot
from gpucache.compiler.target import Target
from gpucache.compiler.variants import Variant, variants, write
from gpucache_runtime import Device, Session
from gpucache_runtime.drivers.trials import trials
from gpucache_schema import DeviceInfo, Operation, Payload, TensorDescriptor, decode, encode
from gpucache_schema.model import CompiledModel, Lifetime, Port, Signature

ROUNDS = 7
TOLERANCES = {"fp32": 1e-4, "mixed": 5e-3, "fp16": 3e-2}
"""Of the largest difference from the first candidate's result, over its largest value. Integers must be equal."""

Timer: TypeAlias = Callable[[], list[float]]
"""Gives each candidate's seconds, or infinity if its result is not the first's. Empty if its worker has restarted."""

_sessions: dict[str, Session] = {}
"""In a worker, those that wait to be timed."""


def model(job: Job, candidates: Sequence[Variant], device: DeviceInfo, target: Target) -> CompiledModel:
    """A model with two signatures for each candidate: "check n" gives its result, and "time n" repeats it."""
    plan = Schedule()

    def state(like: Slot, name: str = "") -> Slot:
        return plan.add_slot(replace(like.at(job.aim), data=None), Lifetime.STATE, name)

    def moved(job: Job, slots: dict[Slot, Slot]) -> Job:
        sources = {value: slots[slot] for value, slot in job.sources.items()}
        followers = [moved(each, slots) for each in job.followers]
        return replace(job, sources=sources, destination=slots[job.destination], followers=followers)

    written = [each.destination for each in job.with_followers()]
    read = dict.fromkeys(slot for each in job.with_followers() for slot in each.sources.values())
    inputs = {slot: state(slot, "source") for slot in read if slot not in written}
    result = Value(job.group.output.dtype, job.destination.at(job.aim).shape)
    fetched = plan.add_slot(storage.dense(result), Lifetime.PORT)
    port = Port("result", 0, fetched.descriptor, fetched.index)
    kernels, signatures = [], []
    for n, candidate in enumerate(candidates):
        tried = moved(job, inputs | {slot: state(slot) for slot in written})  # Its own, so no stale result can pass.
        copy = Job(Group(result), {result: tried.destination}, fetched)
        kernels += [write(tried, candidate, target).at(job.aim), write(copy, variants(copy, target)[0], target)]
        launch, fetch = plan.add_job(tried), plan.add_job(copy)
        repeats = min(32, 1 + (1 << (34 if target.gpu else 26)) // _work(kernels[0].operation))
        signatures += [Signature(f"check {n}", 0, (), (port,), (launch, fetch))]
        signatures += [Signature(f"time {n}", 0, (), (), (launch,) * repeats)]
    return assemble(replace(plan, signatures=tuple(signatures)), kernels, device, target)


def prepare(worker: Worker, key: str, trial: CompiledModel, precision: str) -> Timer:
    """Build the candidates and bring them onto the device.

    A worker that opens the device anyway also times them. Otherwise this process does, so that it stays the only one
    with a context on the card.
    """
    device = worker.device
    # Another driver may run the model's binaries, with launches so cheap that they hide no differences.
    if device.adapter.uuid:
        binary_format, binary = worker.call(build_binary, trial.programs[0], list(trials(trial, 0).values()))
        trial = replace(trial, programs=(replace(trial.programs[0], format=binary_format, binary=Payload.of(binary)),))
    if not opens_device(device):
        return partial(_measure, _open(device, trial), TOLERANCES[precision])
    worker.call(_open_in_worker, key, encode(trial))
    return partial(worker.call, _measure_in_worker, key, TOLERANCES[precision])


def _open_in_worker(device: Device, key: str, encoded: bytes) -> None:
    _sessions[key] = _open(device, decode(encoded, CompiledModel))


def _measure_in_worker(device: Device, key: str, tolerance: float) -> list[float]:
    return _measure(_sessions.pop(key), tolerance) if key in _sessions else []


def _open(device: Device, trial: CompiledModel) -> Session:
    """Give the candidates random inputs, and run each once, as some drivers compile only then."""
    tensors = (replace(t, descriptor=_random(t.descriptor)) if t.name == "source" else t for t in trial.tensors)
    session = Session(replace(trial, tensors=tuple(tensors)), device)
    for signature in trial.signatures[::2]:
        session.run(signature.key, [])
    return session


def _measure(session: Session, tolerance: float) -> list[float]:
    trial = session.model
    count = len(trial.signatures) // 2
    (expected,) = session.run("check 0", [])
    sound = [n for n in range(count) if _agrees(session.run(f"check {n}", [])[0], expected, tolerance)]
    seconds = [math.inf] * count
    for _ in range(ROUNDS):  # In turns, so that a passing disturbance harms no candidate in particular.
        for n in sound:
            start = time.perf_counter()
            session.run(f"time {n}", [])
            seconds[n] = min(seconds[n], (time.perf_counter() - start) / len(trial.signatures[2 * n + 1].steps))
    session.close()
    return seconds


def _work(operation: Operation) -> int:
    return operation.flops + 16 * operation.traffic


def _random(descriptor: TensorDescriptor) -> TensorDescriptor:
    generator, dtype = np.random.default_rng(descriptor.nbytes), descriptor.dtype.numpy
    if dtype.kind == "f":
        return descriptor.with_array(np.asarray(generator.random(descriptor.shape, np.float32) + 0.05))
    return descriptor.with_array(generator.integers(0, 2 if dtype.kind == "b" else 100, descriptor.shape, np.int8))


def _agrees(result: NDArray[Any], expected: NDArray[Any], tolerance: float) -> bool:
    if expected.dtype.kind != "f":
        return np.array_equal(result, expected)
    finite = np.isfinite(expected)
    if not np.array_equal(result[~finite], expected[~finite], equal_nan=True):
        return False
    with np.errstate(all="ignore"):
        error = np.abs(result - expected).max(where=finite, initial=0)
    return bool(error <= tolerance * np.abs(expected).max(where=finite, initial=0))
