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

from gpucache_runtime.device import Device, devices
from gpucache_runtime.errors import DeviceError
from gpucache_schema import DeviceInfo


def serve() -> None:
    """Answer calls until the parent goes. They come pickled on stdin, and the answers leave on stdout."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets it too, and ends this process.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Drivers print.
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, sys.argv[2]), daemon=True).start()
    index, info = requests.get()
    device = None
    while True:
        try:
            device = device or _open(index, info)
            function, args, kwargs = requests.get()
            answer = pickle.dumps((None, function(device, *args, **kwargs)), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            error.add_note(f"In the compiling process:\n{traceback.format_exc()}")
            answer = pickle.dumps((error, None))
        answers.write(answer)
        answers.flush()


def _open(index: int, info: DeviceInfo) -> Device:
    found = devices()
    if index >= len(found):
        raise DeviceError(f"a new process does not see the device {info.identity.device_name}")
    device = Device(found[index].handle, info)
    device.queue.finish()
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
