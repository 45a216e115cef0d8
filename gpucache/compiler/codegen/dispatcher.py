"""On a CPU, kernels are routines: functions that their program's dispatcher calls, many in one launch."""

from collections.abc import Sequence

from gpucache.compiler.codegen import includes
from gpucache.compiler.codegen.languages import OPENCL_C
from gpucache_schema import Operation, dispatcher

ROUTINE = "static FLAT __attribute__((noinline)) void {name}(int routine_group, {parameters})"
"""A routine's head. Inlined, they would make one huge function, which takes long to compile."""


def source(routines: Sequence[Operation]) -> str:
    """The dispatcher of these routines, which it numbers from 1."""
    buffers = [f"buffer{n}" for n in range(dispatcher.BUFFERS)]
    parameters = ", ".join(["__global long* script", *(f"__global char* {buffer}" for buffer in buffers)])
    calls = [f"case {number}: {_call(routine)}; break;" for number, routine in enumerate(routines, 1)]
    given: includes.Macros = {
        "KERNEL": OPENCL_C.kernel.format(name=dispatcher.NAME, group_size=1, parameters=parameters),
        "BUFFERS": ", ".join(buffers),
        "COUNTER_WORDS": dispatcher.COUNTER_WORDS,
        "OFFSET_BITS": dispatcher.OFFSET_BITS,
        "CALLS": " \\\n  ".join(["", *calls]),
    }
    return includes.scoped("dispatcher.cl", given)


def _call(routine: Operation) -> str:
    given = routine.arguments
    readers = (
        ["BUFFER"] * len(given.refs + given.objects) + ["INTEGER"] * len(given.ints) + ["FLOAT"] * len(given.floats)
    )
    return f"{routine.kernel}(group, {', '.join(f'{reader}({n})' for n, reader in enumerate(readers))})"
