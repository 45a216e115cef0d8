"""Object detection. Boxes are decoded, and those that overlap are suppressed."""

import numpy as np

from gpucache.compiler.expressions import Array, Coordinates, Expr, functions as fn, where
from gpucache.compiler.ir import Value
from gpucache.compiler.ir.primitives import Host
from gpucache.compiler.nn import arrays, require, require_shape
from gpucache.compiler.nn.suppression import suppress
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache_schema import Arguments, FloatScalar, IntScalar

ON_HOST = "suppression runs on the host"
MAX_DETECTIONS = 1 << 20


def _decoded(at: Coordinates, codes: Array, anchors: Array, scales: Array) -> Expr:
    """From a centre and a size, relative to an anchor's, to the top, left, bottom and right."""
    box, axis = at[0], at[1] & 1
    size = anchors[box, axis + 2]
    centre = codes[box, axis] / scales[axis] * size + anchors[box, axis]
    reach = 0.5 * fn.exp(codes[box, axis + 2] / scales[axis + 2]) * size
    return where(at[1] < 2, centre - reach, centre + reach)


@lowers("TFLite_Detection_PostProcess", custom=True, note=ON_HOST)
def detection_postprocess(op: Op) -> list[Value]:
    b, options, codes, scores, anchors = op.b, op.custom_options(), op.real(0), op.real(1), op.real(2)
    count, classes = anchors.shape[0], int(options.get("num_classes", 0))
    require_shape(anchors, (count, 4), "anchors")
    codes, scores = (b.conform(x, (1, count, x.shape[-1]), "it takes one image") for x in (codes, scores))
    require(count and codes.shape[2] >= 4 and 0 < classes <= scores.shape[2], "its boxes or classes do not fit")
    scales = b.constant([options.get(f"{axis}_scale", 0) for axis in "yxhw"], np.float32)
    codes = b.reshape(codes, codes.shape[1:])
    boxes = b.compute(_decoded, np.float32, (count, 4), codes=codes, anchors=anchors, scales=scales)
    scores = arrays.cut(b, b.reshape(scores, scores.shape[1:]), 1, -classes, None)  # Without the background.

    limit, labels = int(options.get("max_detections", 0)), int(options.get("max_classes_per_detection", 0))
    per_class = int(options.get("detections_per_class", 100)) if options.get("use_regular_nms") else 0
    possible = min(limit, labels) > 0 and limit * labels <= MAX_DETECTIONS
    require(possible, f"it must give 1 to {MAX_DETECTIONS} detections")
    ints = IntScalar("limit", limit), IntScalar("labels", labels), IntScalar("per_class", per_class)
    least_score = FloatScalar("least_score", options.get("nms_score_threshold", 0))
    most_overlap = FloatScalar("most_overlap", options.get("nms_iou_threshold", 0))
    arguments = Arguments(ints=ints, floats=(least_score, most_overlap))
    shapes = (1, limit * labels, 4), (1, limit * labels), (1, limit * labels), (1,)
    return b.add(Host("detections", arguments), [boxes, scores], [b.placeholder(np.float32, s) for s in shapes]).outputs


@lowers("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", note="on a GPU, " + ON_HOST)
def non_max_suppression(op: Op) -> list[Value]:
    b, boxes, scores, limit, soft = op.b, op.real(0), op.real(1), op.size(2), op.name.endswith("5")
    require(scores.rank == 1, "it needs a score for each box")
    boxes = b.conform(boxes, (*scores.shape, 4), "it needs a score for each box")
    b.check.at_most(limit, MAX_DETECTIONS, f"it can give at most {MAX_DETECTIONS} boxes")
    settings = [op.real(3), op.real(4), op.real(5) if soft else b.constant(0, np.float32)]
    if limit != 0 and scores.size != 0:
        outputs = suppress(b, boxes, scores, b.concat([b.reshape(x, [1]) for x in settings], 0), limit)
    else:
        outputs = [arrays.zeros(b, [limit], np.int32), arrays.zeros(b, [limit], np.float32), b.constant(0, np.int32)]
    indices, kept_scores, count = outputs
    return [indices, kept_scores, count] if soft else [indices, count]
