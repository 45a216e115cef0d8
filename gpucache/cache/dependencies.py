"""What this install can do. The small one has only what a hit needs."""

from gpucache.errors import CacheError
from gpucache.imports import is_installed


def lacking(*modules: str) -> str:
    """Those of these modules that are not installed, for a message."""
    return ", ".join(module for module in modules if not is_installed(module))


def require_extra(module: str) -> None:
    if lacking(module):
        raise CacheError(f"remotes and signatures need {module}; install gpucache's `remote` extra")


def require_writer() -> None:
    if missing := lacking("filelock", "sqlite_utils"):
        raise CacheError(f"writing a cache needs {missing}; install gpucache with its dependencies")
