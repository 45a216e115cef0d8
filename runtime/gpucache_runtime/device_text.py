"""The text by which a user names a device."""

import os

ANY_GPU = ("auto", "gpu")
"""These leave the choice of the driver to us."""


def wanted_device(spec: str | int | None) -> str:
    return str(os.environ.get("GPUCACHE_DEVICE", "") if spec is None else spec).strip().lower() or "auto"


def left_to_us(spec: object) -> str:
    """The text for the device, if that leaves the choice of the driver to us. Otherwise empty."""
    wanted = wanted_device(spec) if spec is None or isinstance(spec, str) else ""
    return wanted if wanted in ANY_GPU else ""
