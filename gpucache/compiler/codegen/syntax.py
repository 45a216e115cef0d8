"""What a language does not leave to its prelude."""

from dataclasses import dataclass

from gpucache.compiler.codegen.printer import Printer


@dataclass(frozen=True)
class Syntax:
    """The texts with braces are for `str.format`."""

    prelude: str
    printer: type[Printer]
    kernel: str
    """A kernel's head, from its `name`, `group_size` and `parameters`."""
    input: str
    """The type of a buffer that is read, from its elements' `type`."""
    output: str
    entry_parameter: str
    """A buffer or a scalar as a kernel takes it, from its `type`, a `qualifier` and its `name`."""
    restrict: str
    """The qualifier of a buffer that nothing else writes."""
    overlapped: str
    """The qualifier of a buffer that the kernel before this one may still be writing."""
    widest_vector: int
    options: str = ""
    ending: str = ""
    """The last line of a program."""
