"""Products on CPU devices: wide vectors and register blocks."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.ir import root
from gpucache.compiler.sizes import Size, ceil_div, high, is_fixed
from gpucache.compiler.target import Target
from gpucache.compiler.variants.operands import Operands
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import Variant, power_of_two

NEAR_CACHE = 24 << 10


@dataclass(frozen=True)
class CpuGemm(Variant):
    file = "gemm_cpu.cl"
    rows: int
    vectors: int
    tile_rows: int
    """0 if not even one row fits."""
    row_blocks: int
    column_blocks: int

    def write(self, writer: KernelWriter, target: Target) -> Kernel:
        operands = Operands(writer)
        p, src = operands.product, root(operands.src)
        pairs, dots = _pairs(p) and bool(self.tile_rows), _dots(p) and bool(self.tile_rows)
        unit = target.vector_width if dots else 2 if pairs else 1
        width, factor = 1 if dots else _width(p, target), "short" if pairs else p.sum_type
        panel = self.vectors * width
        batch, m, n, _, channels = p.exact
        gather, segment = writer.cpu_vectors(src, channels, channels) if self.tile_rows else (1, 0)
        stretch = _stretch(p, gather) if writer.is_dense(src) else 0
        groups, depth = batch * self.row_blocks * self.column_blocks, ceil_div(_most_depth(p), unit) * unit
        given: dict[str, Size | str] = {
            **p.macros(self.row_blocks, self.column_blocks),
            **self.settings(),
            "BLOCK_ROWS": ceil_div(ceil_div(m, self.rows), self.row_blocks) * self.rows,
            "BLOCK_COLUMNS": ceil_div(ceil_div(n, panel), self.column_blocks) * panel,
            "TILE_DEPTH": depth,
            "FEW_CHANNELS": high(channels) < 8,
            "WIDTH": width,
            "UNIT": unit,
            "PAIRS": pairs,
            "DOTS": dots,
            "COMPUTED": bool(p.computed),
            "STRETCH": stretch,
            "Factor": factor,
            "Weights": ctype.vector(factor, width * unit),
            **operands.read_src(gather, factor, segment),
            **operands.read_weights(factor, width, panel, unit),
            **operands.destination(width),
        }
        given |= operands.locate_panels(panel, unit) if _prefetches_weights(p) else {"PANEL_BYTES": 0}
        if stretch:
            elements = writer.access(src, "src").load(Index.at("(at)", src.size), stretch)
            given["read_stretch(at)"] = operands.as_factors(elements, factor, stretch)
        return writer.finish(self.file, groups, 1, given)


def variants(p: Product, target: Target) -> list[Variant]:
    width = 1 if _dots(p) else _width(p, target)
    row_bytes = (_most_depth(p) + 16) * (2 if _pairs(p) else p.sum_dtype.itemsize)
    fitting = target.local_memory // row_bytes
    registers = 32 if target.vector_width == 16 else 16  # AVX-512 has twice as many.
    sums = registers * 3 // 4 - (2 if _pairs(p) else 0)  # Pairs need a register for the product.

    def waste(m: int, block: tuple[int, int]) -> float:
        """Cycles for the whole product: a step takes its multiplications, its loads or one latency."""
        rows, vectors = block
        steps = ceil_div(m, rows) * ceil_div(p.n, vectors * width)
        return steps * (max(rows * vectors, rows + vectors, 8) + 0.1 * (rows + vectors) + 0.2 * vectors)

    shapes = [
        (r, v) for r in range(1, registers // 2 + 1) for v in (1, 2, 3, 4, 8) if r * v <= sums and r <= max(fitting, 1)
    ]
    blocks = sorted(((r, v) for r, v in shapes if r == 1 or r * v + v < registers), key=partial(waste, p.m))
    if p.most_rows:  # The vectors decide how the weights are packed.
        _, shared = min(sorted(blocks), key=partial(waste, min(p.most_rows, 1 << 16)))
        blocks = [(rows, vectors) for rows, vectors in blocks if vectors == shared]

    def variant(rows: int, vectors: int, tile_bytes: int, by_columns: bool) -> CpuGemm:
        row_steps, panels = ceil_div(p.m, rows), ceil_div(p.n, vectors * width)
        items = ceil_div(target.cpu_items(p.batch * p.m * p.k * (p.n // 8 + p.computed + 1)), p.batch)
        cores = min(items, target.limits.compute_units)
        # Each block of rows reads all the weights, and each block of columns gathers all the rows.
        row_blocks = 1 if by_columns else min(row_steps, items if row_steps >= 16 * items else cores)
        column_blocks = min(panels, ceil_div(cores, row_blocks))
        tile_steps = max(1, min(tile_bytes // row_bytes, fitting) // rows)
        share = ceil_div(row_steps, row_blocks)
        tile_rows = ceil_div(share, ceil_div(share, tile_steps)) * rows if fitting else 0
        return CpuGemm(rows, vectors, tile_rows, ceil_div(row_steps, share), column_blocks)

    # Few weights stay in cache beside a small tile. Many are streamed, so a large tile makes the most of each pass.
    many = p.k * p.n * p.weight_dtype.itemsize > 8 * NEAR_CACHE
    tile_bytes, by_columns = 10 * NEAR_CACHE if many else NEAR_CACHE, many and p.n > 2 * p.m and not p.computed
    found = [
        variant(*blocks[0], tile_bytes, by_columns),
        variant(*blocks[0], tile_bytes, not by_columns and many),
        variant(*blocks[0], 4 * NEAR_CACHE, by_columns),
        *(variant(*block, tile_bytes, by_columns) for block in blocks[1:4]),
        variant(*blocks[0], NEAR_CACHE // 3, by_columns),
    ]
    return list(dict.fromkeys(found))


def _prefetches_weights(p: Product) -> bool:
    """Whether waiting for them would take a share of the time that shows. With one row, hardware prefetches as well."""
    return p.constant and p.m > 8 and p.k * p.n * p.weight_dtype.itemsize > NEAR_CACHE


def _most_depth(p: Product) -> int:
    """What a row of the tile must hold. Where the depth varies, the last vector that is gathered may reach past it."""
    return p.k if is_fixed((p.exact.k,)) else ceil_div(high(p.exact.k), 8) * 8


def _stretch(p: Product, gather: int) -> int:
    """The vector width for copying a row of the window as it lies in memory, or 0 where that gains nothing."""
    if p.window.size[1] == 1 or p.window.dilation[1] > 1 or p.channels > 2 * gather >= 16:
        return 0
    return min(8, power_of_two(p.window.size[1] * p.channels + 1) // 2)


def _dots(p: Product) -> bool:
    """With this few columns, vectors run along the depth."""
    return p.n < 4 and p.k >= 16 and p.constant and p.weight_dtype.kind == "f"


def _pairs(p: Product) -> bool:
    return p.sum_type == "int" and p.constant and p.src_dtype in (np.int8, np.uint8)


def _width(p: Product, target: Target) -> int:
    """Twice as many shorts must still make a vector."""
    return min(target.vector_width, 8) if _pairs(p) else target.vector_width
