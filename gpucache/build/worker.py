"""A process in which kernels are built and tried, so that a driver that aborts takes nothing else with it."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from gpucache.build.channel import GREETING, Channel
from gpucache_runtime.device import Device
from gpucache_runtime.drivers.registry import drivers
from gpucache_runtime.errors import DeviceError
from gpucache_runtime.executable import python_executable
from gpucache_runtime.folders import code_parent

P = ParamSpec("P")
T = TypeVar("T")

START_TIMEOUT = 30.0
"""Seconds for Python itself to start, before any import of ours."""
DEFAULT_BUILD_TIMEOUT = "900"

# A fresh interpreter with the caller's import path. Unlike multiprocessing it never runs the caller's main module.
# It keeps stdout for the answers, and sends whatever is printed from then on to the log.
_BOOTSTRAP = f"""
import json, os, sys
answers = os.dup(1)
os.dup2(2, 1)
os.write(answers, {GREETING!r})
sys.path[:] = json.loads(sys.argv[1])
from gpucache.build.serving import serve
serve(answers, sys.argv[2])
"""
_EXIT_TIMEOUT = 5.0
_LOG_TAIL = 1500


def opens_device(device: Device) -> bool:
    """Whether its workers do."""
    return device.compiler.uses_device and not device.absent


class Worker:
    """Has a private driver cache, so that it neither gains from earlier builds nor packs their leftovers.

    The process starts with the first call, and ends with `close` or with this process. One thread uses it at a time.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Let the process begin its imports and open the device, without waiting for it."""
        if self._process is not None:
            return
        try:
            self._folder = TemporaryDirectory(prefix="gpucache-worker-", dir=code_parent(), ignore_cleanup_errors=True)
            folder = Path(self._folder.name)
            environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
            for driver in drivers().values():
                environment |= driver.private_caches(folder)
            path = json.dumps([entry for entry in sys.path if isinstance(entry, str)])
            command = [python_executable() or sys.executable, "-P", "-c", _BOOTSTRAP, path, str(folder)]
            with open(folder / "log", "wb") as log:
                process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=log, env=environment)
        except OSError as error:
            raise DeviceError(f"the compiling process cannot start ({error}); is TMPDIR writable?") from error
        self._channel, self._started, self._process = Channel(process), False, process
        spec = self.device.spec if opens_device(self.device) else None
        self._channel.send((self.device.driver.name, spec, self.device.info))

    def call(self, function: Callable[Concatenate[Device, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run the module-level `function(device, *args)` in the process. Its exceptions are raised here."""
        timeout = _build_timeout()
        self.start()
        self._channel.send((function, args, kwargs))
        if not self._started:
            self._receive(min(START_TIMEOUT, timeout), "Python did not start", "check what sitecustomize.py does")
            self._result(timeout)  # Of opening the device.
            self._started = True
        return self._result(timeout)

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            self._channel.close()
            _exit_status(process)
            self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _result(self, timeout: float) -> Any:
        error, result = self._receive(timeout, "the driver did not finish", "GPUCACHE_BUILD_TIMEOUT allows more")
        if error is None:
            return result
        if type(error) is DeviceError and (cause := self._diagnosis()):
            error = DeviceError(cause)
        if isinstance(error, DeviceError) or not self._started:
            self.close()  # A failed kernel can leave the context unusable.
        raise error

    def _receive(self, timeout: float, late: str, fix: str) -> Any:
        process = self._process  # Another thread may close the worker, to end this call.
        try:
            return self._channel.receive(timeout)
        except TimeoutError:
            message = f"in the compiling process, {late} within {timeout:g} s; {fix}{self._last_words()}"
        except EOFError:
            status = _exit_status(process) if process else 0
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            message = f"the driver died while it built or tried kernels ({how}){self._last_words()}"
            message = self._diagnosis() or message
        except BaseException:
            self.close()
            raise
        self.close()
        raise DeviceError(message)

    def _last_words(self) -> str:
        with suppress(OSError):
            if log := Path(self._folder.name, "log").read_bytes()[-_LOG_TAIL:].decode(errors="replace").strip():
                return f"; its last words: {log}"
        return ""

    def _diagnosis(self) -> str:
        return self.device.compiler.diagnose(self.device.adapter, self._last_words())


class LocalWorker(Worker):
    """Does the work in this process, for applications that have no Python to start. Nothing shields them."""

    _turn = threading.Lock()

    def start(self) -> None:
        """There is no process to start."""

    def call(self, function: Callable[Concatenate[Device, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        self.device.compiler.check_tools(self.device.adapter)
        with self._turn:
            return function(self.device, *args, **kwargs)


def _build_timeout() -> float:
    text = os.environ.get("GPUCACHE_BUILD_TIMEOUT", "").strip() or DEFAULT_BUILD_TIMEOUT
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text) or not float(text):
        raise DeviceError(f"GPUCACHE_BUILD_TIMEOUT must be a number of seconds, not {text!r}")
    return float(text)


def _exit_status(process: subprocess.Popen[bytes]) -> int:
    """A process that is stuck inside a driver's kernel module does not even end when it is killed."""
    with suppress(subprocess.TimeoutExpired):
        return process.wait(_EXIT_TIMEOUT)
    return 0
