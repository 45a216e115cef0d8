"""The arguments of LiteRT's constructor that choose its kernels. They are checked as it does, and have no effect."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpucache.errors import OptionError


class OpResolverType(enum.Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


@dataclass(frozen=True)
class Delegate:
    """gpucache takes the place of any delegate, so its library is never loaded."""

    library: str
    options: Mapping[str, Any] | None = None


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> Delegate:
    return Delegate(library, options)


def check_arguments(num_threads: object, op_resolver_type: object) -> None:
    if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
        raise OptionError(f"num_threads must be an int of at least 1, not {num_threads!r}")
    # By name, as a script may still take the enum from LiteRT.
    if getattr(op_resolver_type, "name", None) not in OpResolverType.__members__:
        raise OptionError(f"experimental_op_resolver_type must be an OpResolverType, not {op_resolver_type!r}")
