"""Opening a cache file safely, and transactions with a deadline."""

import os
import re
import sqlite3
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from gpucache.errors import CacheError

APPLICATION_ID = int.from_bytes(b"GPUC")
VERSION = 1
"""Of the tables: the number of migrations in `tables`."""
PAGE_SIZE = 16 << 10
LOCK_TIMEOUT = 10.0
FILE_MODE = 0o644


class CorruptCache(CacheError):
    """The file is ours, and SQLite cannot make sense of it."""


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


@contextmanager
def as_cache_error(path: Path) -> Iterator[None]:
    """Sorts what SQLite and the system raise into corruption and everything else."""
    try:
        yield
    except OSError as error:
        raise CacheError(f"cannot use the cache {path}: {error.strerror or error}") from error
    except (sqlite3.Error, UnicodeDecodeError) as error:
        # Our statements are fixed, so a missing table, a broken constraint or bad text is damage too.
        damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
        if _code(error) in damage:
            raise CorruptCache(f"the cache {path} is corrupt ({error})") from error
        raise CacheError(f"cannot use the cache {path}: {error}") from error


def holds_cache(path: Path) -> bool:
    """False if there is nothing at `path` yet. Raises CacheError, having changed nothing, if it is not ours to use."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    if not stat.S_ISREG(status.st_mode):
        raise CacheError(f"the cache path {path} is not a regular file; name a file, such as {path / 'cache.db'}")
    if not status.st_size:
        return False
    application, version = _header(path)
    if application != APPLICATION_ID:
        raise CacheError(f"{path} is not a gpucache cache, so it is left alone; choose another path")
    if version > VERSION:
        raise CacheError(f"{path} was written by a newer gpucache, so it is left alone; upgrade or choose another path")
    return True


def _header(path: Path) -> tuple[int, int]:
    """Read through SQLite, since closing a descriptor of our own would drop the locks of the process's other threads.

    An immutable connection takes no lock, replays no journal and leaves no file behind.
    """
    with closing(connect(path, "immutable=1")) as connection:
        try:
            connection.execute("PRAGMA writable_schema = ON")  # Tolerates a file that is growing as we look.
            application, version = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in _HEADER)
            return application, version
        except sqlite3.DatabaseError as error:
            with path.open("rb") as file:
                marked = file.read(72)[68:] == APPLICATION_ID.to_bytes(4)
            if marked or beside(path, "-usage").exists():
                raise CorruptCache(f"the cache {path} is corrupt ({error})") from error
            return 0, 0


_HEADER = ("application_id", "user_version")


def connect(path: Path, access: str) -> sqlite3.Connection:
    """A connection that neither starts transactions nor waits by itself. It never creates the file."""
    # SQLite takes no host in a URI, so the server of a UNC path has to be a part of the path.
    uri = f"{re.sub('^file://(?!/)', 'file:////', path.as_uri())}?{access}"
    return sqlite3.connect(uri, uri=True, timeout=0, isolation_level=None, check_same_thread=False)


def create_file(path: Path) -> None:
    """An empty file that only its owner may write, whatever the umask. Raises FileExistsError."""
    os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, FILE_MODE))


@contextmanager
def transaction(connection: sqlite3.Connection, *, write: bool = False, timeout: float | None = None) -> Iterator[None]:
    """Takes its lock at the start, so that no statement inside finds the file busy."""
    deadline = time.monotonic() + (LOCK_TIMEOUT if timeout is None else timeout)
    # A script gives up the GIL less often than single statements do, which counts where threads read side by side.
    begin = "BEGIN IMMEDIATE" if write else "BEGIN; PRAGMA schema_version"
    try:
        _patiently(lambda: connection.executescript(begin), deadline)
        yield
        if write:
            _patiently(connection.commit, deadline)
    finally:
        connection.rollback()


def _patiently(step: Callable[[], object], deadline: float) -> None:
    """SQLite's own waiting backs off to 100 ms, and so misses the short gaps between a large write's commits."""
    while True:
        try:
            step()
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
            time.sleep(0.002)


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
