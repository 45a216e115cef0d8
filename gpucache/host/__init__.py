"""The work that runs on the host: suppressing boxes, and LiteRT as the fallback. Stored models name these keys."""

from gpucache.host import boxes, litert
from gpucache_runtime import HostExecutor

EXECUTORS: dict[str, HostExecutor] = {
    "detections": boxes.detections,
    "non_max_suppression": boxes.non_max_suppression,
    "litert": litert.executor,
}
