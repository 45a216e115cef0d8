"""Descriptors to bytes and back. fbs/file.fbs describes the format."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar, overload

import numpy as np
from blake3 import blake3

from gpucache_schema import bindings
from gpucache_schema.checks import check, check_payload
from gpucache_schema.errors import DecodeError, Error, NewerFormatError
from gpucache_schema.model import Catalog, CompiledModel
from gpucache_schema.operation import Arguments, Operation, Program
from gpucache_schema.payload import DIGEST_SIZE, Bytes, ChunkSource, Payload
from gpucache_schema.reader import Reader, malformed_as_error, vector
from gpucache_schema.shaders import Shaders
from gpucache_schema.tensor import TensorDescriptor
from gpucache_schema.writer import Writer

FORMAT_VERSION = 2
IDENTIFIER = b"GPUM"
CHUNK_ALIGNMENT = 64

Descriptor: TypeAlias = TensorDescriptor | Arguments | Operation | Program | Catalog | CompiledModel | Shaders
D = TypeVar("D", bound=Descriptor)


class Parts(NamedTuple):
    """An encoded descriptor whose chunks are apart from its FlatBuffer, as the cache keeps them."""

    head: bytes
    """The FlatBuffer. It holds every chunk's digest, so a signature over it covers them too."""
    chunks: dict[bytes, int]
    """The size of each distinct chunk, by digest, in the order of a file."""
    source: ChunkSource

    def chunk(self, name: bytes) -> Bytes:
        """One chunk, checked against its digest."""
        return Payload(0, source=self.source).chunk(name, self.chunks[name])

    def verify(self) -> None:
        """Raises DecodeError unless every chunk is there and matches its digest."""
        for name in self.chunks:
            self.chunk(name)

    def offsets(self) -> dict[bytes, int]:
        """Where each chunk lies in the file that holds all this."""
        offsets, position = {}, len(self.head)
        for name, size in self.chunks.items():
            offsets[name] = position + -position % CHUNK_ALIGNMENT
            position = offsets[name] + size
        return offsets

    def pieces(self) -> Iterator[Bytes]:
        """The bytes of the file that holds all this, a piece at a time."""
        yield self.head
        position = len(self.head)
        for name, start in self.offsets().items():
            yield bytes(start - position)
            yield self.chunk(name)
            position = start + self.chunks[name]


def encode(descriptor: Descriptor) -> bytes:
    """The descriptor with all its data, as the bytes of a .gpum file. Equal descriptors give equal bytes."""
    return b"".join(encode_parts(descriptor).pieces())


@overload
def decode(data: Bytes) -> Descriptor: ...
@overload
def decode(data: Bytes, expected: type[D]) -> D: ...
def decode(data: Bytes, expected: Any = Descriptor) -> Any:
    """The inverse of `encode`. Raises DecodeError unless every digest, index, size and offset is sound."""
    parts = split(data)
    parts.verify()
    return decode_parts(parts, expected)


def encode_parts(descriptor: Descriptor) -> Parts:
    """Encode without copying or reading the large payloads."""
    if not isinstance(descriptor, Descriptor):
        raise Error(f"a {type(descriptor).__name__} cannot be encoded on its own")
    writer = Writer()
    builder = writer.builder
    slots = writer.union(bindings.AnyDescriptor, descriptor)
    sizes = {name: size for payload in writer.payloads for name, size in payload.chunk_sizes()}
    owners = {name: payload for payload in writer.payloads for name, _ in payload.chunk_sizes()}
    slots["Chunks"] = builder.CreateByteVector(b"".join(sizes))
    slots["ChunkSizes"] = builder.CreateNumpyVector(np.array(list(sizes.values()), np.int64))
    slots["Digest"] = builder.CreateByteVector(bytes(DIGEST_SIZE))
    builder.Finish(writer.finish("File", slots | {"Version": writer.format, "Size": 1}), IDENTIFIER)
    head = bytearray(builder.Output())
    seal(head)
    return Parts(bytes(head), sizes, lambda name: owners[name].chunk(name, sizes[name]))


def seal(head: bytearray) -> None:
    """Write a finished FlatBuffer's size and digest into it."""
    size_at, digest_at = _seal_positions(bindings.File.GetRootAs(head))
    head[size_at : size_at + 8] = len(head).to_bytes(8, "little")
    head[digest_at : digest_at + DIGEST_SIZE] = _digest(memoryview(head), digest_at)


def decode_parts(parts: Parts, expected: type[D]) -> D:
    """Decode and check the FlatBuffer. Chunks stay in `parts.source`, and each is checked whenever it is read."""
    with malformed_as_error():
        _check_head(parts.head)
        reader = Reader(parts.head, parts.source)
        descriptor = reader.union(bindings.AnyDescriptor, Descriptor, "File", int.from_bytes(parts.head[:4], "little"))
    if not isinstance(descriptor, expected):
        raise DecodeError(f"it holds a {type(descriptor).__name__}, not a {expected.__name__}")
    for payload in reader.payloads:
        check_payload(payload, parts.chunks)
    check(descriptor)
    return descriptor


def join(head: bytes, source: ChunkSource) -> Parts:
    """The parts of a FlatBuffer whose chunks `source` holds. Checks its identifier, version and digest."""
    with malformed_as_error():
        _check_head(head)
        root = bindings.File.GetRootAs(head)
        digests, sizes = vector(root, "Chunks").tobytes(), vector(root, "ChunkSizes").tolist()
        names = [digests[start : start + DIGEST_SIZE] for start in range(0, len(digests), DIGEST_SIZE)]
        if any(size <= 0 for size in sizes):
            raise DecodeError("a chunk has no size")
        return Parts(head, dict(zip(names, sizes, strict=True)), source)


def split(data: Bytes) -> Parts:
    """The parts of a whole file. The chunks are views of `data`, not yet checked."""
    view = memoryview(data)
    chunks: dict[bytes, Bytes] = {}
    with malformed_as_error():
        position = _head_size(view)
    parts = join(bytes(view[:position]), chunks.__getitem__)
    for name, start in parts.offsets().items():
        if any(view[position:start]):
            raise DecodeError("it is damaged: the gap before a chunk is not blank")
        position = start + parts.chunks[name]
        chunks[name] = view[start:position]
    if position != len(view):
        fault = "it is truncated" if position > len(view) else "other bytes follow it"
        raise DecodeError(f"{fault}: it has {len(view)} bytes and should have {position}")
    return parts


def _head_size(data: Bytes) -> int:
    if bytes(data[4:8]) != IDENTIFIER:
        raise DecodeError("it is not a gpucache file: the identifier GPUM is missing")
    size = int(bindings.File.GetRootAs(data).Size())
    if size > len(data):
        raise DecodeError(f"it is truncated: it has {len(data)} bytes and should have at least {size}")
    return size


def _check_head(head: bytes) -> None:
    root = bindings.File.GetRootAs(head)
    sealed = _head_size(head) == len(head)
    if not sealed or vector(root, "Digest").tobytes() != _digest(memoryview(head), _seal_positions(root)[1]):
        raise DecodeError("it is damaged: it does not match its digest")
    # The digest is checked first, so that a flipped bit is not taken for a later release.
    if root.Version() > FORMAT_VERSION:
        raise NewerFormatError(f"it has format {root.Version()}, and this gpucache reads {FORMAT_VERSION}; upgrade it")


def _seal_positions(root: Any) -> tuple[int, int]:
    """Where the File table's second and third fields lie. The bindings cannot write in place."""
    table = root._tab
    return table.Pos + table.Offset(6), table.Vector(table.Offset(8))


def _digest(head: memoryview, digest_at: int) -> bytes:
    return blake3(head[:digest_at]).update(bytes(DIGEST_SIZE)).update(head[digest_at + DIGEST_SIZE :]).digest()
