"""Gets a model's bytes from a file, from memory or out of a .task bundle, and says what is wrong with anything else."""

import os
from pathlib import Path

from gpucache.errors import ModelError, OptionError

IDENTIFIERS = (b"TFL3", b"GPUM")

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


def open_model(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> memoryview:
    """The bytes of a .tflite or .gpum file. "bundle.task:inner.tflite" picks one of a bundle's models."""
    wanted = ""
    if isinstance(source, str | os.PathLike):
        path = os.fspath(source)
        if ".task:" in path and not os.path.exists(path):
            bundle, _, wanted = path.partition(".task:")
            path = f"{bundle}.task"
        label, data = repr(path), _read(path)
    else:
        try:
            label, data = "the model", memoryview(source).cast("B")
        except TypeError:
            raise OptionError(f"a model is a path or contiguous bytes, not {type(source).__name__}") from None
    if data[4:8] not in IDENTIFIERS and b"PK\x03\x04" in bytes(data[:8]):
        from gpucache.containers.archives import unbundle

        data = unbundle(data, label, wanted)
    elif wanted:
        raise ModelError(f"{label} is not a bundle, so it holds no {wanted!r}")
    check_identifier(data, label, IDENTIFIERS)
    return data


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


def _read(path: str) -> memoryview:
    try:
        return memoryview(Path(path).read_bytes())
    except FileNotFoundError:
        raise ModelError(f"the model file {path!r} does not exist; check the path") from None
    except IsADirectoryError:
        raise ModelError(f"{path!r} is a folder; name a .tflite file") from None
    except (OSError, ValueError) as error:
        raise ModelError(f"the model file {path!r} cannot be read: {getattr(error, 'strerror', error)}") from None
