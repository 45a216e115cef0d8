"""Slang, which compiles to SPIR-V."""

from gpucache.compiler.codegen.printer import Printer
from gpucache.compiler.codegen.syntax import Syntax


class SlangPrinter(Printer):
    long_suffix = "LL"
    unroll = "[unroll]"
    own_functions = frozenset(("clz", "expm1", "hypot", "pow", "round"))


SYNTAX = Syntax(
    prelude="slang.slang",
    printer=SlangPrinter,
    kernel='[shader("compute")] [numthreads({group_size}, 1, 1)] '
    "void {name}(uint3 group_index : SV_GroupID, uint3 local_index : SV_GroupThreadID, {parameters})",
    input="StructuredBuffer<{type}>",
    output="RWStructuredBuffer<{type}>",
    entry_parameter="uniform {type} {name}",
    restrict="",
    overlapped="",
    widest_vector=4,
    options="-warnings-disable 15401",  # An #undef of a macro that an #if left out.
)
