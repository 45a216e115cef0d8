"""The custom ops that come with gpucache, and the suppression of boxes."""

import struct

import numpy as np
import pytest

from gpucache_runtime import find_device
from support.graphs import small_gpu
from support.litert import Ops

SAME, VALID = 1, 2


def test_mediapipe_ops():
    ops = Ops()
    data, kernel, bias = ops.random(1, 4, 6, 4), ops.random(3, 2, 2, 4), ops.random(3)
    x, window = ops.feed(data), struct.pack("<10i", SAME, 2, 2, 2, 2, *[0] * 5)
    spread = np.einsum("byxc,oijc->byixjo", data, kernel).reshape(1, 8, 12, 3) + bias
    ops.expect(spread, "Convolution2DTransposeBias", x, kernel, bias, custom=struct.pack("<3i", SAME, 2, 2))
    tiles = data.reshape(1, 2, 2, 3, 2, 4)
    peaks = tiles.max((2, 4), keepdims=True)
    largest, indices = ops.op("MaxPoolingWithArgmax2D", x, outputs=[np.float32] * 2, custom=window)
    ops.output(largest, want=peaks.reshape(1, 2, 3, 4))
    ops.expect(
        np.where(tiles == peaks, tiles, 0).reshape(data.shape), "MaxUnpooling2D", largest, indices, custom=window
    )
    points = np.float32([[[[2, 1], [0.25, 2.5]], [[-0.5, 0], [5, 3.75]]]])
    image = data[0]
    mixed = (image[2:, 0] * 0.75 + image[2:, 1] * 0.25).mean(0)
    ops.expect([[[image[1, 2], mixed], [image[0, 0] / 2, image[3, 5] / 4]]], "Resampler", x, ops.feed(points))
    ops.check()


def test_boxes_are_suppressed_as_litert_does():
    ops = Ops()
    anchors = np.hstack([ops.random(60, 2, low=0, high=1), ops.random(60, 2, low=0.2, high=0.5)])
    inputs = ops.input(1, 60, 4), ops.input(1, 60, 5, low=0, high=1), anchors
    options = {"num_classes": 4, "max_detections": 9, "nms_score_threshold": 0.4, "nms_iou_threshold": 0.3}
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0, "detections_per_class": 3}
    for regular, labels in [(False, 1), (False, 2), (True, 1)]:
        more = {"use_regular_nms": regular, "max_classes_per_detection": labels}
        ops.case("TFLite_Detection_PostProcess", *inputs, outputs=[np.float32] * 4, **options, **more)
    boxes = ops.input(40, 4, low=0, high=1), ops.input(40, low=0, high=1), 30, np.float32(0.3), np.float32(0.2)
    ops.case("NON_MAX_SUPPRESSION_V4", *boxes, outputs=[np.int32, np.int32])
    ops.case("NON_MAX_SUPPRESSION_V5", *boxes, np.float32(0.1), outputs=[np.int32, np.float32, np.int32])
    report = ops.check()
    assert sum("PostProcess" in name for name in report.host_ops) == 3


@pytest.mark.parametrize("device", [find_device, small_gpu])
def test_many_boxes_with_equal_scores_are_suppressed_by_a_cpu_or_for_a_gpu(device):
    ops, rng = Ops(), np.random.default_rng(0)
    corners = rng.integers(0, 60, (900, 2))
    boxes = ops.feed(np.float32(np.hstack([corners, corners + rng.integers(-12, 13, (900, 2))])))
    inputs = boxes, ops.feed(np.float32(rng.integers(0, 64, 900) / 64)), 400, np.float32(0.45), np.float32(0.1)
    ops.case("NON_MAX_SUPPRESSION_V4", *inputs, outputs=[np.int32, np.int32])
    ops.case("NON_MAX_SUPPRESSION_V5", *inputs, np.float32(0), outputs=[np.int32, np.float32, np.int32])
    assert len(ops.check(device=device()).host_ops) == (2 if device().info.limits.gpu else 0)
