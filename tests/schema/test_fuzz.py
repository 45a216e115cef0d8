import random
import tracemalloc
from dataclasses import replace

import pytest

from gpucache_schema import DecodeError, NewerFormatError, codec, decode, encode
from gpucache_schema.checks import check
from gpucache_schema.codec import encode_parts, seal
from gpucache_schema.reader import malformed_as_error

WILD_WORDS = [0, 1, 4, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0xFFFFFFFC]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data) // 4) * 4
        if rng.random() < 0.5:
            data[at + rng.randrange(4)] ^= 1 << rng.randrange(8)
        else:
            data[at : at + 4] = rng.choice([*WILD_WORDS, rng.randrange(len(data))]).to_bytes(4, "little")
    return data


def test_every_change_of_a_byte_or_of_the_length_is_noticed(sample):
    data, rng = encode(sample), random.Random(0)
    for position in range(len(data)):
        flipped = bytearray(data)
        flipped[position] ^= 1 << rng.randrange(8)
        for damaged in (flipped, data[:position]):
            with pytest.raises(DecodeError) as caught:
                decode(damaged)
            assert not isinstance(caught.value, NewerFormatError)
    with pytest.raises(DecodeError, match="other bytes follow"):
        decode(data + b"\0")


@pytest.mark.parametrize("model", ["sample", "sample_with_images"])
def test_resealed_damage_is_refused_or_gives_a_sound_model(model, request):
    """A digest stops accidents. Whoever can write the file can also write its digest."""
    model, rng = request.getfixturevalue(model), random.Random(1)
    head = encode_parts(model).head
    tail, outcomes = encode(model)[len(head) :], set()
    for _ in range(400):
        damaged = mutated(head, rng)
        try:
            with malformed_as_error():
                seal(damaged)
            decoded = decode(bytes(damaged) + tail)
        except DecodeError:
            outcomes.add("refused")
        else:
            outcomes.add("decoded")
            check(decode(encode(decoded)))
    assert outcomes == {"refused", "decoded"}


def test_shared_tables_cannot_blow_up(sample, monkeypatch):
    """Each level names its child twice, so 40 levels in a few kilobytes describe 2**40 steps."""
    write, written = codec.Writer.table, {}

    def shared(writer, value):
        if id(value) not in written:
            written[id(value)] = write(writer, value)
        return written[id(value)]

    branch, steps = sample.signatures[2].steps[1], ()
    for _ in range(40):
        steps = (type(branch)(branch.condition, steps, steps),)
    monkeypatch.setattr(codec.Writer, "table", shared)
    data = encode(type(sample)(**vars(sample) | {"setup": steps}))
    tracemalloc.start()
    try:
        with pytest.raises(DecodeError, match="more than its size can hold"):
            decode(data)
        assert tracemalloc.get_traced_memory()[1] < 100 * len(data)
    finally:
        tracemalloc.stop()


def test_a_later_format_asks_for_an_upgrade(sample, monkeypatch):
    data = encode(replace(sample, padding=64, object_alignment=64))
    monkeypatch.setattr(codec, "FORMAT_VERSION", 1)
    with pytest.raises(NewerFormatError, match="upgrade"):
        decode(data)
