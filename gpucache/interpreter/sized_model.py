"""A loaded model, and the shapes that its tensors have for given inputs."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TypeAlias

from gpucache.api.model import Model
from gpucache_runtime import InputError
from gpucache_runtime.shapes import InputShapes
from gpucache_schema import Require, Signature, SizeKind
from gpucache_schema.sizes import Evaluation, first_values

Shape: TypeAlias = tuple[int, ...]


class SizedModel:
    def __init__(self, model: Model) -> None:
        self.model, self._table = model, model.compiled.sizes
        self.has_ranges = any(size.kind is SizeKind.SYMBOL for size in self._table)
        self._signatures = {found.key: _Signature(model, found) for found in model.compiled.signatures}
        self._evaluations: dict[tuple[int, ...], Evaluation] = {}

    def take(self, key: str, shapes: Sequence[Shape]) -> bool:
        """Give a signature's inputs these shapes, if they fit."""
        return self._signatures[key].take(shapes)

    def shape(self, key: str, sizes: tuple[int, ...]) -> Shape | None:
        """Of a signature's tensor that varies. None if it depends on the data."""
        if sizes not in self._evaluations:
            self._evaluations[sizes] = Evaluation(self._table, sizes)
        evaluation, values = self._evaluations[sizes], self._signatures[key].values
        if evaluation.counted:
            return None
        evaluation.run(values)
        return tuple(max(values[index], 0) for index in sizes)


class _Signature:
    def __init__(self, model: Model, signature: Signature) -> None:
        compiled, ports = model.compiled, enumerate(signature.inputs)
        self.values = first_values(compiled.sizes)
        self._inputs = InputShapes(compiled, signature.inputs)
        self._fixed = [(n, port.descriptor.shape) for n, port in ports if not compiled.tensors[port.tensor].sizes]
        first_steps = takewhile(lambda step: isinstance(step, Require), signature.steps)
        self._requirements = [step for step in first_steps if isinstance(step, Require)]
        self._evaluation = Evaluation(compiled.sizes, (step.size for step in self._requirements))

    def take(self, shapes: Sequence[Shape]) -> bool:
        try:
            symbols = self._inputs.symbols(shapes)
        except InputError:
            return False
        values = list(self.values)
        for index, value in symbols.items():
            values[index] = value
        self._evaluation.run(values)
        fits = all(shapes[n] == shape for n, shape in self._fixed) and all(s.holds(values) for s in self._requirements)
        if fits:
            self.values = values
        return fits
