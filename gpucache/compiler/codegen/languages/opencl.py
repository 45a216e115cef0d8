"""OpenCL C 1.2."""

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.languages.syntax import Head, Syntax
from gpucache.compiler.codegen.printer import BINDING, Code, Printer, ternary
from gpucache.compiler.expressions.analysis import OWN_SINES
from gpucache.compiler.expressions.tree import COMPARISONS, FLOAT, Call


class OpenCLPrinter(Printer):
    """A condition on vectors is a vector of -1 and 0."""

    condition_lane = "int"

    def _condition_as_lane(self, condition: Code) -> str:
        return f"{condition.within(BINDING['||'])} ? -1 : 0"

    def _conditions_as_numbers(self, conditions: Code) -> str:
        return f"{conditions.within(BINDING['name'])} & 1"

    def _select_lanes(self, conditions: Code, x: Code, y: Code) -> Code:
        return ternary(conditions, x, y)

    def _call(self, node: Call, width: int) -> Code:
        code = super()._call(node, width)
        if node.name in (*OWN_SINES, "exp", "expm1", "tanh") and node.dtype == FLOAT:
            return Code(f"dialect_{code.text}")
        if node.name in COMPARISONS and width > 1 and node.args[0].dtype.itemsize == 8:
            return Code(ctype.convert("int", width, code.text))  # The lanes were as wide as the operands.
        return code


class OpenCLC(Syntax):
    extension, prelude = "cl", "opencl.cl"
    printer = OpenCLPrinter
    input, output = "__global const {type}*", "__global {type}*"
    widest_vector = 16
    # Drivers default to OpenCL C 1.2 or something that includes it. With -cl-std=CL1.2, PoCL 7 has no images.
    options = "-w"
    # Each of its workers has to open the device.
    kernels_per_program, max_programs = 8, 4

    def kernel(self, head: Head) -> str:
        size = f"__attribute__((reqd_work_group_size({head.group_size}, 1, 1)))"
        return f"__kernel FLAT {size} void {head.name}({head.c_parameters})"
