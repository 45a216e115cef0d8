"""The digest by which a model is known. Several threads read and hash a large one."""

from collections.abc import Callable
from functools import partial

import numpy as np
from blake3 import blake3

from gpucache.containers.reading import Extent
from gpucache_runtime.threads import in_parallel, thread_count

BLOCK = 256 << 10
LARGE = 64 << 20
WINDOW, PIECE = 28 << 20, 4 << 20
"""Of a large file one window is hashed while the next is read, a piece by each thread."""


def digest_of_bytes(data: memoryview) -> str:
    return _hasher(data.nbytes).update(data).hexdigest()


def digest_of_file(extent: Extent) -> str:
    """It is read and not mapped: a mapped file that another process cuts short would end this one."""
    hasher, block = _hasher(extent.size), memoryview(bytearray(BLOCK))
    done = _hash_windows(hasher, extent, extent.size // WINDOW) if extent.size >= LARGE else 0
    with open(extent.path, "rb", buffering=0) as file:
        file.seek(extent.start + done)
        while count := file.readinto(block[: extent.size - done]):
            hasher.update(block[:count])
            done += count
    return hasher.hexdigest()


def _hasher(size: int) -> blake3:
    return blake3(max_threads=thread_count() if size >= LARGE else 1)


def _hash_windows(hasher: blake3, extent: Extent, count: int) -> int:
    """Returns their size."""
    windows = [np.empty(WINDOW, np.uint8).data for _ in range(2)]
    tasks: list[Callable[[], object]] = []
    for number in range(count):
        window, start = windows[number % 2], extent.start + number * WINDOW
        tasks += [partial(_read, extent.path, start + at, window[at : at + PIECE]) for at in range(0, WINDOW, PIECE)]
        in_parallel(lambda task: task(), tasks)
        tasks = [partial(hasher.update, window)]
    hasher.update(window)
    return count * WINDOW


def _read(path: str, start: int, piece: memoryview) -> None:
    with open(path, "rb") as file:
        file.seek(start)
        file.readinto(piece)
