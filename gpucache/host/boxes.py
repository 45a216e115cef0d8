"""Non-maximum suppression. Boxes are rows of (top, left, bottom, right)."""

import heapq
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache_schema import Arguments

Array: TypeAlias = NDArray[Any]


def _overlaps(boxes: Array, box: Array) -> Array:
    """Intersection over union. A box without an area overlaps nothing."""
    areas, area = ((b[..., 2] - b[..., 0]) * (b[..., 3] - b[..., 1]) for b in (boxes, box))
    sides = np.maximum(np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2]), 0)
    shared = sides[:, 0] * sides[:, 1]
    with np.errstate(all="ignore"):
        return np.where((areas > 0) & (area > 0), shared / (area + areas - shared), 0)


def _best_first(scores: Array) -> Array:
    return np.argsort(-scores, kind="stable")


def _suppress(boxes: Array, scores: Array, limit: int, least_score: float, most_overlap: float) -> Array:
    """The indices of the boxes that survive, the best first."""
    left = np.flatnonzero(scores >= np.float32(least_score))
    left = left[_best_first(scores[left])]
    kept: list[int] = []
    while left.size and len(kept) < limit:
        kept.append(left[0])
        left = left[1:][_overlaps(boxes[left[1:]], boxes[left[0]]) <= np.float32(most_overlap)]
    return np.array(kept, np.intp)


class _Candidate(float):
    """A box's negated score, which alone decides its place in a heap."""

    box: int
    compared: int
    """How many of the kept boxes have lowered its score already."""


def _soft_suppress(
    boxes: Array, scores: Array, limit: int, least_score: float, most_overlap: float, sigma: float
) -> tuple[list[int], list[float]]:
    """The boxes that are kept, and their scores. Ties fall as in LiteRT, as its heap takes the very same steps."""
    heap: list[_Candidate] = []

    def push(box: int, score: float, compared: int) -> None:
        candidate = _Candidate(-score)
        candidate.box, candidate.compared = box, compared
        heapq.heappush(heap, candidate)

    for box in np.flatnonzero(scores > least_score).tolist():
        push(box, scores[box], 0)
    kept, kept_scores, suppressed = list[int](), list[float](), np.zeros(len(boxes), bool)
    while heap and len(kept) < limit:
        best, compared = heapq.heappop(heap), len(kept)
        if suppressed[best.box]:
            continue
        score = np.float32(-best)
        if sigma > 0:
            overlaps = _overlaps(boxes[kept[best.compared :]], boxes[best.box])[::-1]
            score = np.multiply.reduce(np.exp(-0.5 / sigma * overlaps * overlaps), initial=score)
        if score == -best:
            kept.append(best.box)
            kept_scores.append(-best)
            suppressed |= _overlaps(boxes, boxes[best.box]) >= most_overlap
        if score > least_score:  # Even a box that was just kept: it suppresses itself, unless it has no area.
            push(best.box, float(score), compared)
    return kept, kept_scores


def _padded(values: Array, length: int, dtype: type) -> Array:
    out: Array = np.zeros((length, *values.shape[1:]), dtype)
    out[: len(values)] = values
    return out


def detections(arguments: Arguments) -> Callable[[list[Array]], list[Array]]:
    """(boxes, scores by class) to the boxes, classes, scores and count of the detections."""
    settings = arguments.scalars()
    limit, labels, per_class = (int(settings[name]) for name in ("limit", "labels", "per_class"))
    thresholds = settings["least_score"], settings["most_overlap"]

    def run(inputs: list[Array]) -> list[Array]:
        boxes, scores = inputs
        if per_class:
            found = [_suppress(boxes, column, per_class, *thresholds) for column in scores.T]
            rows, classes = np.concatenate(found), np.repeat(np.arange(len(found)), [len(kept) for kept in found])
            best = _best_first(scores[rows, classes])[:limit]
            rows, classes = rows[best], classes[best]
            count, places = len(best), np.arange(len(best))
        else:
            kept = _suppress(boxes, scores.max(1), limit, *thresholds)
            best = _best_first(scores[kept])[:, :labels]
            rows, classes = np.repeat(kept, best.shape[1]), best.reshape(-1)
            count, places = len(kept), (np.arange(len(kept))[:, None] * labels + np.arange(best.shape[1])).reshape(-1)
        outputs = [np.zeros((1, limit * labels, *tail), np.float32) for tail in ((4,), (), ())]
        for output, values in zip(outputs, (boxes[rows], classes, scores[rows, classes]), strict=True):
            output[0, places] = values
        return [*outputs, np.array([count], np.float32)]

    return run


def non_max_suppression(arguments: Arguments) -> Callable[[list[Array]], list[Array]]:
    """(boxes, scores, [overlap threshold, score threshold, sigma]) to the indices, scores and count of those kept.

    The limit is an argument or, if it varies, a fourth input.
    """

    def run(inputs: list[Array]) -> list[Array]:
        corners, scores, (most_overlap, least_score, sigma), *varying = inputs
        limit = int(varying[0] if varying else arguments.scalars()["limit"])
        boxes = np.hstack([np.minimum(corners[:, :2], corners[:, 2:]), np.maximum(corners[:, :2], corners[:, 2:])])
        kept, kept_scores = _soft_suppress(boxes, scores, limit, least_score, most_overlap, sigma)
        return [
            _padded(np.array(kept), limit, np.int32),
            _padded(np.array(kept_scores), limit, np.float32),
            np.array(len(kept), np.int32),
        ]

    return run
