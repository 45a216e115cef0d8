"""CUDA C. Its prelude gives it vectors with operators."""

from gpucache.compiler.codegen.printer import Printer
from gpucache.compiler.codegen.syntax import Syntax


class CudaPrinter(Printer):
    long_suffix = "LL"


SYNTAX = Syntax(
    prelude="cuda.cu",
    printer=CudaPrinter,
    kernel='extern "C" __global__ void __launch_bounds__({group_size}) {name}({parameters})',
    input="const {type}*",
    output="{type}*",
    entry_parameter="{type} {qualifier} {name}",
    restrict="__restrict__",
    overlapped="INPUT",
    widest_vector=8,
    options="-w",
    ending="}",
)
