"""What all variants have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import PurePath
from typing import ClassVar, TypeVar

import numpy as np

from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.target import Target
from gpucache.compiler.variants.product import Product

SHORTLIST = 96
"""How many of a product's best guesses are offered to the tuner."""
REGISTERS = 65536
"""Of a GPU's compute unit."""


@dataclass(frozen=True)
class Variant(ABC):
    """A file in the kernels folder, and as fields the settings that it is given."""

    file: ClassVar[str]

    @abstractmethod
    def write(self, writer: KernelWriter, target: Target) -> Kernel: ...

    def settings(self) -> dict[str, int]:
        """As the file's macros."""
        return {field.name.upper(): getattr(self, field.name) for field in fields(self)}

    def __str__(self) -> str:
        settings = (f"{name.lower()}={value}" for name, value in self.settings().items() if value is not False)
        return " ".join([PurePath(self.file).stem, *settings])


V = TypeVar("V", bound=Variant)


def power_of_two(count: int) -> int:
    """The least power of two that is at least `count`."""
    return 1 << (count - 1).bit_length()


def price(workload: Mapping[str, float], costs: Mapping[str, float]) -> float:
    return sum(count * costs[name] for name, count in workload.items())


def shortlist(found: Iterable[V], p: Product, cost: Callable[[V, Product], float]) -> list[V]:
    """The cheapest first. Where sizes vary, each counts by its worst ratio to the best at sizes near the aim."""
    cheapest = sorted(found, key=lambda variant: cost(variant, p))[:SHORTLIST]
    if not (p.varies and cheapest):
        return cheapest
    nearby = p.nearby()
    costs = np.array([[cost(variant, near) for near in nearby] for variant in cheapest])
    return [cheapest[n] for n in (costs / costs.min(0)).max(1).argsort(kind="stable")]
