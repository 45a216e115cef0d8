"""What a .tflite file holds. The reader makes these, and the writer takes them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache.compiler.nn.quantization import Quant
from gpucache_schema import DataType

DTYPES: dict[str, np.dtype[Any]] = {member.name: member.numpy for member in DataType}
"""The types that a device tensor can have, by their names in the file."""
PACKED_BITS = {"INT4": 4, "UINT4": 4, "INT2": 2}
CONSTANT_DTYPES = DTYPES | {
    "INT4": DTYPES["INT8"],
    "UINT4": DTYPES["UINT8"],
    "INT2": DTYPES["INT8"],
    "BFLOAT16": DTYPES["FLOAT32"],
}
"""The types that a constant can have, and what each is unpacked to."""


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    type: str
    shape: tuple[int, ...]
    quant: Quant | None = None
    data: NDArray[np.uint8] | None = field(default=None, repr=False)
    """A constant's bytes as the file stores them."""
    variable: bool = False
    shape_signature: tuple[int, ...] = ()
    """The shape with -1 where any size is allowed. Empty if the file gives none."""
    sparsity: Any = None
    """The schema's SparsityParametersT."""


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    """The builtin op's name in the schema, or the custom op's own."""
    inputs: tuple[int, ...]
    """Tensor indices, with -1 for an absent optional input."""
    outputs: tuple[int, ...]
    options: Any = None
    """The schema's options object for this op, with defaults if the file has none."""
    custom: bytes | None = None
    """A custom op's options, which may be empty. None for a builtin op."""
    intermediates: tuple[int, ...] = ()
    version: int = 1


@dataclass(eq=False)
class Subgraph:
    tensors: list[Tensor] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)


@dataclass(frozen=True)
class Signature:
    key: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(eq=False)
class Model:
    subgraphs: list[Subgraph]
    signatures: list[Signature] = field(default_factory=list)
    labels: bytes | None = None
    size: int = 0
    """Of the file, in bytes."""
