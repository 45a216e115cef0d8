"""Gets a model's bytes from a file, from memory or out of a bundle, and says what is wrong with anything else."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, TypeAlias

from gpucache.containers import litertlm
from gpucache.errors import ModelError, OptionError

ModelSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview

IDENTIFIERS = (b"TFL3", b"GPUM")
_INSIDE_BUNDLE = re.compile(r"(.*?\.(?:task|litertlm)):(.*)", re.DOTALL)

_CONVERT = "convert it to .tflite first"
_OTHER_FORMATS = {
    b"version https://git-lfs": "a Git LFS pointer, not the model itself; run `git lfs pull`",
    b"/annex/objects": "a git-annex pointer, not the model itself; run `git annex get`",
    b"<": "a web page, not a model; download the raw file",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x89hdf": f"a Keras HDF5 model; {_CONVERT}",
    b"gguf": f"a GGUF model; {_CONVERT}",
    b"sqlite format 3": "a database, not a model; pass a cache file as the cache",
    b"\x08": f"an ONNX model or another protocol buffer; {_CONVERT}, for example with onnx2tf",
}


class Extent(NamedTuple):
    """Where a model lies in a file."""

    path: str
    start: int
    size: int


def open_model(source: ModelSource) -> memoryview:
    """The bytes of a .tflite or .gpum file. "bundle.task:inner.tflite" picks one of a bundle's models."""
    if isinstance(source, str | os.PathLike):
        path, wanted = bundle_and_member(source)
        label, extent = repr(path), bundled_model(source)
        with opened(path) as file:
            if extent:
                file.seek(extent.start)
                data, wanted = memoryview(file.read(extent.size)), ""
            else:
                data = memoryview(file.read())
    else:
        label, data, wanted = "the model", as_bytes(source), ""
    if data[: len(litertlm.MAGIC)] == litertlm.MAGIC:
        found = litertlm.sections(bytes(data[: litertlm.MAX_HEADER]), len(data), label)
        section = litertlm.model_in(found, label, wanted)
        data = data[section.start :][: section.size]
    elif is_archive(data):
        from gpucache.containers.archives import unbundle

        data = unbundle(data, label, wanted)
    elif wanted:
        raise ModelError(f"{label} is not a bundle, so it holds no {wanted!r}")
    check_identifier(data, label, IDENTIFIERS)
    return data


def bundled_model(source: str | os.PathLike[str]) -> Extent | None:
    """Where the model lies, if the path leads into a .litertlm file."""
    path, wanted = bundle_and_member(source)
    if not os.path.isfile(path):
        return None
    with opened(path) as file:
        if (start := file.read(len(litertlm.MAGIC))) != litertlm.MAGIC:
            return None
        found = litertlm.sections(start + file.read(litertlm.MAX_HEADER), os.path.getsize(path), repr(path))
    section = litertlm.model_in(found, repr(path), wanted)
    return Extent(path, section.start, section.size)


def bundle_and_member(source: str | os.PathLike[str]) -> tuple[str, str]:
    """The file's path, and what follows it after a colon."""
    path = os.fspath(source)
    inside = _INSIDE_BUNDLE.fullmatch(path)
    return (inside[1], inside[2]) if inside and not os.path.exists(path) else (path, "")


def is_archive(start: bytes | memoryview) -> bool:
    """Whether it is a zip archive, and not a model with one after it."""
    return start[4:8] not in IDENTIFIERS and b"PK\x03\x04" in bytes(start[:8])


def as_bytes(source: bytes | bytearray | memoryview) -> memoryview:
    try:
        return memoryview(source).cast("B")
    except TypeError:
        raise OptionError(f"a model is a path or contiguous bytes, not {type(source).__name__}") from None


def check_identifier(data: memoryview, label: str, accepted: tuple[bytes, ...] = IDENTIFIERS[:1]) -> None:
    """Raise an error that says what the file is instead."""
    if data[4:8] in accepted:
        return
    if not data:
        raise ModelError(f"{label} is empty; download or export it again")
    start = bytes(data[:256]).removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    for magic, verdict in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise ModelError(f"{label} is {verdict}")
    raise ModelError(f"{label} is not a .tflite model: it lacks the TFL3 identifier; download or export it again")


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            yield file
    except ModelError:
        raise
    except FileNotFoundError:
        raise ModelError(f"the model file {path!r} does not exist; check the path") from None
    except IsADirectoryError:
        raise ModelError(f"{path!r} is a folder; name a .tflite file") from None
    except (OSError, ValueError) as error:
        raise ModelError(f"the model file {path!r} cannot be read: {getattr(error, 'strerror', error)}") from None
