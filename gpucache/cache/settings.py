"""Where a cache is and how it behaves: from arguments, else from the environment."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from gpucache.errors import OptionError

StrPath: TypeAlias = str | os.PathLike[str]

DEFAULT_MAX_SIZE = "10GB"
DEFAULT_REMOTE_TIMEOUT = 5.0
MAX_NAME = 1000


class Settings:
    """`gpucache.Cache` documents the arguments."""

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        max_size: int | str | None = None,
        layers: Iterable[StrPath] | None = None,
        remote: StrPath | None = None,
        remote_timeout: float | None = None,
        trusted_keys: Iterable[StrPath] | None = None,
        allow_unsigned: bool | None = None,
    ) -> None:
        self.path = full_path(path or os.environ.get("GPUCACHE_PATH") or _default_path())
        self.max_size = parse_size(_or_variable(max_size, "MAX_SIZE", DEFAULT_MAX_SIZE))
        self.layers = tuple(map(full_path, _several(layers, "LAYERS")))
        self.remote = str(_or_variable(remote, "REMOTE", ""))
        self.remote_timeout = _seconds(_or_variable(remote_timeout, "REMOTE_TIMEOUT", DEFAULT_REMOTE_TIMEOUT))
        self.trusted_keys = tuple(map(str, _several(trusted_keys, "TRUSTED_KEYS")))
        self.allow_unsigned = str(_or_variable(allow_unsigned, "ALLOW_UNSIGNED", "")).lower() in ("1", "true", "yes")


def full_path(path: StrPath) -> Path:
    """With links resolved, so that every process takes the same locks for one file."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise OptionError(f"{path!r} is not a path")
    return Path(os.path.realpath(os.path.expanduser(path)))


def label_of(path: StrPath) -> str:
    """A file's name as text that SQLite can hold."""
    return os.fsencode(os.path.basename(path)).decode(errors="replace")


def check_name(name: object, what: str = "name") -> None:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME and name.isprintable()):
        raise OptionError(f"a {what} is 1 to {MAX_NAME} printable characters, not {name!r:.80}")


def parse_size(size: object) -> int:
    """Bytes, from a number or a text such as "500MB" or "1.5 GiB"."""
    if match := re.fullmatch(r"\s*([0-9]{1,20}(?:\.[0-9]+)?)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower()):
        number, unit, binary = match.groups()
        return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(unit or " "))
    raise OptionError(f"the cache's size limit (GPUCACHE_MAX_SIZE) must be like 500MB or 2GiB, not {size!r}")


def _seconds(value: object) -> float:
    if re.fullmatch(r"[0-9]{0,6}\.?[0-9]{1,20}", text := str(value).strip()) and 0 < float(text) < 1e6:
        return float(text)
    raise OptionError(f"the remote's timeout (GPUCACHE_REMOTE_TIMEOUT) must be a number of seconds, not {value!r}")


def _or_variable(value: object, name: str, default: object) -> object:
    return os.environ.get(f"GPUCACHE_{name}", "").strip() or default if value is None else value


def _several(values: Iterable[StrPath] | None, name: str) -> list[StrPath]:
    if values is None:
        return [value for value in os.environ.get(f"GPUCACHE_{name}", "").split(os.pathsep) if value]
    return [values] if isinstance(values, str | os.PathLike) else list(values)


def _default_path() -> str:
    import platformdirs

    return os.path.join(platformdirs.user_cache_dir("gpucache", appauthor=False), "cache.db")
