"""Locks between processes. The system releases a lock when its holder dies, so nobody waits for a killed process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gpucache.cache.sqlite import database
from gpucache.errors import CacheError

TIMEOUT = 300.0


@contextmanager
def locked(
    cache: Path, name: str, before_waiting: Callable[[], None] = lambda: None, *, tidy: bool = False
) -> Iterator[None]:
    """Hold the cache's lock of this name. Raises CacheError past the deadline, or where the cache cannot be written.

    `tidy` removes the lock's file afterwards, at the price that two processes may very rarely both get the lock.
    """
    folder = database.beside(cache, "-locks")
    lock = FileLock(folder / name, mode=database.FILE_MODE)
    with database.as_cache_error(cache):
        cache.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        folder.mkdir(mode=0o755, exist_ok=True)
        with suppress(Timeout):
            lock.acquire(blocking=False)
        try:
            if not lock.is_locked:
                before_waiting()
                lock.acquire(timeout=TIMEOUT, poll_interval=0.02)
        except Timeout:
            raise CacheError(f"another process has kept {cache} locked for {TIMEOUT:.0f} s") from None
    try:
        yield
    finally:
        if tidy:
            with suppress(OSError):
                (folder / name).unlink()
        lock.release()
