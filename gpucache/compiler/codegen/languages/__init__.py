"""The languages that kernels are written in. Each has a file here, and a prelude in the kernels folder."""

from gpucache.compiler.codegen.languages import cuda, opencl, slang
from gpucache_schema import Language

SYNTAXES = {Language.OPENCL_C: opencl.SYNTAX, Language.CUDA_C: cuda.SYNTAX, Language.SLANG: slang.SYNTAX}
