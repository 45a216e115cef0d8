"""An inverted bottleneck in one launch, on NVIDIA's matrix units."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.expressions.tree import Variable
from gpucache.compiler.ir import Value
from gpucache.compiler.ir.primitives import Bottleneck, Elementwise, Weights, Window
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import ceil_div
from gpucache.compiler.target import Target
from gpucache.compiler.variants.matrix_units import USABLE_MEMORY, WARP, add_prelude
from gpucache.compiler.variants.product import window_macros
from gpucache.compiler.variants.variant import REGISTERS, SHORTLIST, Variant, price
from gpucache.compiler.variants.weights import pack

COSTS = {
    "barrier": 10.8,
    "serial product": 39.7,
    "window": 16.5,
    "expansion": 5.49,
    "tap": 2.47,
    "filter": 16.1,
}
"""Nanoseconds, fitted to the tuner's timings (docs/performance.md)."""


class _Extents(NamedTuple):
    images: int
    height: int
    length: int
    outputs: int
    channels: int
    depth: int
    window: Window

    @classmethod
    def of(cls, job: Job) -> "_Extents":
        """At its aim."""
        node = job.group.anchor
        assert node and isinstance(node.op, Bottleneck)
        (images, height, length, outputs), values = map(job.aim, node.output.shape), node.op.expansion.weights.values
        return cls(images, height, length, outputs, len(values), values[0].size, node.op.window)


@dataclass(frozen=True)
class TiledBottleneck(Variant):
    file = "bottleneck.c"
    tile_height: int
    tile_length: int
    patch_length: int
    chunk: int

    @property
    def warps(self) -> int:
        return ceil_div(self.tile_height * self.tile_length // (2 * self.patch_length), 8)

    def tiles(self, e: _Extents) -> int:
        """Of one image."""
        return ceil_div(e.height, self.tile_height) * ceil_div(e.length, self.tile_length)

    def turns(self, e: _Extents) -> int:
        return ceil_div(_reach(self.tile_height, self.tile_length, e.window), 16 * self.warps)

    def local_bytes(self, e: _Extents) -> int:
        return _reach(self.tile_height, self.tile_length, e.window) * (self.chunk + 8) * 2

    def registers(self, e: _Extents) -> int:
        """About how many a work item needs."""
        return 72 + 4 * self.turns(e) * ceil_div(e.depth, 16) + 8 * self.patch_length * ceil_div(e.outputs, 16)

    def resident_groups(self, e: _Extents) -> int:
        return max(1, min(REGISTERS // (self.warps * WARP * self.registers(e)), USABLE_MEMORY // self.local_bytes(e)))

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        node = writer.job.group.anchor
        assert node and isinstance(node.op, Bottleneck)
        op, e, (source, filters, *constants) = node.op, _Extents.of(writer.job), node.inputs
        early = len(op.activation.operands) - 1
        add_prelude(writer)
        given: Macros = {
            **self.settings(),
            **{"HEIGHT": e.height, "LENGTH": e.length, "OUTPUTS": e.outputs, "CHANNELS": e.channels, "DEPTH": e.depth},
            **dict(zip(("WIDE_HEIGHT", "WIDE_LENGTH"), op.size, strict=True)),
            **window_macros(op.window),
            "read_window(image, y, x, k)": _read_window(writer, source, op),
            "read_filter(tap, channel)": writer.read(filters, Index("(tap)", "(channel)", e.channels), 4, "filters"),
            **_fragments(writer, "expansion", op.expansion.weights),
            **_fragments(writer, "projection", op.projection.weights),
            **_activation(writer, "activate", op.activation, constants[:early]),
            **_activation(writer, "activate_filtered", op.filtered_activation, constants[early:]),
            **writer.destination(e.outputs, 4, node.output),
        }
        groups = node.output.shape[0] * self.tiles(e)
        return writer.finish(self.file, groups, WARP * self.warps, given, resident_groups=self.resident_groups(e))

    def workload(self, e: _Extents, units: int) -> dict[str, float]:
        """What the busiest compute unit has to do, counted in the things that COSTS prices."""
        groups = ceil_div(e.images * self.tiles(e), units)
        warps, rounds = groups * self.warps, ceil_div(groups, self.resident_groups(e))
        blocks, fragments = e.channels // 16, self.turns(e) * ceil_div(e.depth, 16)
        return {
            "barrier": rounds * e.channels / self.chunk,
            "serial product": rounds * blocks * fragments,
            "window": warps * fragments,
            "expansion": warps * blocks * self.turns(e),
            "tap": warps * blocks * _reach(2, self.patch_length, e.window),
            "filter": warps * blocks * self.patch_length,
        }


def variants(job: Job, target: Target) -> list[Variant]:
    e, found = _Extents.of(job), []
    for height, length, patch_length, chunk in itertools.product(
        (2, 4, 8, 14), (4, 7, 8, 14, 16), (1, 2), (16, 32, 48)
    ):
        x = TiledBottleneck(height, length, patch_length, chunk)
        whole = length % patch_length == 0 and e.channels % chunk == 0
        if whole and WARP * x.warps <= target.group_size and x.local_bytes(e) <= target.local_memory:
            found.append(x)
    most = max(min(x.registers(e) for x in found), 200)
    found = [x for x in found if x.registers(e) <= most]
    return [*sorted(found, key=lambda x: price(x.workload(e, target.limits.compute_units), COSTS))[:SHORTLIST]]


def _reach(height: int, length: int, window: Window) -> int:
    """The pixels that the windows of so many results cover."""
    return ((height - 1) * window.stride[0] + window.size[0]) * ((length - 1) * window.stride[1] + window.size[1])


def _read_window(writer: KernelWriter, source: Value, op: Bottleneck) -> str:
    window, size, channels = op.expansion.window, op.size, source.shape[3]
    if (window, size) == (Window(), source.shape[1:3]):
        return writer.read(source, Index.of(["(image)", "(y)", "(x)", "(k)"], source.shape), 4, "src")
    taps = f"DIV(k, {channels * window.size[1]})", f"MOD(DIV(k, {channels}), {window.size[1]})"
    moves = zip("yx", window.stride, taps, window.dilation, window.before, strict=True)
    y, x = (f"(({at}) * {stride} + {tap} * {gap} - {before})" for at, stride, tap, gap, before in moves)
    return writer.read_checked(source, ["(image)", y, x, f"MOD(k, {channels})"], (1, 2), "0", 4, "src", 0)


def _fragments(writer: KernelWriter, name: str, weights: Weights) -> Macros:
    data = as_fragments(weights.values.reshape(len(weights.values), -1))
    place = Index.at(f"((((block) * {data.shape[1]} + (step)) * 32 + (member)) * 4)", 0)
    return {f"{name}(block, step, member)": writer.parameters.constant(name, name, data).load(place, 4)}


def as_fragments(matrix: NDArray[Any]) -> NDArray[np.uint32]:
    """[n, k] as [n / 16, k / 16, work item, 4], in pairs of halves.

    Work item 4g + q of a warp multiplies the columns g of two sides by four steps of the depth, and gets the sums of
    the columns 2q and 2q + 1 of both. Here those steps are neighbours, and so are those four sums.
    """
    tiles = pack(matrix, np.dtype(np.float16), 16, 16)
    blocks, steps = tiles.shape[:2]
    # A column is (g // 2, side, g % 2), and a step of the depth is (q, 4).
    ordered = tiles.reshape(blocks, steps, 4, 2, 2, 4, 4).transpose(0, 1, 2, 4, 5, 3, 6)
    return np.ascontiguousarray(ordered).reshape(blocks, steps, 32, 8).view(np.uint32)


def _activation(writer: KernelWriter, name: str, op: Elementwise, constants: list[Value]) -> Macros:
    def read(operand: Variable, x: Value) -> tuple[str, int]:
        lanes = 4 if x.rank else 1
        return writer.read(x, Index.at("column", x.size), lanes, operand.name), lanes

    def body() -> list[str]:
        return writer.applied(op, 4, "sums", map(read, op.operands[1:], constants))

    function = writer.function(name, op, "float4", ", float4 sums", body)
    return {f"{name}(channel, sums)": f"{function}(ARGUMENTS, 0, channel, sums)"}
