"""The inside of a Worker's process."""

import os
import pickle
import queue
import shutil
import signal
import sys
import threading
import traceback
from typing import Any

from gpucache_runtime.device import Device, best_matches
from gpucache_runtime.drivers.registry import drivers
from gpucache_runtime.errors import DeviceError
from gpucache_runtime.targets import absent_device
from gpucache_schema import DeviceInfo


def serve(descriptor: int, folder: str) -> None:
    """Answer messages until the parent goes. They come pickled on stdin: first the device, and then the calls."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets it too, and ends this process.
    answers = os.fdopen(descriptor, "wb")
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, folder), daemon=True).start()
    device = None
    while True:
        try:
            if device is None:
                device, result = _open(*requests.get()), None
            else:
                function, args, kwargs = requests.get()
                result = function(device, *args, **kwargs)
            answer = pickle.dumps((None, result), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            error.add_note(f"In the compiling process:\n{traceback.format_exc()}")
            answer = pickle.dumps((error, None))
        answers.write(answer)
        answers.flush()


def _open(driver: str, spec: str | None, info: DeviceInfo) -> Device:
    """Without a spec no driver starts, so any number of workers may compile for a card that admits one process."""
    if spec is None:
        return absent_device(drivers()[driver], info)
    found = next(best_matches(spec), None)
    if not found:
        raise DeviceError(f"a new process does not see the device {info.identity.device_name}")
    device = Device(found.adapter, info)
    with (backend := device.backend()).active():
        backend.wait()
    return device


def _listen(requests: queue.SimpleQueue[Any], folder: str) -> None:
    """Runs beside the work, so that the end of the parent is noticed in the middle of a build."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    except EOFError:
        shutil.rmtree(folder, ignore_errors=True)
    except Exception:
        traceback.print_exc()
    os._exit(1)
