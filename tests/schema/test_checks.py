"""Descriptors that are encoded soundly, but must never reach a driver."""

from dataclasses import replace

import pytest

from gpucache_schema import (
    BinaryFormat,
    Branch,
    DecodeError,
    Layout,
    Lifetime,
    Payload,
    Size,
    SizeKind,
    Storage,
    decode,
    encode,
)
from gpucache_schema.codec import decode_parts, encode_parts
from gpucache_schema.reader import MAX_DEPTH
from support.handmade import DENSE, TEXTURE

LAUNCH = "signatures.0.steps.0"
PORT = "signatures.0.inputs.0"
OBJECT = f"{LAUNCH}.arguments.objects.0.descriptor"


def changed(value, path, new):
    """A copy with `new` at a path of field names and indices."""
    if not path:
        return new
    first, _, rest = path.partition(".")
    if first.isdigit():
        return (*value[: int(first)], changed(value[int(first)], rest, new), *value[int(first) + 1 :])
    return replace(value, **{first: changed(getattr(value, first), rest, new)})


@pytest.mark.parametrize(
    ("path", "new", "message"),
    [
        ("device.limits.alignment", 0, "alignment is invalid"),
        ("arenas", (0,), "arena's size is invalid"),
        ("arenas", (100,), "leaves its arena"),
        ("signatures", (), "no signature"),
        ("programs.0.format", BinaryFormat.PLAIN, "binary is missing"),
        ("labels", Payload(5, b"abc"), "size does not match"),
        ("regions.3.size", 1 << 50, "region is absurdly large"),
        ("regions.3.size", 4, "leaves its region"),
        ("regions.0.lifetime", Lifetime.STATE, "lasting memory lies in an arena"),
        ("regions.0.arena", 1, "no arena 1"),
        ("regions.0.arena", -2, "no arena -2"),
        ("regions.0.offset", 4, "not aligned"),
        ("regions.5.lifetime", Lifetime.SCRATCH, "no memory of its own"),
        ("tensors.0.region", -1, "no region -1"),
        ("tensors.0.descriptor.shape", (-1,), "shape is invalid"),
        ("tensors.0.descriptor.shape", (1,) * 33, "shape is invalid"),
        ("tensors.0.descriptor.shape", (0, 1 << 30, 1 << 30), "tensor is absurdly large"),
        ("tensors.0.descriptor.storage", Storage.TEXTURE_2D, "not in the PHWC4 layout"),
        ("tensors.0.descriptor", replace(TEXTURE, shape=(5,), storage=Storage.SINGLE_TEXTURE_2D), "four channels"),
        ("tensors.0.descriptor", TEXTURE, "image lies in an arena"),
        ("tensors.0.descriptor.layout", Layout.PHWC4, "host uses is not dense"),
        ("tensors.2.descriptor.shape", (0,), "not one bool"),
        ("tensors.3.descriptor.data", Payload.of(b"short"), "data has the wrong size"),
        (f"{PORT}.tensor", 99, "no tensor 99"),
        (f"{PORT}.descriptor.layout", Layout.PHWC4, "port is not dense"),
        (f"{PORT}.descriptor.shape", (7,), "differ in size"),
        (f"{PORT}.stored", 0, "lacks its converter"),
        (f"{LAUNCH}.kernel", "a b", "name is invalid"),
        (f"{LAUNCH}.program", 1, "no program 1"),
        (f"{LAUNCH}.grid", (256, 1), "launch size is invalid"),
        (f"{LAUNCH}.work_group", (0, 1, 1), "launch size is invalid"),
        (f"{LAUNCH}.grid", (1 << 40, 1, 1), "grid is absurdly large"),
        (f"{LAUNCH}.grid", (255, 1, 1), "partial work groups"),
        ("device.limits.work_group_size", 4, "work group is too large"),
        (f"{LAUNCH}.arguments.refs.0.tensor", -1, "no tensor -1"),
        (OBJECT, DENSE, "object has no data"),
        (OBJECT, replace(TEXTURE, data=Payload.of(bytes(TEXTURE.nbytes))), "object is not a buffer"),
        ("signatures.2.steps.1.then_steps.0.program", 7, "no program 7"),
        ("signatures.3.steps.1.condition", 0, "not one bool"),
        ("setup.0.arguments.refs.0.tensor", 99, "no tensor 99"),
    ],
)
def test_an_inconsistent_model_is_refused(sample, path, new, message):
    with pytest.raises(DecodeError, match=message):
        decode(encode(changed(sample, path, new)))


@pytest.mark.parametrize(
    ("path", "new", "message"),
    [
        ("tensors.2.region", 0, "different storages share a region"),
        (f"{PORT}.stored", 9, "no tensor 9"),
        (f"{PORT}.converter.program", 3, "no program 3"),
    ],
)
def test_inconsistent_images_are_refused(sample_with_images, path, new, message):
    with pytest.raises(DecodeError, match=message):
        decode(encode(changed(sample_with_images, path, new)))


@pytest.mark.parametrize(
    ("path", "new", "message"),
    [
        ("sizes.0.second", 1 << 31, "bounds are invalid"),
        ("sizes.0.second", 9, "input's sizes differ"),
        ("sizes.2.first", 2, "no earlier size 2"),
        ("sizes", (Size(SizeKind.CONSTANT, 3), *(Size(SizeKind.PRODUCT, n, n) for n in range(99))), "absurdly large"),
        ("tensors.0.sizes", (0, 0), "sizes do not fit"),
        ("tensors.0.sizes", (9,), "no size 9"),
        ("signatures.0.steps.0.size", 9, "no size 9"),
        ("signatures.0.steps.1.size", 0, "size of another kind"),
        ("signatures.0.steps.1.tensor", 0, "not one integer"),
        ("signatures.0.steps.2.size", -1, "no size -1"),
        ("signatures.0.steps.2.steps.0.groups", 9, "no size 9"),
        ("signatures.0.steps.2.steps.0.groups", -1, "none for its work groups"),
        ("recipe.shapes.0.ranges.0.axis", 1, "range has no axis"),
    ],
)
def test_inconsistent_sizes_are_refused(sample_with_sizes, path, new, message):
    assert decode(encode(sample_with_sizes)) == sample_with_sizes
    with pytest.raises(DecodeError, match=message):
        decode(encode(changed(sample_with_sizes, path, new)))


def test_a_chunk_that_is_not_listed_is_refused(sample):
    with pytest.raises(DecodeError, match="not listed"):
        decode_parts(encode_parts(sample)._replace(chunks={}), type(sample))


def test_nesting_has_a_limit(sample):
    def nested(depth):
        return () if not depth else (Branch(2, nested(depth - 1), ()),)

    assert decode(encode(replace(sample, setup=nested(64)))).setup == nested(64)
    with pytest.raises(DecodeError, match="nested more than"):
        decode(encode(replace(sample, setup=nested(MAX_DEPTH))))
