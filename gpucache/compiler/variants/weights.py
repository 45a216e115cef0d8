"""Packs a product's constant weights in the order in which a variant reads them, and reads them back in the kernel."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import KernelWriter
from gpucache.compiler.codegen.selectors import Selectors
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import ceil_div
from gpucache_schema import TensorDescriptor


def pack(matrix: NDArray[Any], dtype: np.dtype[Any], panel: int, unit: int) -> NDArray[Any]:
    """[n, k] as [n / panel, k / unit, panel, unit], padded with zeros."""
    n, k = matrix.shape
    if n % panel or k % unit:
        matrix = np.pad(matrix, ((0, -n % panel), (0, -k % unit)))
    tiled = matrix.reshape(ceil_div(n, panel), panel, ceil_div(k, unit), unit)
    return np.ascontiguousarray(tiled.transpose(0, 2, 1, 3), dtype)


def packed(p: Product, panel: int, unit: int, *, nibbles: bool = False) -> TensorDescriptor:
    """Operations that share their weights share the packed copy too."""
    assert p.weights is not None
    key = (p.weight_dtype, panel, unit, nibbles)
    if key not in p.weights.packed:
        values = pack(p.weights.values.reshape(p.n, p.k), p.weight_dtype, panel, unit)
        if nibbles:
            pairs = values.reshape(-1, 2)
            values = (pairs[:, 0] & 15) | (pairs[:, 1] << 4)
        p.weights.packed[key] = TensorDescriptor.of(values)
    return p.weights.packed[key]


def selectors(p: Product, writer: KernelWriter, type_name: str, width: int, panel: int, unit: int = 1) -> Selectors:
    """Read(k, first, offset): `width` columns from first + offset, where `first` starts a panel, as factors.

    With a `unit` of 2, k counts pairs, and each column gives both of its pair.
    """
    count, weights = width * unit, p.weights

    def stored(k: str, first: str, offset: str) -> str:
        if weights is None:
            return tensor(k, f"({first} + {offset})")
        flat = f"{first} * {ceil_div(p.k, unit) * unit} + ({k} * {panel} + {offset}) * {unit}"
        access = writer.parameters.constant("weights", p.node, packed(p, panel, unit, nibbles=weights.nibbles))
        if not weights.nibbles:
            return access.load(Index.at(flat, 0), count)
        pairs = access.load(Index.at(f"DIV({flat}, 2)", 0), count // 2)
        body = f"int{count} both;\nboth.even = ((pairs & 15) ^ 8) - 8;\nboth.odd = pairs >> 4;\nreturn both;"
        unpack = writer.function("nibbles", f"int{count}", f", int{count // 2} pairs", lambda: body)
        return f"{unpack}(ARGUMENTS, 0, 0, {pairs})"

    def tensor(k: str, column: str) -> str:
        """Columns past the end repeat the last ones."""
        source, piece = p.node.inputs[1], ctype.widest(width, p.n)
        places = (f"min({column} + {lane}, {p.n - piece})" for lane in range(0, width, piece))
        parts = (writer.read(source, Index(f"(batch * {p.k} + {k})", place, p.n), piece, "weights") for place in places)
        return f"({ctype.register(source.dtype)}{width})({', '.join(parts)})"

    def per_block(name: str, table: NDArray[Any], k: str, first: str, offset: str) -> str:
        blocks = table.shape[1]
        access = writer.parameters.constant(name, name, tables(name))
        flat = f"{first} * {blocks} + DIV({k}, {p.k // blocks}) * {panel} + {offset}"
        return access.load(Index.at(flat, 0), width)

    @functools.cache
    def tables(name: str) -> NDArray[Any]:
        table = getattr(weights, name)
        return pack(table, table.dtype if table.dtype.itemsize < 4 else np.dtype(np.float32), panel, 1)

    def read(k: str, first: str, offset: str) -> str:
        factors = ctype.convert(type_name, count, stored(k, first, offset))
        if p.integer and (weights is None or p.weight_dtype != np.int8 or p.op.weight_zero):
            return f"({factors} - ({type_name}){p.zero(writer, 'weight_zero')})"
        for name, operator in (("zero_points", "-"), ("scales", "*")):
            if (table := getattr(weights, name, None)) is not None:
                numbers = ctype.convert(type_name, width, per_block(name, table, k, first, offset))
                factors = f"({factors} {operator} {numbers})"
        return factors

    return {"Read": read}
