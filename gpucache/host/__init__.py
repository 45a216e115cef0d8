"""The work that runs on the host: suppressing boxes, and LiteRT as the fallback. Stored models name these keys."""

from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import NDArray

from gpucache.host import boxes, litert
from gpucache_schema import Arguments

EXECUTORS: Mapping[str, Callable[[Arguments], Callable[[list[NDArray[Any]]], list[NDArray[Any]]]]] = {
    "detections": boxes.detections,
    "non_max_suppression": boxes.non_max_suppression,
    "litert": litert.executor,
}
