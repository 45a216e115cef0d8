"""One entry for a range of sizes, through `load`, `precompile` and `Model`."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpucache
from gpucache import CacheMiss, DeviceTensor, Dim, InputError, OptionError
from gpucache_schema import Band, CompiledModel, decode, encode
from support.caching import elsewhere
from support.litert import Ops

ROWS = Dim("rows", 300, min=2)
SHAPES = {"in0": (ROWS, 16), "in1": (ROWS, 16)}
WEIGHTS = np.random.default_rng(0).standard_normal((16, 16), np.float32)


def paired():
    """in0 @ WEIGHTS.T + in1, with two rows side by side. So the rows must be even."""
    ops = Ops()
    x, y = ops.input(4, 16), ops.input(4, 16)
    ops.case("RESHAPE", ops.op("ADD", ops.op("FULLY_CONNECTED", x, WEIGHTS, None), y), [-1, 32])
    return ops.finish()


MODEL = paired()


def sample(rows):
    x, y = np.random.default_rng(rows).standard_normal((2, rows, 16), np.float32)
    return x, y, (x @ WEIGHTS.T + y).reshape(-1, 32)


def check(model, *sizes):
    for x, y, expected in map(sample, sizes):
        (got,) = model.run(x, y).values()
        assert_allclose(got, expected, atol=1e-4)


def exactly(rows):
    return dict.fromkeys(SHAPES, (rows, 16))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranges")
    gpucache.precompile(MODEL, shapes=SHAPES, tune="off", cache=folder / "cache.db", output=folder / "net.gpum")
    return folder


@pytest.fixture(autouse=True)
def cached(folder, cache_path):
    shutil.copy(folder / "cache.db", cache_path)


@pytest.fixture
def model():
    with gpucache.load(MODEL, shapes=SHAPES, compile=False) as model:
        yield model


def test_sizes_may_change_and_settle_in_any_order(model):
    check(model, 300, 2, 18, 18, 18, 18, 18, 40, 18, 2, 2, 2, 2, 2, 300)
    held = model.session.nbytes
    check(model, *range(2, 300, 2))
    assert model.session.nbytes == held


def test_all_bands_share_one_copy_of_the_weights(model):
    assert sum(isinstance(step, Band) for step in model.compiled.steps()) > 1
    payloads = {owned.descriptor.data for op in model.compiled.operations() for owned in op.arguments.objects}
    assert sum(payload.size for payload in payloads) == WEIGHTS.nbytes


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ((302, 16), (302, 16), r"'in0' takes shape \[rows \(2 to 300\), 16\], but was given \[302, 16\]"),
        ((0, 16), (0, 16), r"rows \(2 to 300\)"),
        ((4, 15), (4, 16), r"but was given \[4, 15\]"),
        ((16,), (4, 16), "add the batch axis"),
        ((4, 16), (6, 16), r"rows \(2 to 300\) is 4 in the input 'in0', but 6 in the input 'in1'"),
        ((5, 16), (5, 16), r"RESHAPE #2.*rows \(2 to 300\) is 5"),
    ],
)
def test_a_misfit_names_the_symbol_and_harms_no_later_run(model, first, second, message):
    for _ in range(2):
        with pytest.raises(InputError, match=message):
            model.run(np.zeros(first, np.float32), np.zeros(second, np.float32))
    check(model, 4)


def test_device_tensors_take_any_size(model):
    (name,) = model.outputs
    for rows in (6, 200, 6):
        x, y, expected = sample(rows)
        on_device = DeviceTensor.of(x, device=model.device)
        assert_allclose(model.enqueue(on_device, y)[name].download(), expected, atol=1e-4)
        result = DeviceTensor.of(np.zeros_like(expected), device=model.device)
        model.enqueue(on_device, y, outputs=result)
        assert_allclose(result.download(), expected, atol=1e-4)
    with pytest.raises(InputError, match=r"takes float32 \[4, 32\]"):
        model.enqueue(*sample(8)[:2], outputs=result)
    model.bind(inputs={"in0": on_device})
    assert_allclose(model.run(in1=y)[name], expected, atol=1e-4)


def test_a_profile_has_the_launches_of_one_size(model):
    timed = model.session.profile(model.signature, sample(10)[:2], 2)
    assert sum("FULLY_CONNECTED #0" in operation.origins for operation, _ in timed) == 1


def test_a_file_serves_the_range_and_any_size_in_it(folder):
    data = (folder / "net.gpum").read_bytes()
    assert encode(decode(data, CompiledModel)) == data
    with gpucache.load(data, cache=False, compile=False) as model:
        check(model, 2, 100)
    with gpucache.load(data, shapes=exactly(8), cache=False, compile=False) as model:
        assert model.inputs["in0"].descriptor.shape == (8, 16)
        check(model, 8)
    with pytest.raises(OptionError, match="other shapes"):
        gpucache.load(data, shapes=exactly(302), cache=False)


def test_a_remote_serves_the_range_and_any_size_in_it(tmp_path):
    pytest.importorskip("obstore")
    trust = {"remote": tmp_path / "remote", "allow_unsigned": True}
    gpucache.keygen(tmp_path / "key")
    gpucache.Cache(**trust).push(key=tmp_path / "key")
    for name, shapes in {"range": SHAPES, "exact": exactly(8)}.items():
        with gpucache.load(
            MODEL, shapes=shapes, cache=gpucache.Cache(tmp_path / name, **trust), compile=False
        ) as model:
            assert model.report.origin == "remote"
            check(model, 8)


@pytest.mark.parametrize("shapes", [exactly(4), None])
def test_exact_shapes_are_served_by_a_range_that_covers_them(shapes):
    assert gpucache.explain(MODEL, shapes=shapes).hit
    with gpucache.load(MODEL, shapes=shapes, compile=False) as model:
        assert [port.descriptor.shape for port in model.outputs.values()] == [(2, 32)]
        check(model, 4)
        with pytest.raises(InputError, match=r"takes shape \[4, 16\]"):
            check(model, 6)


@pytest.mark.parametrize(
    "options",
    [
        {"shapes": exactly(302)},
        {"shapes": exactly(5)},
        {"shapes": {"in0": (4, 16), "in1": (1, 16)}},
        {"shapes": exactly(4), "tune": "quick"},
        {"shapes": dict.fromkeys(SHAPES, (Dim("rows", 400), 16))},
    ],
)
def test_what_a_range_does_not_cover_is_a_miss(options):
    assert gpucache.explain(MODEL, compile=False, **options).action == "miss"
    with pytest.raises(CacheMiss):
        gpucache.load(MODEL, compile=False, **options)


def test_precompile_makes_an_exact_entry_which_then_comes_first():
    made = gpucache.precompile(MODEL, shapes=exactly(8), tune="off")
    assert made.action == "compile"
    assert gpucache.explain(MODEL, shapes=exactly(8)).entry == made.entry
    assert gpucache.explain(MODEL, shapes=exactly(10)).entry == gpucache.explain(MODEL, shapes=SHAPES).entry


def test_a_range_can_be_tuned():
    shapes = dict.fromkeys(SHAPES, (Dim("rows", 12, min=6, typical=8), 16))
    with gpucache.load(MODEL, shapes=shapes, tune="quick") as model:
        assert model.report.tune == "quick"
        check(model, 6, 8, 12)


@pytest.mark.opencl
def test_no_size_makes_pocl_compile(card, tmp_path):
    """PoCL has other machine code for a grid that is large. Without a PATH it finds no linker."""
    if not card.is_pocl_cpu:
        pytest.skip("needs PoCL")
    ops = Ops()
    ops.case("ABS", ops.input(1, 8))
    gpucache.precompile(ops.finish(), shapes=(Dim("rows", 1 << 20), 8), output=tmp_path / "abs.gpum", tune="off")
    code = f"""
model = gpucache.load({str(tmp_path / "abs.gpum")!r}, compile=False)
results = (model.run(np.full((rows, 8), -1, np.float32)).popitem()[1] for rows in (1, 777, 1 << 20))
print(json.dumps([float(result.sum()) for result in results]))
"""
    assert_array_equal(elsewhere(code, {"POCL_CACHE_DIR": tmp_path / "pocl", "PATH": ""}), [8, 777 * 8, 8 << 20])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a b", 4), "letters, digits and underscores"),
        (("n", 4.0), "whole number"),
        (("n", 0, 0), "is no range"),
        (("n", 4, 5), "is no range"),
        (("n", 1 << 31), "is no range"),
        (("n", 4, 1, 5), "typical size"),
    ],
)
def test_a_bad_dim_is_refused(arguments, message):
    with pytest.raises(OptionError, match=message):
        Dim(*arguments)


def test_one_name_has_one_range():
    with pytest.raises(OptionError, match="share a name"):
        gpucache.load(MODEL, shapes={"in0": (ROWS, 16), "in1": (Dim("rows", 8), 16)})


def test_bounds_that_no_tensor_can_have_are_refused_at_once():
    with pytest.raises(gpucache.Error, match="elements"):
        gpucache.load(MODEL, shapes=dict.fromkeys(SHAPES, (Dim("rows", 1 << 30), 16)))
