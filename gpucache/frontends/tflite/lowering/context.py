"""What all the subgraphs of a model share while it is lowered."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from gpucache.compiler.ir import Block, Builder, Value
from gpucache.compiler.ir.custom import CustomRule
from gpucache.compiler.nn import require
from gpucache.compiler.nn.filters import Filter
from gpucache.compiler.sizes import Shape
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.file.checks import MAX_OPS
from gpucache.frontends.tflite.file.constants import array_of
from gpucache.frontends.tflite.file.model import Model, Tensor
from gpucache.frontends.tflite.lowering.state import State, TensorValue


@dataclass
class Attempt:
    start: int
    """The context's count of steps when it began."""
    accepted: bool = False

    def accept(self, results: list[TensorValue]) -> list[TensorValue]:
        self.accepted = True
        return results


class Context:
    def __init__(self, model: Model, custom_ops: Mapping[str, CustomRule], fallback: bool) -> None:
        self.model, self.custom_ops, self.fallback = model, custom_ops, fallback
        self.builder = Builder(fold_budget=(1 << 27) + 8 * model.size)
        self.state = State(self.builder)
        self.setup = Block()
        self.initialised: set[int] = set()
        """The subgraphs that are part of `setup`."""
        self.constants: dict[Tensor, Value] = {}
        self._arrays: dict[Hashable, NDArray[Any]] = {}
        self.compact: dict[Value, tuple[Value, Tensor]] = {}
        """For each dequantized constant, the smaller one that it came from."""
        self.filters: dict[Hashable, Filter] = {}
        """Constant weights, so that the ops which share them share one packed copy."""
        self.shapes: dict[Tensor, Shape] = {}
        self.refused: dict[str, dict[str, None]] = {}
        """The positions of the ops that cannot run, by the op and the reason."""
        self.steps = 0
        """How many ops and calls have been lowered."""
        self.strict = False
        """Whether an op that cannot run raises, where it would be refused or left to the host."""

    def array_of(self, tensor: Tensor) -> NDArray[Any]:
        """Constants that have one buffer, as the signatures' weights do, have one array."""
        key = id(tensor.data), id(tensor.sparsity), tensor.type, tensor.shape
        if key not in self._arrays:
            self._arrays[key] = array_of(tensor)
        return self._arrays[key]

    def count_step(self) -> None:
        self.steps += 1
        require(self.steps <= MAX_OPS, f"the model unrolls to more than {MAX_OPS} ops")

    @contextmanager
    def attempt(self, *, strict: bool = False) -> Iterator[Attempt]:
        """Undo what is lowered inside unless it is accepted.

        A strict attempt ends at an op that cannot run, and at a size that comes from data.
        """
        nodes, written, was_strict = self.builder.block.nodes, dict(self.state.written), self.strict
        attempt, count, self.strict = Attempt(self.steps), len(nodes), strict or was_strict
        could_count = self.builder.may_count
        self.builder.may_count = could_count and not strict
        try:
            yield attempt
        except UnsupportedError:
            if not strict:
                raise
        finally:
            self.strict, self.builder.may_count = was_strict, could_count
            if not attempt.accepted:
                del nodes[count:]
                self.state.written = written

    def refuse(self, what: str, position: str) -> None:
        self.refused.setdefault(what, {})[position] = None
