"""Resizing images."""

from gpucache.compiler.ir import Value
from gpucache.compiler.nn.resize import resize_bilinear, resize_nearest
from gpucache.frontends.tflite.lowering import Op, lowers


@lowers("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(op: Op) -> Value:
    method = resize_bilinear if op.name == "RESIZE_BILINEAR" else resize_nearest
    return method(op.b, op[0], op.sizes(1), op.options.alignCorners, op.options.halfPixelCenters)
