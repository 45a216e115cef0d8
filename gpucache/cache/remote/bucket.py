"""Objects in a bucket, in a folder or behind HTTP, with a bound on every wait."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from gpucache.cache.dependencies import require_extra
from gpucache.cache.remote.exchange import Exchange, Stalled
from gpucache.cache.settings import full_path
from gpucache.errors import CacheError
from gpucache_schema.payload import Bytes

SLOWEST_UPLOAD = 100e3
"""Bytes a second. An upload shows no progress until it ends, so it is given the time that it takes at this rate."""
ABANDON_AFTER = 3600
"""Seconds after which the client itself ends a request that was left behind."""
_FORBIDDEN = (
    "access was denied (403). S3 answers so for an object that does not exist, unless the reader may list the bucket, "
    "so this may be a plain miss: grant s3:ListBucket beside s3:GetObject, and to push s3:PutObject"
)

T = TypeVar("T")


class Bucket:
    """Every failure is a CacheError. An object that does not exist is no failure."""

    def __init__(self, address: str, timeout: float, *, create: bool = False) -> None:
        require_extra("obstore")
        if re.match(r"\w+://[^/?#@:\[]*:[^/?#@]*[^0-9/?#@][^/?#@]*[/?#].*@", address):
            raise CacheError("the remote's password holds one of / ? #; write them as %2F, %3F and %23")
        self.label = re.sub(r"(?<=://)[^/]*@|\?.*", "", address)
        """The address without credentials."""
        self.read_only = address.lower().startswith(("http://", "https://"))
        self._timeout, self._local = timeout, "://" not in address or address.lower().startswith("file:")
        [self._store] = self._each(lambda _: self._open(address, create), [None])

    def get(self, limits: Mapping[str, int]) -> dict[str, bytes]:
        """The objects at these paths, each of which may have at most so many bytes."""
        exchange = Exchange(self._timeout)
        with self._as_cache_error():
            contents = exchange.map(lambda path: self._download(path, limits[path], exchange), limits)
        return {path: content for path, content in zip(limits, contents, strict=True) if content is not None}

    def put(self, objects: Mapping[str, Bytes]) -> None:
        exchange = Exchange(self._timeout + sum(map(len, objects.values())) / SLOWEST_UPLOAD)
        with self._as_cache_error():
            exchange.map(lambda path: self._store.put(path, bytes(objects[path]), use_multipart=False), objects)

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

    def _download(self, path: str, limit: int, exchange: Exchange) -> bytes | None:
        content = bytearray()
        try:
            for piece in self._pieces(path):
                content += piece
                exchange.received(len(piece))
                if len(content) > limit:
                    raise ValueError(f"{path} is larger than it can be")
        except FileNotFoundError as error:
            if "NoSuchBucket" in str(error):
                raise ValueError("there is no such bucket") from None
            return None
        return bytes(content)

    def _pieces(self, path: str) -> Iterable[bytes]:
        if self.read_only:
            return self._store.pieces(path)
        return self._store.get(path).stream(min_chunk_size=64 << 10 if self._local else 1)

    def _each(self, request: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        with self._as_cache_error():
            return Exchange(self._timeout).map(request, items)

    @contextmanager
    def _as_cache_error(self) -> Iterator[None]:
        try:
            yield
        except Stalled:
            raise CacheError(f"the remote {self.label} is too slow: no progress in {self._timeout:g} s") from None
        except Exception as error:
            raise CacheError(f"the remote {self.label} failed: {self._cause(error)}") from error

    def _cause(self, error: Exception) -> str:
        text = str(error)
        denied = isinstance(error, PermissionError) or "403 Forbidden" in text
        if code := re.search(r"<Code>(?!AccessDenied)(\w+)</Code>", text):  # Such as InvalidAccessKeyId.
            return f"it answered {code[1]}"
        if denied and not self._local:
            return _FORBIDDEN
        return re.sub(r"(?<=://)[^/\s]*@|\?\S*", "", text.partition("\n")[0])[:300]

    def _open(self, address: str, create: bool) -> Any:
        # Plain HTTP is as safe as any: it is the signature that is trusted.
        if self.read_only:
            from gpucache.cache.remote.web import WebFolder

            return WebFolder(address, ABANDON_AFTER)
        from datetime import timedelta

        from obstore.store import LocalStore, from_url

        if "://" not in address:
            return LocalStore(full_path(address), mkdir=create)
        if self._local:
            return LocalStore.from_url(address, mkdir=create)
        options: Any = {
            "client_options": {"allow_http": True, "timeout": timedelta(seconds=ABANDON_AFTER)},
            "retry_config": {"max_retries": 2, "retry_timeout": timedelta(seconds=self._timeout)},
        }
        return from_url(address, **options)
