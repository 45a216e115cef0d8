"""The zip archives around and behind models: .task bundles, and the files that metadata appends."""

import io
import re
import zlib
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from gpucache.errors import ModelError

MAX_BUNDLE_DEPTH = 4
MAX_INFLATION = 16
"""A member may be this many times as large as its archive, or 16 MiB."""
_MODEL = re.compile(r"TF_LITE.*|.*\.(?i:tflite|task)", re.DOTALL)
_DAMAGE = (BadZipFile, ValueError, OSError, EOFError, RuntimeError, OverflowError, zlib.error)


def unbundle(data: memoryview, label: str, wanted: str) -> memoryview:
    """The model named `wanted` in a bundle, or its only one. Colons lead into bundles inside it."""
    path = wanted.split(":")
    for depth in range(MAX_BUNDLE_DEPTH):
        try:
            with ZipFile(Window(data)) as archive:
                names = [name for name in archive.namelist() if _MODEL.fullmatch(name)]
                chosen = [name for name in names if depth >= len(path) or path[depth] in ("", name)]
                member = _extract(archive, chosen[0], len(data)) if len(chosen) == 1 else None
        except _DAMAGE as error:
            raise _damaged(label, error) from None
        if not names:
            raise ModelError(f"{label} is a zip archive without a .tflite model; convert the model to .tflite first")
        if member is None:
            raise ModelError(f"{label} holds the models {names}; choose one, as in {'bundle.task:' + names[0]!r}")
        data = memoryview(member)
        if not chosen[0].lower().endswith(".task"):
            return data
    raise ModelError(f"{label} has bundles nested more than {MAX_BUNDLE_DEPTH} deep")


def read_labels(data: memoryview) -> bytes | None:
    """The class labels that follow a model with metadata. A damaged archive holds none, as the model still runs."""
    try:
        with ZipFile(Window(data)) as archive:
            names = [name for name in archive.namelist() if "label" in name.lower()]
            names += [name for name in archive.namelist() if name.endswith(".txt") and "vocab" not in name.lower()]
            return _extract(archive, names[0], len(data)) if names else None
    except _DAMAGE:
        return None


def read_member(file: "BinaryIO | Window", name: str, label: str) -> bytes | None:
    try:
        with ZipFile(file) as archive:
            return _extract(archive, name, file.seek(0, io.SEEK_END)) if name in archive.namelist() else None
    except _DAMAGE as error:
        raise _damaged(label, error) from None


def _damaged(label: str, error: Exception) -> ModelError:
    return ModelError(f"{label} is a damaged zip archive ({error}); download it again")


def _extract(archive: ZipFile, name: str, archive_size: int) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError(f"{name!r} is neither stored nor deflated")
    if entry.file_size > max(MAX_INFLATION * archive_size, 16 << 20):
        raise ValueError(f"{name!r} would be more than {MAX_INFLATION} times as large as the archive")
    with archive.open(entry) as member:
        return member.read(entry.file_size)


class Window(io.RawIOBase):
    """A file over bytes in memory. BytesIO would copy them all."""

    def __init__(self, data: memoryview) -> None:
        self.data, self.position = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(offset + (0, self.position, len(self.data))[whence], 0)
        return self.position

    def read(self, size: int = -1) -> bytes:
        piece = self.data[self.position :][: size if size >= 0 else None]
        self.position += len(piece)
        return piece.tobytes()
