"""OpenCL C 1.2, where a condition on vectors is a vector of -1 and 0."""

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.printer import BINDING, Code, Printer, ternary
from gpucache.compiler.codegen.syntax import Syntax
from gpucache.compiler.expressions.tree import COMPARISONS, Call


class OpenCLPrinter(Printer):
    condition_lane = "int"

    def _condition_as_lane(self, condition: Code) -> str:
        return f"{condition.within(BINDING['||'])} ? -1 : 0"

    def _conditions_as_numbers(self, conditions: Code) -> str:
        return f"{conditions.within(BINDING['name'])} & 1"

    def _select_lanes(self, conditions: Code, x: Code, y: Code) -> Code:
        return ternary(conditions, x, y)

    def _call(self, node: Call, width: int) -> Code:
        code = super()._call(node, width)
        if node.name in COMPARISONS and width > 1 and node.args[0].dtype.itemsize == 8:
            return Code(ctype.convert("int", width, code.text))  # The lanes were as wide as the operands.
        return code


SYNTAX = Syntax(
    prelude="opencl.cl",
    printer=OpenCLPrinter,
    kernel="__kernel FLAT __attribute__((reqd_work_group_size({group_size}, 1, 1))) void {name}({parameters})",
    input="__global const {type}*",
    output="__global {type}*",
    entry_parameter="{type} {qualifier} {name}",
    restrict="restrict",
    overlapped="INPUT",
    widest_vector=16,
    # Drivers default to OpenCL C 1.2 or something that includes it. With -cl-std=CL1.2, PoCL 7 has no images.
    options="-w",
)
