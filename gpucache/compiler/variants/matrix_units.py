"""What the products on NVIDIA's matrix units have in common."""

import numpy as np

from gpucache.compiler.codegen import includes
from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.index import Index
from gpucache.compiler.codegen.kernel import KernelWriter
from gpucache.compiler.ir import root
from gpucache.compiler.ir.primitives import Conv
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import high, is_multiple
from gpucache.compiler.target import Target
from gpucache.compiler.variants.operands import Operands
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.weights import Swizzle
from gpucache_schema import DataType, Layout

HOPPER_MEMORY, RESERVED = 228 << 10, 1 << 10
"""The local memory of one of its compute units, and the driver's share of that for each group."""
USABLE_MEMORY = 200 << 10
"""About how much of it the groups' tiles can share."""
WARP = 32


def can_run(p: Product, job: Job, target: Target) -> bool:
    """Whether the product and the device allow matrix units. fp32 never does: they would round its factors."""
    if p.integer:
        op = job.group.anchor and job.group.anchor.op
        signed = p.src_dtype == p.weight_dtype == np.int8 and p.sum_type == "int"
        suits = signed and isinstance(op, Conv) and not op.weight_zero and not op.weights.nibbles
    else:
        suits = target.half and p.sum_type == "float" and p.weight_dtype.kind == p.src_dtype.kind == "f"
    large = fills(max(high(p.exact.m), p.most_rows), high(p.exact.k))
    # With a fused window, gathering is the work, and the general variant spreads that over more work items.
    return suits and large and p.computed <= 1 and "mma" in target.features


def fills(m: int, k: int) -> bool:
    return m >= 8 and k >= 16


def piece_of(p: Product) -> int:
    """The elements in 16 bytes."""
    return 16 if p.integer else 8


def copies_rows(p: Product, job: Job) -> bool:
    """Whether the source can be copied to local memory as it lies, with zero bytes for its padding."""
    slot = job.sources.get(root(job.group.anchor.inputs[0])) if job.group.anchor else None
    if slot is None or slot.descriptor.layout is not Layout.DENSE:
        return False
    native = slot.descriptor.dtype in (DataType.FLOAT16, DataType.INT8)
    return native and is_multiple(p.exact.channels, piece_of(p)) and not (p.integer and p.padded)


def add_prelude(writer: KernelWriter, *, hopper: bool = False) -> None:
    writer.preludes[includes.prelude(f"mma.{writer.syntax.extension}")] = None
    if hopper:
        writer.preludes[includes.prelude("wgmma.cu")] = None


def weight_macros(operands: Operands, width: int) -> Macros:
    """Those of matrix_operands.h, for an epilogue of that width."""
    p, writer, weights = operands.product, operands.writer, operands.weights
    assert weights
    swizzle = Swizzle(weights, p.weight_dtype)
    buffer = writer.parameters.constant("weights", operands.node, swizzle.packed())
    macros: dict[str, int | str] = {"WEIGHTS": buffer.name, "WEIGHTS_AT(n, k)": swizzle.position("(n)", "(k)")}
    if p.integer:
        sums = np.pad(weights.values.reshape(p.n, -1).sum(1, dtype=np.int32), (0, 8 - p.n % 8))
        access = writer.parameters.constant("weight_sums", "weight_sums", sums)
        macros |= {"SRC_ZERO": operands.src_zero(), "read_weight_sums(n)": access.load(Index.at("(n)", 0), width)}
    return macros
