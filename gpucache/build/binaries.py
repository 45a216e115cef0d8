"""Gives a compiled model the binaries for a device. It needs the stored source alone, and no compiler."""

from collections.abc import Sequence
from dataclasses import replace

from gpucache.build.memo import Memo
from gpucache.build.worker import Worker
from gpucache.build.workers import Workers
from gpucache_runtime import Device
from gpucache_runtime.drivers.trials import Trial, trials
from gpucache_schema import BinaryFormat, CompiledModel, Payload, Program
from gpucache_schema.payload import digest


def with_binaries(model: CompiledModel, workers: Workers, memo: Memo) -> tuple[CompiledModel, int]:
    """The model for the workers' device, and the number of kernels that had to be compiled.

    Raises LaunchLimitError if a built kernel cannot have its work group or its local memory.
    """
    info = workers.device.target
    sources = list(map(workers.device.compiler.lasting, model.programs))
    launches = [trials(model, index) for index in range(len(sources))]
    keys = [
        digest(repr((info.identity, source.source, source.options, sorted(ways))).encode()).hex()
        for source, ways in zip(sources, launches, strict=True)
    ]
    programs = {index: known for index, key in enumerate(keys) if (known := memo.program(key))}
    missing = [index for index in range(len(sources)) if index not in programs]

    def build(worker: Worker, index: int) -> Program:
        binary_format, binary = worker.call(build_binary, sources[index], list(launches[index].values()))
        return replace(sources[index], format=binary_format, binary=Payload.of(binary))

    for index, program in zip(missing, workers.map(build, missing), strict=True):
        memo.keep_program(keys[index], program)
        programs[index] = program
    compiled = len({operation.kernel for operation in model.operations() if operation.program in missing})
    return replace(model, device=info, programs=tuple(programs[index] for index in range(len(sources)))), compiled


def build_binary(device: Device, program: Program, launches: Sequence[Trial]) -> tuple[BinaryFormat, bytes]:
    """This runs in a worker."""
    return device.compiler.build(device.adapter, device.info.limits, program, launches)
