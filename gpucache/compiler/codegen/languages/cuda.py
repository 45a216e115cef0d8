"""CUDA C, as NVRTC takes it."""

from gpucache.compiler.codegen.languages.syntax import Head, Syntax
from gpucache.compiler.codegen.printer import Printer


class CudaPrinter(Printer):
    long_suffix = "LL"
    own_functions = frozenset(("exp",))


class CudaC(Syntax):
    extension, prelude = "cu", "cuda.cu"
    printer = CudaPrinter
    input, output = "const {type}*", "{type}*"
    widest_vector = 16
    # Division and roots within two ulp, as in OpenCL C. The exact ones take many more instructions.
    options = "-w --prec-div=false --prec-sqrt=false"
    ending = "}"

    def kernel(self, head: Head) -> str:
        # Without the second bound, ptxas saves registers by issuing one load at a time.
        bounds = f"__launch_bounds__({head.group_size}, {head.resident_groups})"
        cluster = f" __cluster_dims__({head.cluster})" if head.cluster > 1 else ""
        return f'extern "C" __global__ void {bounds}{cluster} {head.name}({head.c_parameters})'
