import gc
import linecache
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpucache_runtime import BinaryRefused, Device, DeviceError, DeviceMemoryError, InputError, Session
from gpucache_runtime.memory import plan_pools
from gpucache_schema import CompiledModel, DecodeError, Payload, decode, encode
from gpucache_schema.codec import decode_parts, encode_parts
from support.handmade import HOST, SHAPE, WEIGHTS, Draft, affine

X = np.arange(1, 257, dtype=np.float32).reshape(SHAPE)


@pytest.fixture(params=["opencl", "opencl as on nvidia", "cuda"])
def session(request, buffers, card, monkeypatch):
    if request.param == "cuda" and not card.is_nvidia:
        pytest.skip("needs an NVIDIA GPU")
    if request.param == "opencl as on nvidia":
        if not card.is_pocl_cpu:
            pytest.skip("PoCL stands in for NVIDIA's driver")
        monkeypatch.setattr(type(card.adapter), "is_nvidia", True)
    with Session(buffers, host=HOST, executor=request.param.split()[0]) as opened:
        yield opened


@pytest.mark.parametrize(
    ("key", "x", "expected"),
    [
        ("affine", X, 3 * (2 * X + WEIGHTS) + 1),
        ("branch", X, 2 * X),
        ("branch", X + 20, -X - 20),
        ("loop", X, 128 * X),
        ("loop", X + 100, X + 100),
        ("host", X, 1 - 6 * X),
    ],
)
def test_every_kind_of_step_runs_on_dirty_scratch(session, key, x, expected):
    session.fill_scratch(0xFF)
    assert_array_equal(session.run(key, [x])[0], expected, strict=True)


def test_results_belong_to_the_caller(session):
    first = session.run("branch", [X])[0]
    session.run("branch", [X + 20])
    assert_array_equal(first, 2 * X)


def test_state_lasts_and_only_resettable_state_resets(session):
    assert_array_equal(session.run("sum", [X])[0], WEIGHTS + X + 5)
    assert_array_equal(session.run("sum", [X])[0], WEIGHTS + 2 * X + 5)
    session.reset_variables()
    assert_array_equal(session.run("sum", [X])[0], WEIGHTS + X + 5)


def test_resource_variables_can_be_handed_on(buffers, executor):
    lasting = replace(buffers, tensors=tuple(replace(tensor, resettable=False) for tensor in buffers.tensors))
    with Session(lasting, host=HOST, executor=executor) as old, Session(lasting, host=HOST) as new:
        old.run("sum", [X])
        new.adopt_state(old)
        assert_array_equal(new.run("sum", [X])[0], WEIGHTS + 2 * X + 5)


def test_replay_repeats_the_last_run(session):
    session.run("sum", [X])
    session.replay("sum", 3)
    assert_array_equal(session.run("sum", [X])[0], WEIGHTS + 5 * X + 5)


def test_profile_lists_what_ran_and_keeps_the_state(session):
    timings = session.profile("branch", [X], 3)
    assert [(op.kernel, op.arguments.scalars().get("scale")) for op, _ in timings] == [("below", None), ("affine", 2)]
    assert all(seconds > 0 for _, seconds in timings)
    session.profile("sum", [X], 3)
    assert_array_equal(session.run("sum", [X])[0], WEIGHTS + X + 5)


def test_four_threads_get_their_own_results(session):
    def right(n):
        return all(np.array_equal(session.run("host", [X + n])[0], 1 - 6 * (X + n)) for _ in range(25))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(right, range(4)))


def test_decoded_arguments_are_live(buffers, executor):
    def change(operation):
        tripled = operation.arguments.scalars().get("scale") == 3
        return (
            replace(operation, arguments=operation.arguments.with_scalars(scale=5, offset=7)) if tripled else operation
        )

    changed = decode(encode(buffers.map_operations(change)))
    assert changed.programs == buffers.programs
    with Session(changed, host=HOST, executor=executor) as session:
        assert_array_equal(session.run("affine", [X])[0], 5 * (2 * X + WEIGHTS) + 7)


@pytest.mark.parametrize("x", [X.astype(np.float64), X.astype(">f4"), np.asfortranarray(X), X.astype(int).tolist()])
def test_inputs_that_mean_the_same_are_converted(session, x):
    assert_array_equal(session.run("branch", [x])[0], 2 * X)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([X[0]], r"'x' takes shape \[1, 8, 8, 4\], but was given \[8, 8, 4\]; add the batch axis"),
        ([X.astype(np.uint8)], "takes float32, but was given uint8"),
        ([X, X], "takes 1 inputs"),
        ([None], "'x' is missing"),
        ([[[1], [2, 3]]], "takes an array"),
    ],
)
def test_a_wrong_input_is_named_and_changes_nothing(session, inputs, message):
    with pytest.raises(InputError, match=message):
        session.run("sum", inputs)
    assert_array_equal(session.run("sum", [X])[0], WEIGHTS + X + 5)


def test_a_closed_session_says_so(session):
    session.close()
    with pytest.raises(DeviceError, match="closed"):
        session.run("affine", [X])


def test_a_model_without_a_binary_is_built_from_source(buffers):
    bare = replace(
        buffers, programs=tuple(replace(p, format=type(p.format).NONE, binary=None) for p in buffers.programs)
    )
    with Session(bare, host=HOST) as session:
        assert_array_equal(session.run("branch", [X])[0], 2 * X)


def test_arguments_that_do_not_match_the_kernel_are_refused(buffers, executor):
    short = buffers.map_operations(lambda op: replace(op, arguments=replace(op.arguments, floats=())))
    with pytest.raises(DeviceError, match="affine does not match its operation"):
        Session(short, host=HOST, executor=executor)


def test_opening_and_closing_leaves_nothing_behind(buffers, executor):
    def objects_after(cycles):
        for _ in range(cycles):
            with Session(buffers, host=HOST, executor=executor) as session:
                session.run("loop", [X])
        gc.collect()
        return len(gc.get_objects()) + len(linecache.cache)

    before = objects_after(3)
    assert objects_after(40) - before < 40


def test_a_missing_host_executor_is_named(buffers):
    with pytest.raises(DeviceError, match="negate"):
        Session(buffers)


def test_a_binary_of_another_driver_is_refused(buffers, card):
    other = Device(card.handle, replace(card.info, identity=replace(card.info.identity, driver_version="0.1")))
    with pytest.raises(BinaryRefused, match="compiled for"):
        Session(buffers, other, host=HOST)


def test_bytes_that_are_no_binary_are_refused(buffers, card):
    if card.info.identity.platform_name == "rusticl":
        pytest.skip("Rusticl 22 aborts on them, and only the digests keep them from it")
    foreign = tuple(replace(program, binary=Payload.of(b"no binary" * 100)) for program in buffers.programs)
    with pytest.raises(BinaryRefused, match="refused"):
        Session(replace(buffers, programs=foreign), host=HOST)


def test_every_damaged_chunk_is_found_while_opening(buffers):
    parts = encode_parts(buffers)
    for victim in parts.chunks:

        def source(name, victim=victim):
            return bytes(parts.chunk(name))[::-1] + b"!" if name == victim else parts.chunk(name)

        with pytest.raises(DecodeError):
            Session(decode_parts(parts._replace(source=source), CompiledModel), host=HOST)


@pytest.mark.parametrize("limit", ["global_memory", "allocation_size"])
def test_too_little_memory_is_a_plain_error(buffers, card, limit):
    small = Device(card.handle, replace(card.info, limits=replace(card.info.limits, **{limit: 1000})))
    with pytest.raises(DeviceMemoryError, match="too little device memory"):
        Session(buffers, small, host=HOST)


def test_weights_of_mixed_sizes_are_pooled_once_each(buffers, card, executor):
    """Each step adds the first 256 values of its weights, which are gathered, copied alone or split into chunks."""
    rng = np.random.default_rng(0)
    weights = [
        rng.integers(0, 99, size).astype(np.float32) for size in (257, 300_000, 1_100_000, 999, 200_000, 900_000)
    ]
    draft = Draft(card)
    draft.signature("all", lambda x, y: (affine(x, y), *(affine(y, y, weights=w) for w in weights * 2)))
    model = replace(draft.finish(), programs=buffers.programs)
    small = Device(card.handle, replace(card.info, limits=replace(card.info.limits, allocation_size=6 << 20)))
    pools = plan_pools(model, small.info.limits)
    assert [len(pool.offsets) for pool in pools] == [5, 2]
    with Session(model, small, executor=executor) as session:
        assert_array_equal(session.run("all", [X])[0].ravel(), X.ravel() + 2 * sum(w[:256] for w in weights))
        memory = session._binding.memory
        for payload in memory.objects:
            assert b"".join(memory.object_chunk(payload, n) for n, _ in enumerate(payload.chunks())) == payload.read()
        assert session.nbytes < 1.01 * sum(w.nbytes for w in weights)


def test_both_executors_give_the_same_bits(buffers, card):
    if not card.is_nvidia:
        pytest.skip("needs an NVIDIA GPU")
    x = np.random.default_rng(1).uniform(1, 2, SHAPE).astype(np.float32)
    with Session(buffers, host=HOST) as cuda, Session(buffers, host=HOST, executor="opencl") as opencl:
        assert (cuda.executor, opencl.executor) == ("cuda", "opencl")
        for signature in buffers.signatures:
            assert cuda.run(signature.key, [x])[0].tobytes() == opencl.run(signature.key, [x])[0].tobytes()


def test_cuda_is_refused_where_it_cannot_run(textures):
    with pytest.raises(DeviceError, match="executor='cuda' is not possible"):
        Session(textures, executor="cuda")
    with pytest.raises(InputError, match="executor is one of"):
        Session(textures, executor="metal")
