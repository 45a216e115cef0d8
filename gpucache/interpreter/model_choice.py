"""Which model serves an Interpreter's shapes: one for exactly those if it is cached, and otherwise one for ranges."""

from collections.abc import Callable

from gpucache.dims import Axes
from gpucache.errors import CacheMiss, OptionError
from gpucache.interpreter.errors import PrepareError, UnresolvedError
from gpucache.interpreter.held_model import HeldModel
from gpucache.interpreter.history import History, Shapes, with_ranges
from gpucache.interpreter.sized_model import SizedModel
from gpucache_runtime import DeviceError


class Choice:
    def __init__(self, held: HeldModel) -> None:
        self._held = held
        self._histories: dict[int, History] = {}
        self._refused: list[set[tuple[str, int]]] = []
        """The sets of axes for whose ranges the model could not be compiled."""
        self.ranged: SizedModel | None = None
        """The latest model with ranges. It stays open while another is in use."""
        self._cached: set[tuple[Axes, ...]] = set()
        """The inputs' shapes of the entries that there were when that was loaded."""

    def note(self, subgraph: int, shapes: Shapes) -> None:
        """The script has asked for these shapes of the subgraph's inputs."""
        if subgraph not in self._histories:
            self._histories[subgraph] = History(f"size_{subgraph}")
        self._histories[subgraph].note(shapes)

    def model_for(self, shapes: Shapes, take: Callable[[SizedModel], bool]) -> SizedModel:
        """`shapes` are those of all inputs, in order. `take` gives them to a model, and says whether they fit."""
        if self.ranged and tuple(shapes.values()) not in self._cached and take(self.ranged):
            return self.ranged
        found = self._with_ranges(shapes, take) or SizedModel(self._held.load(shapes))
        take(found)
        return self.keep(found)

    def keep(self, model: SizedModel) -> SizedModel:
        if model.has_ranges:
            self.ranged, self._cached = model, self._held.cached_shapes()
        return model

    def _with_ranges(self, shapes: Shapes, take: Callable[[SizedModel], bool]) -> SizedModel | None:
        """Once an axis has changed: whatever is cached for the shapes, or else a model with ranges that fits them."""
        ranges = {axis: dim for history in self._histories.values() for axis, dim in history.ranges().items()}
        if not ranges or set(ranges) in self._refused or not self._held.may_compile:
            return None
        if cached := self._held.load_if_cached(shapes):
            return SizedModel(cached)
        try:
            found = SizedModel(self._held.load(with_ranges(shapes, ranges)))
        except (PrepareError, UnresolvedError, OptionError, DeviceError, CacheMiss):  # The exact load reports its own.
            self._refused.append(set(ranges))
            return None
        if take(found):
            return found
        found.model.close()
        return None
