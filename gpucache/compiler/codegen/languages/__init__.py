"""The languages that kernels are written in: what each does not leave to its preludes in the kernels folder."""

from gpucache.compiler.codegen.languages.cuda import CudaC
from gpucache.compiler.codegen.languages.opencl import OpenCLC
from gpucache.compiler.codegen.languages.slang import Slang
from gpucache.compiler.codegen.languages.syntax import Syntax
from gpucache_schema import Language

SYNTAXES: dict[Language, Syntax] = {Language.OPENCL_C: OpenCLC(), Language.CUDA_C: CudaC(), Language.SLANG: Slang()}
