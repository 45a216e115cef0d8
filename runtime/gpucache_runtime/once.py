"""For what a process must have only one of, although several threads ask for it."""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def once(function: Callable[P, R]) -> Callable[P, R]:
    """As `functools.cache`, but a second caller waits for the first."""
    cached: Callable[..., R] = functools.cache(function)
    lock = threading.Lock()

    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        with lock:
            return cached(*arguments, **options)

    return call
