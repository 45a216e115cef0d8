"""The same calls go to LiteRT's Interpreter and to ours."""

import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import gpucache
from gpucache import interpreter as ours
from gpucache.frontends.tflite.file.writer import ModelWriter
from support import interpreted
from support.interpreted import counter, two_inputs

X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)
Q = np.array([[-128, 0, 127]], np.int8)


MODEL = two_inputs()


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("interpreter") / "cache.db"


@pytest.fixture
def both(cache):
    def run(script, model=MODEL, **arguments):
        expected = script(litert.Interpreter(model_content=model, **arguments))
        got = script(ours.Interpreter(model_content=model, cache=cache, **arguments))
        assert repr(got) == repr(expected)
        return got

    return run


def describe(interpreter):
    runner = interpreter.get_signature_runner()
    return [
        interpreter.get_input_details(),
        interpreter.get_output_details(),
        interpreter.get_tensor_details(),
        interpreter.get_signature_list(),
        interpreter.num_subgraphs(),
        runner.get_input_details(),
        runner.get_output_details(),
    ]


def feed(interpreter, x=X):
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.set_tensor(1, Q)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


@pytest.mark.parametrize("compress", [False, True])
def test_details_and_results_before_and_after_allocating(both, compress):
    both(lambda i: [describe(i), feed(i), describe(i)], experimental_compress_quantization_zero_points=compress)


def test_tensor_is_live_memory_and_get_tensor_is_a_copy(both):
    def script(interpreter):
        first, _ = feed(interpreter)
        x, product = interpreter.tensor(0), interpreter.tensor(5)
        x()[0] = 7
        interpreter.invoke()
        return [first, product().copy(), interpreter.get_tensor(0), interpreter.get_tensor(4)]

    both(script)


def test_resizing_and_back(both):
    def script(interpreter):
        seen = []
        for rows in (4, 2):
            interpreter.resize_tensor_input(0, [rows, 3], strict=True)
            seen += [interpreter.get_input_details(), feed(interpreter, np.ones((rows, 3), np.float32))]
            seen += [interpreter.get_input_details(), interpreter.get_output_details()]
        return seen

    both(script)


def test_a_runner_resizes_by_itself(both):
    both(lambda i: [i.get_signature_runner()(x=np.ones((rows, 3), np.float32), q=Q) for rows in (2, 4, 2)])


def test_signatures_keep_their_state_when_one_is_resized(both):
    def script(interpreter):
        add, scale = map(interpreter.get_signature_runner, ("add", "scale"))
        results = [add(x=np.float32([1, 2])), scale(x=np.float32([1, 2, 3])), add(x=np.float32([5, 5]))]
        return [*results, interpreter.get_signature_list(), add.get_input_details(), scale.get_output_details()]

    assert both(script, counter())[2]["total"] == 14


def test_reset_all_variables(both):
    w = ModelWriter()
    weights = [w.constant(np.float32(value)) for value in ([[1]], [[1]], [0])]
    y = w.op("RNN", [w.input("x", [1, 1]), *weights, w.tensor([1, 1], variable=True)], [1, 1])

    def script(interpreter):
        run = interpreter.get_signature_runner()
        results = [run(x=np.float32([[2]])) for _ in range(2)]
        interpreter.reset_all_variables()
        return [result["y"].item() for result in [*results, run(x=np.float32([[2]]))]]

    assert both(script, w.finish({"y": y})) == [2, 4, 2]


@pytest.mark.filterwarnings("ignore:Warning. Enabling")
def test_preserving_all_tensors(both):
    both(lambda i: [feed(i), i.get_tensor(2), i.get_tensor(3), describe(i)], experimental_preserve_all_tensors=True)


def allocated(interpreter):
    interpreter.allocate_tensors()
    return interpreter


MISTAKES = {
    "set before allocating": lambda i: i.set_tensor(0, X),
    "get before allocating": lambda i: i.get_tensor(5),
    "invoke before allocating": lambda i: i.invoke(),
    "invoke after resizing": lambda i: [allocated(i).resize_tensor_input(0, [4, 3]), i.invoke()],
    "another type": lambda i: allocated(i).set_tensor(0, X.astype(np.float64)),
    "another shape": lambda i: allocated(i).set_tensor(0, X.T),
    "another rank": lambda i: allocated(i).set_tensor(0, X[0]),
    "set no tensor": lambda i: allocated(i).set_tensor(99, X),
    "get no tensor": lambda i: allocated(i).get_tensor(-1),
    "view no tensor": lambda i: allocated(i).tensor(99)(),
    "get an inner tensor": lambda i: allocated(i).get_tensor(3),
    "resize no tensor": lambda i: i.resize_tensor_input(99, [1]),
    "resize a fixed axis": lambda i: i.resize_tensor_input(0, [2, 4], strict=True),
    "resize to a matrix": lambda i: i.resize_tensor_input(0, [[2, 3]]),
    "shapes that do not fit": lambda i: [i.resize_tensor_input(0, [2, 4]), i.allocate_tensors()],
    "no such subgraph": lambda i: i.get_tensor_details(1),
    "no such signature": lambda i: i.get_signature_runner("other"),
    "too few inputs": lambda i: i.get_signature_runner()(x=X),
    "an unknown input": lambda i: i.get_signature_runner()(x=X, r=Q),
}


def assert_same_error(make_theirs, make_ours):
    with pytest.raises((ValueError, RuntimeError)) as expected:
        make_theirs()
    with pytest.raises(expected.type) as got:
        make_ours()
    assert isinstance(got.value, gpucache.Error)


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_raises_the_same_type(cache, mistake):
    assert_same_error(
        lambda: mistake(litert.Interpreter(model_content=MODEL)),
        lambda: mistake(ours.Interpreter(model_content=MODEL, cache=cache)),
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"model_path": "missing.tflite"},
        {"model_path": "missing.tflite", "model_content": MODEL},
        {"model_content": b"not a model at all"},
        {"model_content": MODEL[:100]},
        {"model_content": MODEL, "num_threads": 0},
        {"model_content": MODEL, "num_threads": 1.5},
        {"model_content": MODEL, "experimental_op_resolver_type": 1},
    ],
)
def test_bad_arguments_raise_the_same_type(arguments):
    assert_same_error(lambda: litert.Interpreter(**arguments), lambda: ours.Interpreter(**arguments))


def test_an_unknown_op_is_refused_when_allocating():
    w = ModelWriter()
    model = w.finish({"y": w.op("Mystery", [w.input("x", [1])], [1])})
    theirs, interpreter = litert.Interpreter(model_content=model), ours.Interpreter(model_content=model)
    assert_same_error(theirs.allocate_tensors, interpreter.allocate_tensors)
    with pytest.raises(gpucache.UnsupportedError, match="Mystery"):
        interpreter.allocate_tensors()


def test_a_shape_that_is_resized_before_allocating_is_never_compiled(cache):
    gpucache.precompile(MODEL, shapes={"x": (4, 3)}, cache=cache, tune="off")
    interpreter = ours.Interpreter(model_content=MODEL, cache=cache, compile=False, precision="fp32")
    interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], (4, 3))
    assert feed(interpreter, np.ones((4, 3), np.float32))[0].shape == (4, 3)
    assert interpreter.report.hit
    interpreter.resize_tensor_input(0, (5, 3))
    with pytest.raises(gpucache.CacheMiss):
        interpreter.allocate_tensors()


def test_a_hit_by_name_imports_no_compiler(cache):
    gpucache.precompile(MODEL, name="pair", cache=cache, tune="off")
    script = f"""
import sys
from gpucache.interpreter import Interpreter, load_delegate
interpreter = Interpreter(name="pair", cache={str(cache)!r}, experimental_delegates=[load_delegate("absent.so")])
print([detail["name"] for detail in interpreter.get_input_details()], interpreter.report.hit)
interpreter.allocate_tensors()
interpreter.invoke()
compiling = ("gpucache.compiler", "gpucache.frontends", "ai_edge_litert")
print([name for name in sys.modules if name.startswith(compiling)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['x', 'q'] True\n[]\n"


def test_without_the_compiler_a_miss_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(gpucache.CacheMiss, match="ai_edge_litert"):
        ours.Interpreter(model_content=MODEL)


def test_ops_are_described_with_absent_inputs_and_custom_names(both):
    both(lambda i: i._get_ops_details(), interpreted.lstm())
    both(lambda i: [i._get_op_details(0), i._get_full_signature_list()], counter())
    w = ModelWriter()
    custom = w.finish({"y": w.op("Mystery", [w.input("x", [1], "STRING")], [1], np.int8)})
    assert both(lambda i: i._get_ops_details(), custom)[0]["op_name"] == "Mystery"


def test_a_state_that_is_held_through_tensor_stays_live(cache):
    interpreter = allocated(ours.Interpreter(model_content=interpreted.two_states(), cache=cache))
    state = interpreter.tensor(0)()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.float32([[1, 2]]))
    state[...] = 10
    interpreter.invoke()
    assert state.tolist() == [[11, 12]]
    interpreter.reset_all_variables()
    assert state.tolist() == [[0, 0]]


@pytest.mark.parametrize(
    "library",
    [
        "libedgetpu.so.1",
        "libedgetpu.1.dylib",
        r"C:\coral\edgetpu.dll",
        "/usr/lib/libvx_delegate.so",
        "libQnnTFLiteDelegate.so",
    ],
)
def test_probing_for_an_accelerator_finds_none(library):
    for make in (ours.load_delegate, ours.Delegate):
        with pytest.raises(ValueError, match="Failed to load delegate from"):
            make(library, {"device": "usb"})


@pytest.mark.parametrize("library", ["libtensorflowlite_gpu_delegate.so", "/opt/edgetpu/libarmnnDelegate.so"])
def test_other_delegates_are_accepted(library):
    assert ours.load_delegate(library).library == library
