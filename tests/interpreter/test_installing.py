"""`install` and `gpucache exec`, each in a process of its own."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

from support.caching import WIDTH, also_importing, elsewhere, scaling
from support.litert import Ops

USE = f"""
import numpy as np

def use(Interpreter, path):
    interpreter = Interpreter(model_path=path)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.ones((1, {WIDTH}), np.float32))
    interpreter.invoke()
    first = interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).flat[0]
    return [float(first), interpreter.report.action]
"""


@pytest.fixture
def net(tmp_path):
    (tmp_path / "net.tflite").write_bytes(scaling(2))
    return str(tmp_path / "net.tflite")


@pytest.mark.parametrize("before", ["", "import ai_edge_litert.interpreter"])
def test_every_import_gives_our_interpreter(before):
    code = f"""{before}
gpucache.interpreter.install()
import ai_edge_litert.interpreter as litert, tflite_runtime.interpreter as runtime, tensorflow as tf, tensorflow.lite
from tensorflow import lite
from tensorflow.lite.python.interpreter import Interpreter
found = [litert.Interpreter, runtime.Interpreter, tf.lite.Interpreter, lite.Interpreter, Interpreter]
delegates = [litert.load_delegate, runtime.load_delegate, tf.lite.experimental.load_delegate]
assert runtime.OpResolverType.BUILTIN_REF and tf.lite.experimental.OpResolverType.AUTO
print(json.dumps([set(found) == {{gpucache.Interpreter}}, set(delegates) == {{gpucache.interpreter.load_delegate}}]))
"""
    assert elsewhere(code) == [True, True]


def test_a_package_that_is_installed_keeps_the_rest(tmp_path):
    (tmp_path / "tflite_runtime").mkdir()
    (tmp_path / "tflite_runtime" / "__init__.py").write_text("__version__ = '2.14'")
    (tmp_path / "tflite_runtime" / "interpreter.py").write_text("Interpreter = Other = 7")
    code = """
gpucache.interpreter.install()
import inspect, tflite_runtime.interpreter as runtime, tflite_runtime
assert runtime.Interpreter is gpucache.Interpreter
print(json.dumps([tflite_runtime.__version__, runtime.Other, inspect.getsource(runtime).strip()]))
"""
    assert elsewhere(code, also_importing(tmp_path)) == ["2.14", 7, "Interpreter = Other = 7"]


def test_the_options_are_checked_and_are_defaults(net):
    code = f"""{USE}
errors = []
for options in ({{"precision": "fp8"}}, {{"compile": False}}):
    try:
        gpucache.interpreter.install(**options)
        from tflite_runtime.interpreter import Interpreter
        use(Interpreter, {net!r})
    except gpucache.Error as error:
        errors.append(type(error).__name__)
print(json.dumps([errors, use(lambda **given: Interpreter(compile=True, **given), {net!r})]))
"""
    assert elsewhere(code) == [["OptionError", "CacheMiss"], [2, "compile"]]


def test_the_fallback_and_verify_still_reach_litert(tmp_path):
    ops = Ops()
    ops.case("NEG", ops.op("STABLEHLO_MULTIPLY", ops.input(12), ops.random(12), shape=(12,)))
    (tmp_path / "net.tflite").write_bytes(ops.finish())
    code = f"""
gpucache.interpreter.install()
from gpucache_tools.main import main
import ai_edge_litert.interpreter
gpucache.Interpreter.__init__ = lambda *_, **__: sys.exit("ours was taken")
main(["verify", {str(tmp_path / "net.tflite")!r}, "--fallback", "--json"])
"""
    assert elsewhere(code)["agrees"]


def test_a_made_up_litert_is_no_compiler(net):
    code = f"""
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "ai_edge_litert" else find(name, *rest)
gpucache.interpreter.install()
from ai_edge_litert.interpreter import Interpreter
try:
    Interpreter({net!r})
except gpucache.CacheMiss as miss:
    print(json.dumps(str(miss)))
"""
    assert "the compiler needs ai_edge_litert" in elsewhere(code)


def command(*arguments):
    return [sys.executable, "-m", "gpucache_tools", "exec", *arguments]


def test_exec_serves_a_program_and_its_children_and_passes_on_its_status(net, tmp_path):
    (tmp_path / "helper.py").write_text(USE)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("import sys; sys.customized = True")
    program = """
        import multiprocessing, sys
        assert sys.customized and "numpy" not in sys.modules
        import helper
        from tensorflow import lite

        def work(path):
            return helper.use(lite.Interpreter, path)

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(*pool.apply(work, sys.argv[1:2]), *work(sys.argv[1]), *sys.argv[2:])
            sys.exit(7)
    """
    (tmp_path / "app.py").write_text(textwrap.dedent(program))
    run = {"cwd": tmp_path, "env": os.environ | also_importing("site"), "capture_output": True, "text": True}
    done = subprocess.run(command("--cache", "own.db", "app.py", net, "--help", "-m"), **run)
    assert (done.returncode, done.stdout, done.stderr) == (7, "2.0 compile 2.0 hit --help -m\n", "")
    done = subprocess.run(command("--cache", "own.db", "-v", "--no-compile", "-m", "app", net, "-v"), **run)
    assert (done.returncode, done.stdout) == (7, "2.0 hit 2.0 hit -v\n")
    assert done.stderr.count("gpucache: 'net.tflite': hit in the cache") == 2


def test_a_signal_reaches_the_program(tmp_path):
    (tmp_path / "app.py").write_text("import time; print(flush=True); time.sleep(60)")
    with subprocess.Popen(command(str(tmp_path / "app.py")), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == -signal.SIGTERM
