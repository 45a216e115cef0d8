"""Gives a compiled model the binaries for a device. It needs the stored source alone, and no compiler."""

from dataclasses import replace

from gpucache.memo import Memo
from gpucache_runtime.native import build_binary
from gpucache_runtime.trials import trials
from gpucache_runtime.worker import Worker
from gpucache_schema import CompiledModel, Payload, Program
from gpucache_schema.payload import digest


def with_binaries(model: CompiledModel, worker: Worker, memo: Memo) -> tuple[CompiledModel, int]:
    """The model for the worker's device, and the number of kernels that had to be compiled.

    Raises LaunchLimitError if a built kernel cannot have its work group or its local memory.
    """
    info, programs, compiled = worker.device.info, [], 0
    for index, old in enumerate(model.programs):
        source, launches = Program(old.source, old.options), trials(model, index)
        key = digest(repr((info.identity, old.source, old.options, sorted(launches))).encode()).hex()
        program = memo.program(key)
        if program is None:
            binary_format, binary = worker.call(build_binary, source, list(launches.values()))
            program = replace(source, format=binary_format, binary=Payload.of(binary))
            memo.keep_program(key, program)
            compiled += len({trial.operation.kernel for trial in launches.values()})
        programs.append(program)
    return replace(model, device=info, programs=tuple(programs)), compiled
