"""Non-maximum suppression. Boxes are rows of (top, left, bottom, right)."""

import heapq
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpucache_schema import Arguments

Array: TypeAlias = NDArray[Any]


BLOCK = 64
"""Candidates that are compared with each other at once. A call of NumPy costs more than that many overlaps."""


def _sides(boxes: Array) -> Array:
    """Rows of the tops, the lefts, the bottoms, the rights and the areas."""
    top, left, bottom, right = boxes.T
    return np.stack([top, left, bottom, right, (bottom - top) * (right - left)])


def _overlaps(first: Array, second: Array) -> Array:
    """Intersection over union, of the `_sides` of each first box with each second. One without an area has none."""
    first, second = first[:, :, None], second[:, None]
    height, width = np.maximum(np.minimum(first[2:4], second[2:4]) - np.maximum(first[:2], second[:2]), 0)
    shared = height * width
    solid = (first[4] > 0) & (second[4] > 0)
    return np.divide(shared, first[4] + second[4] - shared, out=np.zeros_like(shared), where=solid)


def _best_first(scores: Array) -> Array:
    return np.argsort(-scores, kind="stable")


def _suppress(
    boxes: Array, scores: Array, limit: int, per_class: int, least_score: float, most_overlap: float
) -> tuple[Array, Array]:
    """The rows and the classes of those that survive, the best first. Only boxes of one class suppress each other."""
    rows, classes = np.divmod(np.flatnonzero(scores >= np.float32(least_score)), scores.shape[1])
    order = np.lexsort((classes, -scores[rows, classes]))
    rows, classes, sides = rows[order], classes[order], _sides(boxes[rows[order]])
    kept, counts = list[int](), Counter[int]()
    for start in range(0, len(order), BLOCK):
        if len(kept) >= limit:
            break
        block, earlier = np.arange(start, min(start + BLOCK, len(order))), len(kept)
        rivals = np.concatenate([np.array(kept, np.intp), block])
        apart = _overlaps(sides.take(rivals, 1), sides.take(block, 1)) <= np.float32(most_overlap)
        apart |= classes[rivals, None] != classes[block]
        alive = np.all(apart[:earlier], axis=0)
        for place, label in enumerate(classes[block].tolist()):
            if alive[place] and counts[label] < per_class:
                kept.append(start + place)
                counts[label] += 1
                if len(kept) == limit:
                    break
                alive &= apart[earlier + place]
    return rows[kept], classes[kept]


class _Candidate(float):
    """A box's negated score, which alone decides its place in a heap."""

    __slots__ = ("box",)
    box: int


def _soft_suppress(
    boxes: Array, scores: Array, limit: int, least_score: float, most_overlap: float, sigma: float
) -> tuple[list[int], list[float]]:
    """The boxes that are kept, and their scores. Ties fall as in LiteRT, as its heap takes the very same steps."""
    heap: list[_Candidate] = []

    def push(box: int, score: float) -> None:
        candidate = _Candidate(-score)
        candidate.box = box
        heapq.heappush(heap, candidate)

    rows = np.flatnonzero(scores > least_score)
    sides, suppressed = _sides(boxes[rows]), np.zeros(len(rows), bool)
    for box, score in enumerate(scores[rows].tolist()):
        push(box, score)
    kept, kept_scores = list[int](), list[float]()
    decays = np.ones(len(rows), np.float32)  # What each score has lost since it was pushed.
    while heap and len(kept) < limit:
        best = heapq.heappop(heap)
        if suppressed[best.box]:
            continue
        score, decays[best.box] = np.float32(-best) * decays[best.box], 1
        if score == -best:
            kept.append(rows[best.box])
            kept_scores.append(-best)
            (overlaps,) = _overlaps(sides[:, best.box, None], sides)
            suppressed |= overlaps >= most_overlap
            if sigma > 0:
                decays *= np.exp(-0.5 / sigma * overlaps * overlaps)
        if score > least_score:  # Even a box that was just kept: it suppresses itself, unless it has no area.
            push(best.box, float(score))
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

    @np.errstate(all="ignore")
    def run(inputs: list[Array]) -> list[Array]:
        boxes, scores = inputs
        if per_class:
            rows, classes = _suppress(boxes, scores, limit, per_class, *thresholds)
            count, places = len(rows), np.arange(len(rows))
        else:
            passing = np.flatnonzero((scores >= np.float32(thresholds[0])).any(1))
            highest = scores[passing].max(1, keepdims=True)
            kept = passing[_suppress(boxes[passing], highest, limit, limit, *thresholds)[0]]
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

    @np.errstate(all="ignore")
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
