"""The errors of loading and compiling."""

from gpucache_schema import Error


class OptionError(Error, ValueError):
    """An argument has a value that gpucache cannot use."""


class ModelError(Error, ValueError):
    """The file is not a valid .tflite model, or its shapes do not fit together."""


class UnsupportedError(Error):
    """The model is valid, but holds ops or types that gpucache cannot run. The message names them all."""


class PinnedError(UnsupportedError):
    """An op takes only one size on an axis that was given a range."""


class CacheError(Error):
    """A cache file, a remote or a signing key cannot be used."""


class CacheWarning(UserWarning):
    """The cache or the remote failed, and the model was loaded without it."""


class CacheMiss(Error):
    """Nothing usable is cached, and the model may not or cannot be compiled."""

    def __init__(self, reason: str, obstacle: str = "compiling is off") -> None:
        super().__init__(reason, obstacle)
        self.reason = reason

    def __str__(self) -> str:
        cause, _, own_fix = self.args[1].partition("; ")
        return f"the model is not cached ({self.reason}), and {cause}; {own_fix or 'run `gpucache precompile` first'}"
