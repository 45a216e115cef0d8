"""The few things that kernels can do. Every op of a model is rewritten into these, and `graph`'s If and While.

Elementwise and Compute carry an expression. It holds shapes and options but nothing that training changes: such
numbers are operands, and a constant operand of one element becomes a scalar argument.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.expressions import analysis, functions as fn
from gpucache.compiler.expressions.tree import Array, Call, Expr, Load, Variable, Verbatim
from gpucache.compiler.sizes import Shape, Size, Symbol
from gpucache_schema import Arguments, TensorDescriptor

ReduceKind: TypeAlias = Literal["sum", "prod", "max", "min"]
ScatterKind: TypeAlias = ReduceKind | Literal["last"]

FEW_ROWS = 7
"""A product with no more is bound by reading its weights."""
VERBATIM_READS = 64
"""What a user's code is taken to read, so that it is not run again for each read of its result."""


@dataclass(frozen=True)
class View:
    """out[c] = flat(input)[offset + dot(strides, c)]: reshape, transpose, slice, reverse, broadcast and windows."""

    strides: tuple[Size, ...]
    offset: Size = 0


@dataclass(frozen=True, eq=False)
class Elementwise:
    """Each element from the inputs' elements at its position. Inputs have the output's shape, or rank 0."""

    body: Expr
    operands: tuple[Variable, ...]

    @cached_property
    def vectorisable(self) -> bool:
        return analysis.is_vectorisable(self.body, self.operands)

    @property
    def operator(self) -> str | None:
        """Such as "+", if the body does no more than apply that to the operands."""
        return self.body.name if isinstance(self.body, Call) and set(self.body.args) == set(self.operands) else None


@dataclass(frozen=True, eq=False)
class Compute:
    """Each element of `shape` from its coordinates, and from any elements of the inputs."""

    body: Expr
    coordinates: tuple[Variable, ...]
    shape: Shape
    operands: tuple[Array, ...]

    @cached_property
    def vector_width(self) -> Size:
        """As many neighbours on the last axis as divide this can be computed at once."""
        return analysis.vector_width(self.body, self.coordinates[-1], self.shape[-1]) if self.shape else 1

    @cached_property
    def reads(self) -> int:
        """About how many elements one run reads, of the operand that it reads most. At least 1."""
        return VERBATIM_READS if isinstance(self.body, Verbatim) else max([1, *analysis.reads(self.body).values()])

    def places(self, operand: Array) -> int:
        """At how many places the body reads the operand."""
        return sum(isinstance(node, Load) and node.array is operand for node in analysis.nodes(self.body))


@dataclass(frozen=True)
class Pad:
    """The first input with a border of the second, which has rank 0."""

    widths: tuple[tuple[Size, Size], ...]


@dataclass(frozen=True)
class Concat:
    """The inputs side by side, along their last axis."""


@dataclass(frozen=True)
class Update:
    """The first input, [rows, length], with some rows replaced by those of the second, [count, length].

    The third has the `count` places, as int32. They differ, and lie within the rows. Where nothing else needs the first
    input, the rows are written into it.
    """


@dataclass(frozen=True)
class Reduce:
    """[outer, length, inner] to [outer, 1, inner], accumulated in the output's register type."""

    kind: ReduceKind


def identity(kind: ReduceKind, dtype: np.dtype[Any]) -> float:
    """The reduction of nothing."""
    if kind in ("sum", "prod"):
        return int(kind == "prod")
    if dtype.kind == "b":
        return int(kind == "min")
    low, high = (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low if kind == "max" else high


def combine(kind: ReduceKind, total: Expr, item: Expr) -> Expr:
    """One step of a reduction. The extremes pass over NaN."""
    if kind in ("sum", "prod"):
        return total + item if kind == "sum" else total * item
    return fn.maximum(total, item) if kind == "max" else fn.minimum(total, item)


@dataclass(frozen=True)
class Scan:
    """Running sums along the middle of three axes. With `exclusive`, each leaves out its own element."""

    exclusive: bool


@dataclass(frozen=True)
class Sort:
    """[rows, length] to int32 [rows, 2, length], of which [row, 0, :count] are the row's first indices in stable order.

    The rest is room to work in. NaN comes last.
    """

    count: Size
    descending: bool


@dataclass(frozen=True)
class Suppress:
    """Non-maximum suppression of boxes [n, 4] with scores [n], under [most overlap, least score, sigma].

    The output is int32: the count of those kept, `limit` indices, the bits of as many scores, and 3 n to work in.
    """

    limit: Size


@dataclass(frozen=True)
class Scatter:
    """[count, length], from keys, rows and a start of rank 0. Row k combines the start with the rows whose key is k."""

    kind: ScatterKind
    sorted: bool = False
    """Whether no key is less than the one before it."""

    def step(self, total: Expr, item: Expr) -> Expr:
        """Rows are taken in their order."""
        if self.kind in ("max", "min"):
            return fn.where(item > total if self.kind == "max" else item < total, item, total)
        return item if self.kind == "last" else combine(self.kind, total, item)


@dataclass(frozen=True)
class Window:
    """How a 2-D filter moves over [batch, height, width, channels]. The output's shape says how far."""

    size: tuple[int, int] = (1, 1)
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    before: tuple[Size, Size] = (0, 0)
    """Padding above and to the left. Taps outside the input add nothing."""


@dataclass(frozen=True, eq=False)
class Weights:
    """Constant filters, [outputs, height, width, inputs], which the kernel variant packs as it likes.

    With `scales`, small integers stand for the floats (values - zero_points) * scales, and stay small on the device.
    Both are [outputs, blocks], where a filter's height * width * inputs values are cut into equal blocks.
    """

    values: NDArray[Any]
    """float16, float32, int8 or uint8."""
    scales: NDArray[Any] | None = None
    zero_points: NDArray[Any] | None = None
    nibbles: bool = False
    """Whether the values are int8 in -8..7, to be stored two to a byte."""
    packed: dict[object, TensorDescriptor] = field(default_factory=dict, init=False, repr=False)
    """The packings that kernels have asked for."""


@dataclass(frozen=True)
class Conv:
    """Convolution of one input with constant weights, without bias. A fully connected layer is the 1x1 case.

    Float inputs give float32. Integer inputs give the exact sums of (input - src_zero) * (weight - weight_zero),
    as int32 or int64.
    """

    weights: Weights
    window: Window
    src_zero: int = 0
    weight_zero: int = 0
    as_stored: bool = False
    """Whether kernels read the weights with no packing. passes/weights.py sets this and the next two."""
    shared: bool = False
    """Whether other products read them too."""
    most_rows: int = 0
    """Of any of those, if their rows differ. The weights are packed for that many."""


@dataclass(frozen=True)
class Depthwise:
    """Each channel of the first input with its own filter from the second, [height, width, channels].

    Types and zero points are as for Conv, but integer weights may also meet a float input, and count as floats.
    """

    window: Window
    src_zero: int = 0
    weight_zero: int = 0


@dataclass(frozen=True)
class MatMul:
    """[batch, m, k] times [batch, k, n], neither of which need be constant. Types and zero points are as for Conv."""

    src_zero: int = 0
    weight_zero: int = 0


@dataclass(frozen=True, eq=False)
class Attention:
    """For each query, the values weighted by a softmax of its scores with the keys. The scores are never stored.

    The inputs are queries [batch, m, depth], keys [batch, n, depth], values [batch, n, channels], the softmax's beta,
    which is positive, and the other operands of `score`. Those have rank 0, or broadcast to [batch, m, n]. The output
    is [batch / heads, m, heads, channels], for any number of heads.
    """

    score: Elementwise
    """Its first operand is the product of a query and a key."""
    hides: bool = False
    """Whether a last input, which broadcasts to [batch, m, 1], counts the keys at the end that have no weight."""
    span: int = 0
    """If not 0, each that many keys are a part of their own, and the output is [batch, m, parts, channels + 2 * TAIL].

    A part has its weighted values, TAIL times its highest score, and TAIL times the sum of the weights. One whose keys
    are all hidden need not be written.
    """
    TAIL: ClassVar[int] = 8


@dataclass(frozen=True, eq=False)
class MatVec:
    """One or two dense layers of a few rows, with weights as they are stored. It gives what they give, or `join`.

    The inputs are the source, with a `norm` a gain for each of its channels, and then the operands of rank 0.
    """

    products: tuple[Conv, ...]
    norm: Elementwise | None = None
    """From the sum of a row's squares, the factor by which that row is multiplied, as it is by the gains."""
    join: Elementwise | None = None
    """Its first two operands are the products' sums."""


@dataclass(frozen=True, eq=False)
class Bottleneck:
    """Two convolutions of floats with a depthwise one between them, whose results are never stored.

    The inputs are the source, the depthwise filters, and the other operands of the two activations. Those are
    constants, with one element or one for each channel.
    """

    expansion: Conv
    size: tuple[int, int]
    """The height and width of its result."""
    activation: Elementwise
    window: Window
    filtered_activation: Elementwise
    projection: Conv
    """Its window is one pixel."""


@dataclass(frozen=True)
class Host:
    """Work for the named executor on the host. `arguments` holds its scalars and objects, and no refs."""

    executor: str
    arguments: Arguments


@dataclass(frozen=True)
class Count:
    """The host reads its first input, one integer, as the symbol's value. Other inputs are only computed before."""

    symbol: Symbol


@dataclass(frozen=True)
class Require:
    """Ends the run with the message if the size is negative or, with `exact`, if it is not 0."""

    size: Size
    exact: bool
    message: str


OnHost: TypeAlias = Host | Count | Require
InOrder: TypeAlias = Scan | Scatter | Sort | Suppress
"""Only a CPU has kernels for these, which store nothing but their own output, densely."""
Products: TypeAlias = Conv | MatMul | MatVec | Attention | Bottleneck
"""Their kernels run their own loops, and give each result to the elementwise code after it."""
Basic: TypeAlias = (
    View | Elementwise | Compute | Pad | Concat | Update | Reduce | InOrder | Products | Depthwise | OnHost
)
"""The primitives that hold no blocks."""
