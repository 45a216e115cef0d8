"""The Fourier transform."""

from gpucache.compiler.ir import Value
from gpucache.compiler.nn.fourier import real_transform_2d
from gpucache.frontends.tflite.lowering import Op, lowers


@lowers("RFFT2D", note="lengths are powers of two, as in LiteRT; slow unless they are constant")
def rfft2d(op: Op) -> Value:
    height, width = op.sizes(1)
    return real_transform_2d(op.b, op.real(0), height, width)
