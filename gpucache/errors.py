"""The errors of loading and compiling."""

from gpucache_schema import Error


class OptionError(Error, ValueError):
    """An argument has a value that gpucache cannot use."""


class ModelError(Error, ValueError):
    """The file is not a valid .tflite model, or its shapes do not fit together."""


class UnsupportedError(Error):
    """The model is valid, but holds ops or types that gpucache cannot run. The message names them all."""


class CacheMiss(Error):
    """Nothing usable is cached, and compiling was not allowed."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"the model is not cached ({self.reason}), and compiling is off; run `gpucache precompile` first"
