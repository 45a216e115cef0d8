"""On a CPU, kernels are routines: functions that their program's dispatcher calls, many in one launch."""

from collections.abc import Sequence

from gpucache.compiler.codegen import includes
from gpucache.compiler.codegen.languages.opencl import OpenCLC
from gpucache.compiler.codegen.languages.syntax import Head, Parameter
from gpucache_schema import Arguments, Operation, dispatcher


def routine(head: Head) -> str:
    """Inlined, routines would make one huge function, which takes long to compile."""
    return f"static FLAT __attribute__((noinline)) void {head.name}(int routine_group, {head.c_parameters})"


def source(routines: Sequence[Operation]) -> str:
    """The dispatcher of these routines, which it numbers from 1."""
    buffers = [f"buffer{n}" for n in range(dispatcher.BUFFERS)]
    parameters = [Parameter("__global long*", "script"), *(Parameter("__global char*", buffer) for buffer in buffers)]
    calls = [f"case {number}: {_call(each)}; break;" for number, each in enumerate(routines, 1)]
    given: includes.Macros = {
        "KERNEL": OpenCLC().kernel(Head(dispatcher.NAME, parameters, Arguments())),
        "BUFFERS": ", ".join(buffers),
        "COUNTER_WORDS": dispatcher.COUNTER_WORDS,
        "OFFSET_BITS": dispatcher.OFFSET_BITS,
        "CALLS": " \\\n  ".join(["", *calls]),
    }
    return includes.scoped("dispatcher.cl", given)


def _call(operation: Operation) -> str:
    given = operation.arguments
    readers = (
        ["BUFFER"] * len(given.refs + given.objects) + ["INTEGER"] * len(given.ints) + ["FLOAT"] * len(given.floats)
    )
    return f"{operation.kernel}(group, {', '.join(f'{reader}({n})' for n, reader in enumerate(readers))})"
