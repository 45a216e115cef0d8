"""An Interpreter keeps the model that it was made with, and making it starts no driver."""

import os

import numpy as np
import pytest

import gpucache
from support import vulkan
from support.caching import WIDTH, elsewhere, scaling

FORK = """
import os
interpreter = gpucache.Interpreter(model_path=PATH, num_threads=2)
details = interpreter.get_input_details(), interpreter.get_tensor_details(), interpreter.get_signature_list()
started = [name for name in ("pocl", "libcuda", "OpenCL") if name in open("/proc/self/maps").read()]
if not os.fork():
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.ones(details[0][0]["shape"], np.float32))
    interpreter.invoke()
    result = float(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).flat[0])
    print(json.dumps([started, result, interpreter.report.hit, "gpucache.compiler" in sys.modules]), flush=True)
    os._exit(0)
sys.exit(os.wait()[1])
"""


@pytest.fixture
def net(tmp_path):
    (tmp_path / "net.tflite").write_bytes(scaling(2))
    return tmp_path / "net.tflite"


def factor_at(interpreter, batch):
    return interpreter.get_signature_runner()(x=np.ones((batch, WIDTH), np.float32))["y"].flat[0]


def replace(path):
    path.with_suffix(".new").write_bytes(scaling(3))
    os.replace(path.with_suffix(".new"), path)


@pytest.mark.parametrize("change", [replace, lambda path: path.write_bytes(scaling(3)), os.unlink])
def test_what_becomes_of_the_file_changes_nothing(net, change):
    used = gpucache.Interpreter(model_path=net)
    assert factor_at(used, 1) == 2
    unused = gpucache.Interpreter(model_path=net)
    change(net)
    assert [factor_at(used, 2), factor_at(unused, 1), used.get_tensor(1)[0]] == [2, 2, 2]


def test_what_becomes_of_a_buffer_changes_nothing():
    content = bytearray(scaling(2))
    interpreter = gpucache.Interpreter(model_content=content)
    content[:] = scaling(3)
    assert factor_at(interpreter, 1) == 2


def test_a_name_is_neither_followed_nor_moved_back(net):
    shapes = [(1, WIDTH), (2, WIDTH)]
    gpucache.precompile(net, name="net", shapes=shapes, tune="off")
    by_name, naming = gpucache.Interpreter(name="net"), gpucache.Interpreter(model_path=net, name="net")
    gpucache.precompile(scaling(3), name="net", shapes=shapes, tune="off")
    assert [factor_at(each, 2) for each in (by_name, naming, gpucache.Interpreter(name="net"))] == [2, 2, 3]


def test_a_server_may_construct_it_and_then_fork(net):
    """On a miss, on a hit, which imports no compiler, and from a .gpum file."""
    outcomes = [elsewhere(f"PATH = {str(net)!r}{FORK}") for _ in range(2)]
    gpucache.precompile(net, output=net.with_suffix(".gpum"), tune="off")
    outcomes.append(elsewhere(f"PATH = {str(net.with_suffix('.gpum'))!r}{FORK}"))
    assert outcomes == [[[], 2, False, True], [[], 2, True, False], [[], 2, True, False]]


def test_constructing_raises_where_no_driver_is_installed(net, tmp_path, card):
    if card.is_nvidia:
        pytest.skip("libcuda cannot be hidden")
    code = f"""
try:
    gpucache.Interpreter(model_path={str(net)!r})
except gpucache.DeviceError as error:
    print(json.dumps(str(error)))
"""
    hidden = {"OCL_ICD_VENDORS": tmp_path / "absent", "OCL_ICD_FILENAMES": None, "OPENCL_VENDOR_PATH": None}
    assert "no OpenCL driver" in elsewhere(code, hidden | vulkan.only(tmp_path / "absent"))


def test_constructing_checks_the_options_that_ask_for_a_device_or_an_entry(net):
    with pytest.raises(gpucache.DeviceError, match="no device matches"):
        gpucache.Interpreter(model_path=net, device="a card that nobody has")
    with pytest.raises(gpucache.CacheMiss):
        gpucache.Interpreter(model_path=net, shapes=(2, WIDTH), compile=False)
    with pytest.raises(gpucache.CacheMiss, match="nothing is named"):
        gpucache.Interpreter(name="absent")
