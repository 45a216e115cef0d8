"""What every language has to say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.printer import Printer
from gpucache.compiler.target import Target
from gpucache_schema import Arguments


class Parameter(NamedTuple):
    type: str
    name: str
    qualifier: str = ""
    """For a buffer, one of the prelude's macros INPUT and UNSHARED."""


class Head(NamedTuple):
    """What comes before a kernel's body."""

    name: str
    parameters: Sequence[Parameter]
    arguments: Arguments
    group_size: int = 1
    resident_groups: int = 1
    cluster: int = 1

    @property
    def c_parameters(self) -> str:
        return ", ".join(" ".join(filter(None, (x.type, x.qualifier, x.name))) for x in self.parameters)


class Syntax(ABC):
    extension: str
    """Of its files among the preludes."""
    prelude: str
    printer: type[Printer]
    input: str
    """The type of a buffer that is read, for `str.format` with its elements' `type`."""
    output: str
    widest_vector: int
    options: str
    ending = ""
    """The last line of a program."""
    kernels_per_program = 3
    max_programs = 8
    """How far a model is split, to be built on several cores."""

    @abstractmethod
    def kernel(self, head: Head) -> str:
        """On one line."""

    def settings(self, target: Target) -> Macros:
        """What its prelude is given."""
        ptx = target.overlaps or (target.gpu and "ptx" in target.features)
        return {"GPU": target.gpu, "PTX": ptx, "OVERLAP": target.overlaps, "HALF": target.half}

    def further_preludes(self, text: str, target: Target) -> list[str]:
        """The files that a kernel with this text needs, and that would slow down every build if all had them."""
        return []
