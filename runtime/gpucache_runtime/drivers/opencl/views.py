"""Memory objects that lie in a buffer. Intel's runtime frees a buffer that only they refer to, so they hold it."""

from typing import Any, TypeVar

import pyopencl as cl

T = TypeVar("T", cl.Buffer, cl.Image)


def holding(view: T, buffer: Any) -> T:
    vars(view)["_parent"] = buffer
    return view


def plain(memory: Any) -> Any:
    """For one of our image buffers, the buffer under it: Rusticl 22 copies only a part of such an image."""
    return (isinstance(memory, cl.Image) and vars(memory).get("_parent")) or memory


def within_whole(buffer: cl.Buffer) -> tuple[cl.Buffer, int]:
    """For one of our sub-buffers, the whole and the offset in that. Any other buffer is its own whole."""
    whole = getattr(buffer, "_parent", None)
    return (buffer, 0) if whole is None else (whole, buffer.offset)


def sub_buffer(buffer: cl.Buffer, offset: int, size: int) -> cl.Buffer:
    """OpenCL has no sub-buffer of a sub-buffer, so that is taken from the whole."""
    whole, start = within_whole(buffer)
    return holding(whole.get_sub_region(start + offset, size), whole)
