"""What a load asks for, and which entries can serve it."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from gpucache.cache.entry import EFFORTS, Entry, Input
from gpucache.cache.key import Key
from gpucache.dims import Axes, Dim, axes_of
from gpucache_schema import CompiledModel, DeviceIdentity, Error, Recipe, Require
from gpucache_schema.device import lacking_features
from gpucache_schema.pinning import pin


class Ranges(Enum):
    """Whether an entry for ranges may serve exact shapes that it covers, and as what."""

    NEVER = auto()
    PINNED = auto()
    """As a model of just those shapes."""
    WHOLE = auto()
    """As it is, so that it serves its other sizes too."""


class Uncovered(Error):
    """The shapes lie within an entry's ranges, but its ops rule them out."""


class Wanted:
    def __init__(self, recipe: Recipe, device: DeviceIdentity, ranges: Ranges = Ranges.NEVER) -> None:
        self.recipe = recipe
        self.key = Key.of(recipe, device)
        self._shapes = {shape.name: axes_of(shape) for shape in recipe.shapes}
        self._ranges = Ranges.NEVER if any(shape.ranges for shape in recipe.shapes) else ranges
        self._uncovering: set[str] = set()

    def differences(self, entry: Entry) -> set[str]:
        """The parts of the key in which `entry` cannot serve, and "tune" if it was tuned less.

        An entry with all signatures serves a request for one, and shapes count by their effect, however named. In place
        of "shapes" there is "range" if the entry's ranges cover them. A processor may have more features than the
        entry's code needs.
        """
        parts = {name for name, ours, theirs in zip(Key._fields, self.key, entry.key, strict=True) if ours != theirs}
        inputs = self.inputs(entry)
        if inputs and not entry.key.signature:
            parts.discard("signature")
        if "shapes" in parts and self._has_shapes(inputs):
            parts.remove("shapes")
        elif "shapes" in parts and self._symbols(entry):
            parts ^= {"shapes", "range"}
        if not lacking_features(entry.key.host_architecture, self.key.host_architecture):
            parts.discard("host_architecture")
        if entry.effort < EFFORTS.index(self.recipe.tune):
            parts.add("tune")
        return parts

    def inputs(self, entry: Entry) -> list[Input]:
        """Those of the signatures that are asked for."""
        return [port for port in entry.inputs if self.recipe.signature in ("", port.signature)]

    def fitted(self, entry: Entry, model: CompiledModel) -> CompiledModel:
        """The entry's model as the load is to give it. Raises Uncovered, and from then on the entry does not serve."""
        if not (symbols := self._symbols(entry)):
            return model
        pinned = pin(model, symbols)
        asked = (signature for signature in pinned.signatures if self.recipe.signature in ("", signature.key))
        for step in (signature.steps[0] for signature in asked if signature.steps):
            if isinstance(step, Require):  # Pinning drops those that hold.
                self._uncovering.add(entry.id)
                raise Uncovered(step.message)
        return pinned if self._ranges is Ranges.PINNED else model

    def _asked(self, port: Input) -> list[Axes]:
        return [self._shapes[name] for name in port.names if name in self._shapes]

    def _knows_names(self, inputs: Sequence[Input]) -> bool:
        return self._shapes.keys() <= {name for port in inputs for name in port.names}

    def _has_shapes(self, inputs: Sequence[Input]) -> bool:
        """A request that names no typical size takes any."""
        for port in inputs:
            plain = tuple(replace(axis, typical=None) if isinstance(axis, Dim) else axis for axis in port.shape)
            shapes = self._asked(port)
            if any(shape not in (port.shape, plain) for shape in shapes) or (port.resized and not shapes):
                return False
        return self._knows_names(inputs)

    def _symbols(self, entry: Entry) -> dict[str, int]:
        """The size of each of the entry's ranges, if together they give the shapes. Otherwise empty."""
        inputs, symbols = self.inputs(entry), dict[str, int]()
        if self._ranges is Ranges.NEVER or entry.id in self._uncovering or not self._knows_names(inputs):
            return {}
        for port in inputs:
            if port.resized and not port.declared and not self._asked(port):
                return {}
            for shape in self._asked(port) or [port.declared or port.shape]:
                if len(shape) != len(port.shape):
                    return {}
                for size, axis in zip(shape, port.shape, strict=True):
                    if isinstance(axis, Dim) and isinstance(size, int) and axis.min <= size <= axis.max:
                        axis = symbols.setdefault(axis.name, size)
                    if size != axis:
                        return {}
        return symbols
