"""The kernel through which a program's routines run. fbs/operation.fbs describes it, at Operation.routine."""

from gpucache_schema.operation import Arguments, Operation

NAME = "gpucache_dispatcher"
BUFFERS = 24
"""Its parameters after the script."""
COUNTER_WORDS = 48
OFFSET_BITS = 48


def dispatch(threads: int) -> Operation:
    return Operation(NAME, Arguments(), (threads, 1, 1), (1, 1, 1))
