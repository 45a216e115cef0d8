"""For what needs a driver that has not started yet."""

import inspect
import os
import subprocess
import sys
from pathlib import Path


def in_new_process(function, *arguments, **environment):
    """Call a test module's function with arguments that are literals. Its asserts decide."""
    call = f"runpy.run_path({inspect.getfile(function)!r})[{function.__name__!r}](*{arguments!r})"
    code = f"import runpy, sys; sys.path.append({str(Path(__file__).parents[1])!r}); {call}"
    env = {name: value for name, value in os.environ.items() if name != "GPUCACHE_DEVICE"}
    env |= {name: str(value) for name, value in environment.items()}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr[-1500:]
