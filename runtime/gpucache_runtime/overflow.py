"""Says so when half precision has overflowed."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

HALF_PRECISIONS = ("mixed", "fp16")
_LARGEST = float(np.finfo(np.float32).max)


class OverflowWatch:
    """Looks at the outputs of one model as they reach the host, until it has warned."""

    def __init__(self, precision: str) -> None:
        self._precision = precision
        self._watching = precision in HALF_PRECISIONS

    def check(self, name: str, output: NDArray[Any], inputs: Iterable[NDArray[Any]] = ()) -> None:
        """Inputs that are not finite themselves are explanation enough."""
        if self._watching and _overflowed(output) and all(np.isfinite(array).all() for array in inputs):
            self._watching = False
            message = (
                f"the output {name!r} holds infinities, NaN or the largest float32. With precision="
                f"{self._precision!r}, values beyond 65504 overflow; load the model with precision='fp32'"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def _overflowed(array: NDArray[Any]) -> bool:
    """A few ops give the largest float32 in place of an infinity, as they do in LiteRT."""
    if array.dtype.kind != "f" or not array.size:
        return array.dtype.kind == "c" and not np.isfinite(array).all()
    if array.dtype == np.float32 and np.isfinite(np.vdot(array, array)):  # One quick pass settles the usual case.
        return False
    return not -_LARGEST < float(array.min()) <= float(array.max()) < _LARGEST
