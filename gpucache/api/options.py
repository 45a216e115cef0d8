"""The options of `load` and `precompile`, checked."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from gpucache.build.progress import Progress
from gpucache.cache.entry import EFFORTS
from gpucache.cache.key import compiler_fingerprint, digest_of
from gpucache.cache.settings import Settings, StrPath, check_name
from gpucache.cache.wanted import Ranges
from gpucache.dims import Axes, Dim, input_shape
from gpucache.errors import OptionError
from gpucache.loading.request import Request
from gpucache.loading.sources import Source
from gpucache_runtime import Arena, Device
from gpucache_runtime.opening import EXECUTORS
from gpucache_runtime.sizes import MAX_COUNT
from gpucache_schema import Carry, InputShape, Recipe, Storage
from gpucache_schema.checks import MAX_RANK

if TYPE_CHECKING:
    from gpucache.compiler.ir.custom import CustomRule

Shapes: TypeAlias = Mapping[str, Sequence[int | Dim]] | Sequence[int | Dim]
"""By input name, or just the shape of a model's only input."""

MAX_DIMS = 64

CHOICES = {
    "precision": ("fp32", "mixed", "fp16"),
    "storage": ("auto", *(storage.name.lower() for storage in Storage)),
    "tune": EFFORTS,
    "executor": EXECUTORS,
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """`gpucache.load` documents them."""

    name: str | None = None
    cache: StrPath | Settings | Literal[False] | None = None
    device: Any = None
    target: StrPath | None = None
    precision: str = "fp32"
    storage: str = "auto"
    tune: str = "off"
    shapes: Shapes | None = None
    signature: str | None = None
    compile: bool = True
    fallback: bool = False
    custom_ops: Mapping[str, CustomRule] | None = None
    executor: str = "auto"
    keep: Sequence[int] = ()
    carry: bool | Mapping[str, str] = False
    progress: Progress | None = None
    arena: Arena | None = None
    max_count: int = MAX_COUNT

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Options:
        known = cls.__dataclass_fields__.keys()
        if unknown := keywords.keys() - known:
            raise OptionError(f"there is no option {', '.join(sorted(unknown))}; there are {', '.join(known)}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        for option, choices in CHOICES.items():
            if getattr(self, option) not in choices:
                raise OptionError(f"{option} must be one of {', '.join(choices)}, not {getattr(self, option)!r}")
        if self.name is not None:
            check_name(self.name)
        if self.signature:
            check_name(self.signature, "signature")
        _integers([self.max_count], "max_count is a number of elements")

    def settings(self) -> Settings | None:
        if self.cache is False:
            return None
        return self.cache if isinstance(self.cache, Settings) else Settings(self.cache)

    def request(self, source: Source, ranges: Ranges) -> Request:
        return Request(
            source=source,
            recipe=self._recipe(),
            name=self.name,
            device=self.device if self.target is None else self._target_device(self.target),
            executor=self.executor,
            arena=self.arena,
            compile=self.compile,
            custom_ops=self.custom_ops or {},
            progress=self.progress,
            max_count=self.max_count,
            ranges=ranges,
        )

    def _target_device(self, target: StrPath) -> Device:
        from gpucache_runtime.targets import find_target

        if not isinstance(target, str | os.PathLike):
            raise OptionError(f"target is one name, such as 'sm_87', or the path of one file, not {target!r}")
        if self.device is not None:
            raise OptionError("give either a device or a target")
        device = find_target(target)
        if device.absent and self.tune != "off":
            raise OptionError(f"tuning times kernels on the device itself, so the target {target} takes no tune")
        return device

    def _recipe(self) -> Recipe:
        return Recipe(
            shapes=_shapes(self.shapes),
            signature=self.signature or "",
            precision=self.precision,
            storage=self.storage,
            fallback=bool(self.fallback),
            custom_ops=_custom_digest(self.custom_ops or {}),
            kept=_integers(self.keep, "keep takes tensor indices"),
            compiler=compiler_fingerprint(),
            tune=self.tune,
            carry=_pairs(self.carry),
        )


def _shapes(shapes: Shapes | None) -> tuple[InputShape, ...]:
    if shapes is None:
        return ()
    checked, dims = [], dict[str, Dim]()
    for name, sizes in (shapes if isinstance(shapes, Mapping) else {"": shapes}).items():
        shape = _axes(sizes)
        if not isinstance(name, str):
            raise OptionError(f"shapes are given by input name, not by {name!r}")
        if len(shape) > MAX_RANK:
            raise OptionError(f"a shape has at most {MAX_RANK} axes, not {len(shape)}")
        for dim in (axis for axis in shape if isinstance(axis, Dim)):
            if dims.setdefault(dim.name, dim) != dim:
                raise OptionError(f"{dims[dim.name]} and {dim} share a name; give them the same sizes or other names")
        if len(dims) > MAX_DIMS:
            raise OptionError(f"a model may have at most {MAX_DIMS} different ranges")
        checked.append(input_shape(name, shape))
    return tuple(sorted(checked, key=lambda shape: shape.name))


def _axes(sizes: Any) -> Axes:
    rule = 'shapes must be like {"image": (8, 224, 224, 3)}, with no negative size; a gpucache.Dim gives a range'
    if not isinstance(sizes, list | tuple):
        return _integers(sizes, rule)
    numbers = iter(_integers([size for size in sizes if not isinstance(size, Dim)], rule))
    return tuple(size if isinstance(size, Dim) else next(numbers) for size in sizes)


def _integers(values: Any, rule: str) -> tuple[int, ...]:
    try:
        numbers = tuple(map(operator.index, values))
        if all(0 <= number < 1 << 63 for number in numbers):
            return numbers
    except TypeError:
        pass
    raise OptionError(f"{rule}; got {values!r}")


def _pairs(carry: Any) -> tuple[Carry, ...]:
    if carry is None or isinstance(carry, bool):
        return (Carry(),) if carry else ()
    if not isinstance(carry, Mapping) or not all(isinstance(x, str) and x for pair in carry.items() for x in pair):
        raise OptionError(f'carry is True, or names like {{"state_out": "state_in"}}; got {carry!r:.200}')
    return tuple(Carry(*pair) for pair in sorted(carry.items()))


def _custom_digest(custom_ops: Mapping[str, Any]) -> str:
    if not isinstance(custom_ops, Mapping) or not all(hasattr(op, "digest") for op in custom_ops.values()):
        raise OptionError('custom_ops must be like {"OpName": gpucache.CustomOp(...)}')
    return digest_of(*(digest_of(name, op.digest()) for name, op in sorted(custom_ops.items()))) if custom_ops else ""
