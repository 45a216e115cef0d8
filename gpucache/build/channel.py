"""Pickled messages to and from a child process, with a deadline on every wait."""

import pickle
import subprocess
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

GREETING = b"gpucache's answers follow\n"
"""The child sends it once it has stdout to itself. What comes before was printed while its Python started."""
_CLOSED = object()


class Channel:
    """A thread does all that can block, and is left behind if the child never lets go of the pipes."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._answers: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._carry, name="gpucache-worker", daemon=True).start()

    def send(self, message: Any) -> None:
        self._requests.put(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def receive(self, timeout: float) -> Any:
        """The greeting, and then one answer for each message. Raises TimeoutError, or EOFError if the child is gone."""
        try:
            answer = self._answers.get(timeout=timeout)
        except Empty:
            raise TimeoutError from None
        if answer is _CLOSED:
            raise EOFError
        return answer

    def close(self) -> None:
        self._requests.put(None)

    def _carry(self) -> None:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            # Writing to a dead process is a BrokenPipeError on Linux, and another OSError on Windows.
            with suppress(OSError, EOFError, pickle.UnpicklingError), requests, answers:
                if any(line.endswith(GREETING) for line in answers):
                    self._answers.put(GREETING)
                    for request in iter(self._requests.get, None):
                        requests.write(request)
                        requests.flush()
                        self._answers.put(pickle.load(answers))
        finally:
            self._answers.put(_CLOSED)
