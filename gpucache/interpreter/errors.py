"""Where LiteRT raises a RuntimeError, these are one too. Its ValueErrors are our InputError and OptionError."""

from gpucache.errors import ModelError, UnsupportedError
from gpucache_schema import Error


class StateError(Error, RuntimeError):
    """The interpreter cannot do this now, or not to this tensor."""


class PrepareError(ModelError, RuntimeError):
    """The model's shapes do not fit together."""


class UnresolvedError(UnsupportedError, RuntimeError):
    """The model holds ops that cannot run."""
