"""The text by which a user names a device."""

import os

ANY_GPU = ("auto", "gpu")
"""These leave the choice of the driver to us."""


def wanted_device(spec: str | int | None) -> str:
    return str(os.environ.get("GPUCACHE_DEVICE", "") if spec is None else spec).strip().lower() or "auto"
