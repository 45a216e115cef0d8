"""Fits the OpenCL C of a user's CustomOp into a kernel."""

from collections.abc import Iterable, Mapping
from textwrap import indent

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.selectors import Selectors, dim, expand
from gpucache.compiler.expressions.tree import Variable
from gpucache.compiler.ir import Value


def elementwise_function(name: str, code: str, operands: Iterable[Variable], out: Value) -> str:
    """The code is an expression, or statements that assign to `out`."""
    kind = ctype.register(out.dtype)
    if not code.endswith((";", "}")):
        code = f"out = {_converted(code, out)};"
    declared = ", ".join(f"{ctype.register(x.dtype)} {x.name}" for x in operands)
    return f"INLINE {kind} {name}({declared}) {{\n  {kind} out;\n  {code}\n  return out;\n}}"


def compute_block(code: str, operands: Mapping[str, Selectors], out: Value) -> str:
    """A block in which `args.dst.Write` returns the element."""

    def write(result: str) -> str:
        return f"return {ctype.narrowed(out.dtype, 1, _converted(result, out))}"

    dst: Selectors = {"Write": write, "Dim": dim(out.shape)}
    return "\n".join(["{", indent(expand(code, {**operands, "dst": dst}), "  "), "}"])


def _converted(expression: str, out: Value) -> str:
    """As the register of `out` holds it."""
    if out.dtype.kind == "b":
        return f"({expression}) != 0"
    return ctype.convert(ctype.register(out.dtype), 1, expression)
