"""Objects in a bucket, in a folder or behind HTTP, with a bound on every wait."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from gpucache.cache.install import require_extra
from gpucache.cache.settings import full_path
from gpucache.errors import CacheError
from gpucache_schema.payload import Bytes

SLOWEST_RATE = 1e6
"""Bytes a second. A call may take the timeout, and a second more for each such amount that it moves."""
THREADS = 8

T = TypeVar("T")


class Bucket:
    """Every failure is a CacheError. An object that does not exist is no failure."""

    def __init__(self, address: str, timeout: float, *, create: bool = False) -> None:
        require_extra("obstore")
        self.label = re.sub(r"(?<=://)[^/]*@|\?.*", "", address)
        """The address without credentials."""
        self.read_only = address.lower().startswith(("http://", "https://"))
        self._timeout = timeout
        self._moved = 0
        [self._store] = self._each(lambda _: _open(address, timeout, create), [None])

    def get(self, limits: Mapping[str, int]) -> dict[str, bytes]:
        """The objects at these paths, each of which may have at most so many bytes."""
        contents = self._each(lambda path: self._download(path, limits[path]), limits)
        return {path: content for path, content in zip(limits, contents, strict=True) if content is not None}

    def put(self, objects: Mapping[str, Bytes]) -> None:
        def upload(path: str) -> None:
            self._moved += len(objects[path])
            self._store.put(path, bytes(objects[path]), use_multipart=False)

        self._each(upload, objects)

    def lacks(self, sizes: Mapping[str, int]) -> set[str]:
        """Those of these paths that hold no object of that size."""

        def present(path: str) -> bool:
            try:
                return bool(self._store.head(path)["size"] == sizes[path])
            except FileNotFoundError:
                return False

        return {path for path, there in zip(sizes, self._each(present, sizes), strict=True) if not there}

    def paths(self, folder: str) -> list[str]:
        """The paths of the objects and folders right inside a folder."""
        [listing] = self._each(self._store.list_with_delimiter, [folder])
        return sorted([*listing["common_prefixes"], *(found["path"] for found in listing["objects"])])

    def _download(self, path: str, limit: int) -> bytes | None:
        content = bytearray()
        try:
            for piece in self._store.get(path).stream(min_chunk_size=64 << 10):
                content += piece
                self._moved += len(piece)
                if len(content) > limit:
                    raise ValueError(f"{path} is larger than it can be")
        except FileNotFoundError as error:
            if "NoSuchBucket" in str(error):
                raise ValueError("there is no such bucket") from None
            return None
        return bytes(content)

    def _each(self, work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """`map` on threads that can be left behind: a hung mount or server never gives them back."""
        waiting = deque(enumerate(items))
        results: dict[int, T] = {}
        errors: deque[Exception] = deque()

        def drain() -> None:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                try:
                    results[index] = work(item)
                except Exception as error:
                    errors.append(error)

        self._moved, start = 0, time.monotonic()
        threads = [threading.Thread(target=drain, daemon=True) for _ in range(min(THREADS, len(waiting)))]
        for thread in threads:
            thread.start()
        try:
            for thread in threads:
                while thread.is_alive() and not errors:
                    if (waited := time.monotonic() - start) > self._timeout + self._moved / SLOWEST_RATE:
                        raise CacheError(f"the remote {self.label} is too slow: gave up after {waited:.1f} s")
                    thread.join(0.02)
        finally:
            waiting.clear()
        if errors:
            cause = re.sub(r"(?<=://)[^/\s]*@|\?\S*", "", str(errors[0]).partition("\n")[0])[:300]
            raise CacheError(f"the remote {self.label} failed: {cause}") from errors[0]
        return [results[index] for index in range(len(results))]


def _open(address: str, timeout: float, create: bool) -> Any:
    from datetime import timedelta

    from obstore.store import HTTPStore, LocalStore, from_url

    scheme, separator, _ = address.lower().partition("://")
    if not separator:
        return LocalStore(full_path(address), mkdir=create)
    if scheme == "file":
        return LocalStore.from_url(address, mkdir=create)
    # Plain HTTP is as safe as any: it is the signature that is trusted. The client's limit ends abandoned requests.
    options: Any = {
        "client_options": {"allow_http": True, "timeout": timedelta(seconds=timeout + 60)},
        "retry_config": {"max_retries": 2, "retry_timeout": timedelta(seconds=timeout)},
    }
    return (HTTPStore.from_url if scheme in ("http", "https") else from_url)(address, **options)
