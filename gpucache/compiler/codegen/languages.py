"""The languages that kernels are written in: what each does not leave to its prelude in the kernels folder."""

from dataclasses import dataclass

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.printer import BINDING, Code, Printer, ternary
from gpucache.compiler.expressions.analysis import OWN_SINES
from gpucache.compiler.expressions.tree import COMPARISONS, FLOAT, Call
from gpucache_schema import Language


@dataclass(frozen=True)
class Syntax:
    """The texts with braces are for `str.format`."""

    prelude: str
    printer: type[Printer]
    kernel: str
    """A kernel's head, from its `name`, `group_size`, `resident_groups` and `parameters`."""
    input: str
    """The type of a buffer that is read, from its elements' `type`."""
    output: str
    widest_vector: int
    entry_parameter: str = "{type} {qualifier} {name}"
    """A buffer or a scalar as a kernel takes it. The qualifier is one of the prelude's macros INPUT and UNSHARED."""
    options: str = ""
    ending: str = ""
    """The last line of a program."""
    kernels_per_program: int = 3
    max_programs: int = 8
    """How far a model is split, to be built on several cores."""

    @property
    def extension(self) -> str:
        """Of its files among the preludes."""
        return self.prelude.partition(".")[2]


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


OPENCL_C = Syntax(
    prelude="opencl.cl",
    printer=OpenCLPrinter,
    kernel="__kernel FLAT __attribute__((reqd_work_group_size({group_size}, 1, 1))) void {name}({parameters})",
    input="__global const {type}*",
    output="__global {type}*",
    widest_vector=16,
    # Drivers default to OpenCL C 1.2 or something that includes it. With -cl-std=CL1.2, PoCL 7 has no images.
    options="-w",
    # Each of its workers has to open the device.
    kernels_per_program=8,
    max_programs=4,
)


class CudaPrinter(Printer):
    long_suffix = "LL"
    own_functions = frozenset(("exp",))


CUDA_C = Syntax(
    prelude="cuda.cu",
    printer=CudaPrinter,
    # Without the second bound, ptxas saves registers by issuing one load at a time.
    kernel='extern "C" __global__ void __launch_bounds__({group_size}, {resident_groups}) {name}({parameters})',
    input="const {type}*",
    output="{type}*",
    widest_vector=16,
    # Division and roots within two ulp, as in OpenCL C. The exact ones take many more instructions.
    options="-w --prec-div=false --prec-sqrt=false",
    ending="}",
)


class SlangPrinter(Printer):
    long_suffix = "LL"
    unroll = "[unroll]"
    own_functions = frozenset(("clz", "expm1", "hypot", "pow", "round"))


SLANG = Syntax(
    prelude="slang.slang",
    printer=SlangPrinter,
    kernel='[shader("compute")] [numthreads({group_size}, 1, 1)] '
    "void {name}(uint3 group_index : SV_GroupID, uint3 local_index : SV_GroupThreadID, {parameters})",
    input="StructuredBuffer<{type}>",
    output="RWStructuredBuffer<{type}>",
    entry_parameter="uniform {type} {name}",
    widest_vector=4,
    options="-warnings-disable 15401",  # An #undef of a macro that an #if left out.
)

SYNTAXES = {Language.OPENCL_C: OPENCL_C, Language.CUDA_C: CUDA_C, Language.SLANG: SLANG}
