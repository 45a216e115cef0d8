"""The macros through which a product's kernel reads its operands."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.codegen import ctype, pieces
from gpucache.compiler.codegen.access import Access
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import KernelWriter
from gpucache.compiler.codegen.sizes import c_size
from gpucache.compiler.ir.primitives import Conv, MatMul, Weights
from gpucache.compiler.sizes import Size, Symbolic, ceil_div
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.stored_weights import StoredWeights
from gpucache.compiler.variants.weights import Swizzle, pack, packed


class Operands:
    """A factor is an element in the type that is multiplied, less its zero point."""

    def __init__(self, writer: KernelWriter) -> None:
        node = writer.job.group.anchor
        assert node is not None and isinstance(node.op, Conv | MatMul)
        self.writer, self.product = writer, Product.of(writer.job, writer.target)
        self.node, self.op, self.src = node, node.op, node.inputs[0]
        self.weights = node.op.weights if isinstance(node.op, Conv) else None

    @property
    def stored(self) -> StoredWeights:
        assert self.weights and self.product.bits
        return StoredWeights(self.weights, self.writer)

    def destination(self, width: int) -> Macros:
        return self.writer.destination(self.product.exact.n, width, self.node.output)

    def read_src(self, gather: int, factor: str | None, segment: Size = 0) -> Macros:
        """`gather` channels, as factors if their type is given. Outside the image they are the zero point."""
        p, writer = self.product, self.writer
        if p.pointwise:
            macro = "read_src(row, channel)"
            if isinstance(segment, Symbolic):
                elements = writer.read_in_row(self.src, "(row)", "(channel)", segment, gather, "src")
            else:
                elements = writer.read(self.src, Index("(row)", "(channel)", p.exact.channels, segment), gather, "src")
        else:
            macro, at = "read_src(image, y, x, channel)", ["(image)", "(y)", "(x)", "(channel)"]
            if p.padded:
                fill = self.src_zero() if p.integer else "0"
                elements = writer.read_checked(self.src, at, (1, 2), fill, gather, "src", segment)
            else:
                elements = writer.read(self.src, Index.of(at, self.src.shape, segment), gather, "src")
        return {"GATHER": gather, macro: self.as_factors(elements, factor, gather) if factor else elements}

    def as_factors(self, elements: str, factor: str, count: int) -> str:
        """Of the source."""
        return ctype.convert(factor, count, f"{elements} - {self.src_zero()}" if self.product.integer else elements)

    def src_zero(self) -> str:
        return self._zero("src_zero", self.op.src_zero)

    def read_weights(self, factor: str, width: int, panel: int, unit: int = 1) -> Macros:
        """Factors of the second operand: `width` columns from first + offset, where `first` starts a panel.

        Each column gives `unit` neighbours along the depth, and k counts such units.
        """
        p, weights = self.product, self.weights
        elements = self._packed(weights, width, panel, unit) if weights else self._tensor(width)
        factors = ctype.convert(factor, width * unit, elements)
        if p.integer and (not weights or p.weight_dtype != np.int8 or self.op.weight_zero):
            factors = f"({factors} - ({factor}){self._zero('weight_zero', self.op.weight_zero)})"
        elif weights:
            for name, table, operator in (("zero_points", weights.zero_points, "-"), ("scales", weights.scales, "*")):
                if table is not None:
                    numbers = ctype.convert(factor, width, self._per_block(name, table, width, panel))
                    factors = f"({factors} {operator} {numbers})"
        return {"read_weights(k, first, offset)": factors}

    def locate_panels(self, panel: int, unit: int) -> Macros:
        """Of the weights that `read_weights` reads."""
        assert self.weights
        data = packed(self.weights, self.product.weight_dtype, panel, unit)
        buffer = self.writer.parameters.constant("weights", self.node, data)
        return {"WEIGHTS": buffer.name, "PANEL_BYTES": data.nbytes // ceil_div(self.product.n, panel)}

    def read_column(self, factor: str, count: int) -> Macros:
        """`count` factors along the depth, from weights that are as they were stored, or packed for matrix units."""
        assert self.weights
        if self.product.bits:
            elements = self._widened(self.stored.buffer(), f"(n) * {self.product.k} + (k)", count)
            scale = self.stored.scale("(n)", "(k)")
            return {"read_column(k, n)": f"({ctype.convert(factor, count, elements)} * {scale})"}
        swizzle = Swizzle(self.weights, self.product.weight_dtype)
        access = self.writer.parameters.constant("weights", self.node, swizzle.packed())
        elements = access.load(Index.at(swizzle.position("(n)", "(k)"), 0), count)
        return {"read_column(k, n)": ctype.convert(factor, count, elements)}

    def _zero(self, name: str, zero: int) -> str:
        return self.writer.parameters.scalar(name, name, np.array(zero, np.int32))

    def _packed(self, weights: Weights, width: int, panel: int, unit: int) -> str:
        p, count = self.product, width * unit
        flat = f"(first) * {ceil_div(p.k, unit) * unit} + ((k) * {panel} + (offset)) * {unit}"
        access = self.writer.parameters.constant("weights", self.node, packed(weights, p.weight_dtype, panel, unit))
        return self._widened(access, flat, count)

    def _widened(self, access: Access, flat: str, count: int) -> str:
        """Neighbouring weights, as ints if they are nibbles."""
        if not (self.weights and self.weights.nibbles):
            return access.load(Index.at(flat, 0), count)
        pairs = ctype.vector("int", count // 2)
        body = [f"const {pairs} low = ((pairs & 15) ^ 8) - 8, high = pairs >> 4;"]
        body += pieces.interleaved("int", count, "low", "high")
        unpack = self.writer.function("unpack", count, f"int{count}", f", {pairs} pairs", lambda: body)
        return f"{unpack}(ARGUMENTS, 0, 0, {access.load(Index.at(f'DIV({flat}, 2)', 0), count // 2)})"

    def _tensor(self, width: int) -> str:
        """Columns past the end repeat the last ones."""
        source, (_, _, n, k, _) = self.node.inputs[1], self.product.exact
        kind, piece = ctype.register(source.dtype), ctype.widest(width, n)
        row, column = f"batch * {c_size(k)} + (k)", "(first) + (offset)"
        if isinstance(n, Symbolic) and not self.writer.target.gpu:
            return self.writer.read_in_row(source, row, column, n, width, "weights")

        def body() -> list[str]:
            place = Index("row", f"min(column + lane, {c_size(n - piece)})", n)
            part = self.writer.read(source, place, piece, "weights")
            if piece == width:
                return ["const int lane = 0;", f"return {part};"]
            return pieces.joined(kind, width, piece, part, unrolled=True)

        function = self.writer.function("read", "weights", ctype.vector(kind, width), "", body)
        return f"{function}(ARGUMENTS, {row}, {column})"

    def _per_block(self, name: str, table: NDArray[Any], width: int, panel: int) -> str:
        blocks, dtype = table.shape[1], table.dtype if table.dtype.itemsize < 4 else np.dtype(np.float32)
        access = self.writer.parameters.constant(name, name, pack(table, dtype, panel, 1))
        flat = f"(first) * {blocks} + DIV(k, {self.product.k // blocks}) * {panel} + (offset)"
        return access.load(Index.at(flat, 0), width)
