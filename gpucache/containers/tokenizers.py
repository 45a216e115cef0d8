"""The tokenizer that a language model's bundle holds."""

import io
import os
import zlib
from typing import BinaryIO, Literal, NamedTuple

from gpucache.containers import archives, litertlm
from gpucache.containers.reading import ModelSource, as_bytes, bundle_and_member, is_archive, opened
from gpucache.errors import ModelError

MAX_TOKENIZER = 256 << 20


class BundledTokenizer(NamedTuple):
    kind: Literal["huggingface", "sentencepiece"]
    data: bytes
    """A tokenizer.json, or a SentencePiece model."""


def read_tokenizer(source: ModelSource) -> BundledTokenizer:
    """The first tokenizer in a .litertlm or .task bundle, which is a path or bytes. Nothing else of it is read."""
    if not isinstance(source, str | os.PathLike):
        return _read(archives.Window(as_bytes(source)), "the model")
    path, _ = bundle_and_member(source)
    with opened(path) as file:
        return _read(file, repr(path))


def _read(file: BinaryIO | archives.Window, label: str) -> BundledTokenizer:
    head, size = file.read(litertlm.MAX_HEADER), file.seek(0, io.SEEK_END)
    sections = litertlm.sections(head, size, label) if head.startswith(litertlm.MAGIC) else []
    for kind, start, length, _ in sections:
        if kind in (litertlm.SENTENCEPIECE, litertlm.HUGGING_FACE) and length <= MAX_TOKENIZER:
            file.seek(start)
            if kind == litertlm.SENTENCEPIECE:
                return BundledTokenizer("sentencepiece", file.read(length))
            return BundledTokenizer("huggingface", _inflated(file.read(length), label))
    if is_archive(head) and (data := archives.read_member(file, "TOKENIZER_MODEL", label)) is not None:
        return BundledTokenizer("sentencepiece", data)
    raise ModelError(f"{label} holds no tokenizer; a .litertlm bundle does, and so does a language model's .task file")


def _inflated(section: bytes, label: str) -> bytes:
    """Its first eight bytes give the size."""
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(section[8:], MAX_TOKENIZER)
    except zlib.error as error:
        raise ModelError(f"the tokenizer in {label} is damaged ({error}); download it again") from None
    if not stream.eof:
        raise ModelError(f"the tokenizer in {label} is truncated, or larger than {MAX_TOKENIZER >> 20} MiB")
    return data
