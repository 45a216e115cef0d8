"""Hypothesis strategies for every descriptor, and a view of one that owes nothing to the codec or to __eq__."""

import dataclasses
import struct
from enum import Enum

import numpy as np
from hypothesis import strategies as st

from gpucache_schema import (
    Arguments,
    BinaryFormat,
    Branch,
    Catalog,
    CompiledModel,
    DataObject,
    DataType,
    DeviceIdentity,
    DeviceInfo,
    DeviceLimits,
    FloatScalar,
    HostStep,
    InputShape,
    IntScalar,
    Language,
    Layout,
    Lifetime,
    Loop,
    Operation,
    Payload,
    Port,
    Program,
    Quantization,
    Recipe,
    Region,
    Signature,
    SourceTensor,
    Storage,
    Tensor,
    TensorDescriptor,
    TensorRef,
)
from gpucache_schema.payload import INLINE_SIZE


def plain(value):
    """Nested lists of types and values. Floats are their bits, and payloads their bytes."""
    if isinstance(value, Payload):
        return value.read()
    if dataclasses.is_dataclass(value):
        return [type(value), *((field.name, plain(getattr(value, field.name))) for field in dataclasses.fields(value))]
    if isinstance(value, tuple):
        return list(map(plain, value))
    if isinstance(value, float):
        return "nan" if value != value else struct.pack("d", value)
    return type(value), value.name if isinstance(value, Enum) else value


def tuples(items, most=3, least=0):
    return st.lists(items, min_size=least, max_size=most).map(tuple)


def signed(bits):
    return st.integers(-(1 << bits - 1), (1 << bits - 1) - 1)


def payloads_of(size):
    return st.integers(0, 3).map(lambda seed: Payload.of(np.random.default_rng(seed).bytes(size)))


texts = st.text(st.characters(), max_size=6)
flags = st.booleans()
counts = st.integers(0, (1 << 63) - 1)
shapes = tuples(st.integers(0, 5), 5)
payloads = st.sampled_from([0, 1, INLINE_SIZE, INLINE_SIZE + 1, 3000]).flatmap(payloads_of)
quantizations = st.builds(Quantization, tuples(st.floats(width=32)), tuples(signed(64)), signed(32), signed(32))


@st.composite
def tensors(draw, storages=tuple(Storage), layouts=tuple(Layout), filled=flags):
    storage, shape = draw(st.sampled_from(storages)), draw(shapes)
    layout = draw(st.sampled_from(layouts)) if storage is Storage.BUFFER else Layout.PHWC4
    if storage is Storage.SINGLE_TEXTURE_2D:
        shape += (draw(st.integers(1, 4)),)
    tensor = TensorDescriptor(draw(st.sampled_from(DataType)), shape, layout, storage, draw(st.none() | quantizations))
    return dataclasses.replace(tensor, data=draw(payloads_of(tensor.nbytes))) if draw(filled) else tensor


dense_tensors = tensors([Storage.BUFFER], [Layout.DENSE])
ints = st.builds(IntScalar, texts, signed(32)) | st.builds(IntScalar, texts, signed(64), st.just(True))
floats = st.builds(FloatScalar, texts, st.floats(width=32)) | st.builds(
    FloatScalar, texts, st.floats(width=16), st.just(True)
)
objects = st.builds(DataObject, texts, tensors([Storage.BUFFER], filled=st.just(True)))
programs = st.builds(Program, texts, texts) | st.builds(
    Program, texts, texts, st.sampled_from(list(BinaryFormat)[1:]), payloads, st.sampled_from(Language), flags
)
catalogs = st.builds(
    Catalog, tuples(st.builds(SourceTensor, texts, signed(32), signed(32), tensors(), tuples(signed(64))))
)
identities = st.builds(DeviceIdentity, *[texts] * 7, signed(32), texts, texts)
limits = st.builds(
    DeviceLimits,
    flags,
    signed(32),
    signed(32),
    st.integers(64, 1 << 40),
    counts,
    counts,
    counts,
    st.just(128),
    counts,
    tuples(counts, 2, 2),
    tuples(counts, 3, 3),
    counts,
)
recipes = st.builds(
    Recipe,
    texts,
    tuples(st.builds(InputShape, texts, shapes)),
    texts,
    texts,
    texts,
    flags,
    texts,
    tuples(counts),
    texts,
    texts,
    texts,
)


def arguments(indices):
    refs = st.builds(TensorRef, texts, indices, flags)
    return st.builds(Arguments, tuples(refs), tuples(objects, 2), tuples(ints, 2), tuples(floats, 2))


@st.composite
def operations(draw, indices, program):
    group = draw(tuples(st.integers(1, 4), 3, 3))
    grid = tuple(size * draw(st.integers(1, 99)) for size in group)
    kernel = draw(st.sampled_from(["k", "_Conv_2"]))
    rest = program, texts, tuples(texts), st.integers(0, (1 << 64) - 1), counts, st.integers(0, 1 << 20)
    return Operation(kernel, draw(arguments(indices)), grid, group, *map(draw, rest))


@st.composite
def models(draw):
    """Tensor 0 is a condition, tensor 1 serves the ports, and the others are of any kind."""
    descriptors = [TensorDescriptor(DataType.BOOL, ()), draw(dense_tensors), *draw(tuples(tensors(), 2))]
    regions = [
        Region(Lifetime.SCRATCH, 1, 0, 128 * draw(st.integers(0, 3))),
        Region(Lifetime.PORT, descriptors[1].nbytes),
    ]
    regions += [
        Region(draw(st.sampled_from(Lifetime)), tensor.nbytes + draw(st.integers(0, 9))) for tensor in descriptors[2:]
    ]
    placed = tuple(Tensor(tensor, n, draw(texts), draw(flags)) for n, tensor in enumerate(descriptors))
    built = draw(tuples(programs, 2, 1))
    launches = operations(st.integers(0, len(placed) - 1), st.integers(0, len(built) - 1))
    leaves = launches | st.builds(HostStep, texts, arguments(st.integers(0, 1)), tuples(texts))

    def control(inner):
        lists = tuples(inner, 2)
        return st.builds(Branch, st.just(0), lists, lists) | st.builds(Loop, lists, st.just(0), lists)

    steps = tuples(st.recursive(leaves, control, max_leaves=3), 2)
    port = texts, signed(32), st.just(descriptors[1]), st.just(1)
    ports = tuples(st.builds(Port, *port, tensor_name=texts) | st.builds(Port, *port, st.just(1), launches, texts), 1)
    signatures = tuples(st.builds(Signature, texts, signed(32), ports, ports, steps), 2, 1)
    device, extras = DeviceInfo(draw(identities), draw(limits)), st.none() | payloads
    arenas = (draw(st.integers(512, 1 << 40)),)
    rest = map(draw, (signatures, steps, extras, extras, st.integers(0, 512), st.integers(0, 512)))
    return CompiledModel(device, draw(recipes), built, placed, tuple(regions), arenas, *rest)


DESCRIPTORS = {
    TensorDescriptor: tensors(),
    Arguments: arguments(signed(32)),
    Operation: operations(signed(32), signed(32)),
    Program: programs,
    Catalog: catalogs,
    CompiledModel: models(),
}
