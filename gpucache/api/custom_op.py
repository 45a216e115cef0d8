"""Operations that users write themselves."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpucache.api.functions import OUTPUT, beside, load_function
from gpucache.api.model import Model
from gpucache.errors import ModelError, OptionError
from gpucache_runtime import DeviceTensor
from gpucache_schema import DataType, TensorDescriptor
from gpucache_schema.checks import MAX_RANK
from gpucache_schema.payload import digest

if TYPE_CHECKING:
    from gpucache.compiler.ir import Builder, Value
    from gpucache.compiler.sizes import Shape


MAX_OPERANDS = 32
MAX_SOURCE = 1 << 20
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


class CustomOp:
    """An operation with one output, written in OpenCL C. Give either `body` or `elementwise`.

    body: Statements that run once for each output element, whose coordinates are i0, i1, ... and whose flat index
        is `at`. They read with `args.x.Read(c0, c1, ...)`, `args.x.At(index)`, `args.x.Dim(axis)` and, for a scalar,
        `args.gain`, and they end with `args.dst.Write(value);`. Reads are not range-checked.
    elementwise: An expression over the inputs and arguments, which broadcast, or statements that assign to `out`.
        It is linked into the kernel that produces its input.
    inputs: The names of the input tensors, in order.
    arguments: Named numbers and constant arrays. In a .tflite file, the op's options replace those of their names.
    shape: Of a body's output; None on an axis takes the first input's size there. The default is what the file
        declares, or else the first input's shape.
    dtype: Of the output. The default is what the file declares, or else the first input's type.
    prelude: Functions that the code calls.
    """

    def __init__(
        self,
        *,
        body: str | None = None,
        elementwise: str | None = None,
        inputs: Sequence[str] = ("src",),
        arguments: Mapping[str, ArrayLike] | None = None,
        shape: Sequence[int | None] | None = None,
        dtype: DTypeLike | None = None,
        prelude: str = "",
    ) -> None:
        if (body is None) == (elementwise is None):
            raise OptionError("a CustomOp takes either body= or elementwise=")
        self._pointwise = body is None
        self._code, self._prelude = _source(elementwise if body is None else body), _source(prelude)
        self._inputs = (inputs,) if isinstance(inputs, str) else tuple(inputs)
        given = arguments or {}
        self._arguments = {name: _array(value, f"the argument {name!r}").copy() for name, value in given.items()}
        self._shape = None if shape is None else _shape(shape)
        self._dtype = None if dtype is None else DataType.of(dtype).numpy
        _check_names([*self._inputs, *self._arguments])
        if not self._inputs:
            raise OptionError("a CustomOp needs at least one input")
        if self._pointwise and (shape is not None or not self._code):
            raise OptionError("elementwise= takes code and no shape=, as its operands' broadcast gives the shape")
        if not self._pointwise and "args.dst.Write" not in self._code:
            raise OptionError("a body must end with args.dst.Write(value);")

    def run(self, /, *inputs: ArrayLike | DeviceTensor, **options: Any) -> NDArray[Any]:
        """The result for these inputs. `options` are `load`'s, such as `storage`, `precision` and `cache`."""
        with self.load(*inputs, **options) as model:
            return model.run(*inputs)[OUTPUT]

    def load(self, /, *inputs: ArrayLike | DeviceTensor | TensorDescriptor, **options: Any) -> Model:
        """The operation alone as a cached model, for inputs of these types and shapes. Its output is "dst"."""
        if len(inputs) != len(self._inputs):
            raise OptionError(f"the op takes the inputs {list(self._inputs)}, but was given {len(inputs)}")
        descriptors = {name: _descriptor(given, name) for name, given in zip(self._inputs, inputs, strict=True)}
        if tensors := [given for given in inputs if isinstance(given, DeviceTensor)]:
            options = beside(tensors[0]) | options

        def build(builder: Builder, values: list[Value]) -> Value:
            return self.build(builder, values, [(values[0].dtype, values[0].shape)], {})[0]

        return load_function(f"CUSTOM {self.digest()}", descriptors, build, None, options, has_users_code=True)

    def digest(self) -> str:
        """Of all that defines the operation. It is a part of the cache key."""
        arguments = [(name, a.dtype.str, a.shape, digest(a.tobytes())) for name, a in self._arguments.items()]
        parts = self._pointwise, self._code, self._prelude, self._inputs, self._shape, str(self._dtype), arguments
        return digest(repr(parts).encode()).hex()

    def build(
        self,
        builder: Builder,
        inputs: list[Value],
        outputs: list[tuple[np.dtype[Any], Shape]],
        options: Mapping[str, Any],
        declared_inputs: Sequence[Shape] | None = None,
    ) -> list[Value]:
        """For the compiler: add the operation to a graph. `outputs` and `declared_inputs` are as the file has them."""
        from gpucache.compiler.ir.tracing import verbatim  # A hit imports no compiler.

        if len(inputs) != len(self._inputs) or len(outputs) != 1:
            raise ModelError(
                f"the CustomOp takes the inputs {list(self._inputs)} and gives one output, "
                f"but the model's op has {len(inputs)} inputs and {len(outputs)} outputs"
            )
        operands = dict(zip(self._inputs, inputs, strict=True))
        for name, default in self._arguments.items():
            operands[name] = builder.constant(options.get(name, default), default.dtype)
        dtype = outputs[0][0] if self._dtype is None else self._dtype
        if self._pointwise:
            formula = verbatim(re.sub(r"\bargs\.", "", self._code), self._prelude, dtype)
            return [builder.elementwise(formula, dtype, operands)]
        shape = self._output_shape([x.shape for x in inputs], outputs[0][1], declared_inputs)
        return [builder.compute(verbatim(self._code, self._prelude, dtype), dtype, shape, **operands)]

    def _output_shape(self, inputs: list[Shape], declared: Shape, declared_inputs: Sequence[Shape] | None) -> Shape:
        first = inputs[0]
        if self._shape is not None:
            if None in self._shape[len(first) :]:
                raise ModelError(f"shape={self._shape} takes a size from an axis that the input {list(first)} lacks")
            return tuple(first[axis] if size is None else size for axis, size in enumerate(self._shape))
        if declared_inputs is None or inputs == list(declared_inputs):
            return declared
        if declared != declared_inputs[0]:
            raise ModelError("its inputs were resized, so the output's shape is unknown; give the CustomOp a shape=")
        return first


def _source(text: object) -> str:
    """As an editor may have saved it, and without comments, which would swallow the code that is put after it."""
    if not isinstance(text, str) or len(text) > MAX_SOURCE:
        raise OptionError(f"a CustomOp's code is a str of at most {MAX_SOURCE} characters")
    code = _COMMENT.sub(" ", text.removeprefix("\ufeff").replace("\r\n", "\n")).strip()
    if stray := re.search(r"[^\t-\r -~]", code):
        raise OptionError(f"a CustomOp's code is ASCII outside its comments, but it holds {stray[0]!a}")
    return code


def _check_names(names: list[str]) -> None:
    if len(names) > MAX_OPERANDS:
        raise OptionError(f"a CustomOp has at most {MAX_OPERANDS} inputs and arguments, not {len(names)}")
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name in (OUTPUT, "out"):
            raise OptionError(f"{name!r} cannot name an input or argument: use a C identifier other than dst and out")
        if names.count(name) > 1:
            raise OptionError(f"{name!r} names more than one input or argument")


def _shape(sizes: Any) -> tuple[int | None, ...]:
    listed = isinstance(sizes, Sequence) and len(sizes) <= MAX_RANK
    if listed and all(size is None or (isinstance(size, int | np.integer) and size >= 0) for size in sizes):
        return tuple(None if size is None else int(size) for size in sizes)
    raise OptionError(f"shape is up to {MAX_RANK} sizes, each a number or None, not {sizes!r}")


def _array(value: Any, what: str) -> NDArray[Any]:
    """Doubles become float32, and Python's integers int32."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise ValueError(f"it has type {array.dtype}")
        if array.dtype.kind == "i" and not isinstance(value, np.ndarray | np.generic):
            return np.array(value, np.int32)
    except (ValueError, OverflowError) as error:
        raise OptionError(f"{what} must be a number or an array of numbers: {error}") from error
    wide = array.dtype.kind == "f" and array.itemsize > 4
    return array.astype(np.float32 if wide else array.dtype.newbyteorder("="), copy=False)


def _descriptor(given: Any, name: str) -> TensorDescriptor:
    if isinstance(given, DeviceTensor | TensorDescriptor):
        return given if isinstance(given, TensorDescriptor) else given.descriptor
    array = _array(given, f"the input {name!r}")
    return TensorDescriptor(DataType.of(array.dtype), array.shape)
