"""A process in which kernels are built and tried, so that a driver that aborts takes nothing else with it."""

from __future__ import annotations

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from gpucache_runtime.device import Device
from gpucache_runtime.errors import DeviceError

P = ParamSpec("P")
T = TypeVar("T")

# A fresh interpreter with the caller's import path. Unlike multiprocessing it never runs the caller's main module.
_BOOTSTRAP = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); from gpucache_runtime.serving import serve; serve()"
)
_LOG_TAIL = 1500
_LINKER_SIGNS = ("linking", "linker", "ld:", '"ld"', "cannot find -l", "crti.o", "crtbegin")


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
            self._folder = tempfile.TemporaryDirectory(prefix="gpucache-worker-", ignore_cleanup_errors=True)
            folder = Path(self._folder.name)
            caches = {"POCL_CACHE_DIR": str(folder / "pocl"), "CUDA_CACHE_PATH": str(folder / "cuda")}
            path = json.dumps([entry for entry in sys.path if isinstance(entry, str)])
            with open(folder / "log", "wb") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _BOOTSTRAP, path, str(folder)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=os.environ | caches | {"POCL_KERNEL_CACHE": "1", "OPENBLAS_NUM_THREADS": "1"},
                )
        except OSError as error:
            raise DeviceError(f"the compiling process cannot start ({error}); is TMPDIR writable?") from error
        with suppress(BrokenPipeError):  # The first call reports it.
            self._send((self.device.index, self.device.info))

    def call(self, function: Callable[Concatenate[Device, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run the module-level `function(device, *args)` in the process. Its exceptions are raised here."""
        self.start()
        process = self._process  # Another thread may close the worker, to end this call.
        assert process is not None and process.stdout is not None
        try:
            self._send((function, args, kwargs))
            error, result = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise self._death(process.wait()) from None
        except BaseException:
            self.close()
            raise
        if error is not None:
            if isinstance(error, DeviceError):
                error = (type(error) is DeviceError and self._missing_linker(self._log())) or error
                self.close()  # A failed kernel can leave the context unusable.
            raise error
        return result

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with suppress(BrokenPipeError), process:
                pass
            self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, message: Any) -> None:
        assert self._process is not None and self._process.stdin is not None
        self._process.stdin.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        self._process.stdin.flush()

    def _log(self) -> str:
        with suppress(OSError):
            return Path(self._folder.name, "log").read_bytes()[-_LOG_TAIL:].decode(errors="replace").strip()
        return ""

    def _death(self, status: int) -> DeviceError:
        log = self._log()
        self.close()
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        said = f"; its last words: {log}" if log else ""
        return self._missing_linker(log) or DeviceError(
            f"the driver died while it built or tried kernels ({how}){said}"
        )

    def _missing_linker(self, log: str) -> DeviceError | None:
        if not self.device.is_pocl_cpu or not any(sign in log.lower() for sign in _LINKER_SIGNS):
            return None
        return DeviceError(
            "PoCL could not link a kernel: compiling needs a C toolchain (ld, libgcc and libc's development files); "
            "on Debian or Ubuntu run `apt install gcc libc6-dev`. Models that are already cached run without it"
        )
