"""Several workers at once. Drivers build one program at a time, however many threads ask."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import LifoQueue
from typing import Self, TypeVar

from gpucache.build.worker import LocalWorker, Worker
from gpucache_runtime.device import Device
from gpucache_runtime.executable import python_executable
from gpucache_runtime.threads import core_count

MAX_WORKERS = 12

T = TypeVar("T")
R = TypeVar("R")


def worker_count() -> int:
    """One for each core that this process may use."""
    return min(core_count(), MAX_WORKERS)


class Workers:
    """A worker's process starts when it is first needed."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.members = [Worker(device) for _ in range(worker_count())] if python_executable() else [LocalWorker(device)]

    def start(self, count: int) -> None:
        for worker in self.members[:count]:
            worker.start()

    def map(self, task: Callable[[Worker, T], R], items: Sequence[T]) -> list[R]:
        """Run `task` for each item, with a worker that no other task is using."""
        idle: LifoQueue[Worker] = LifoQueue()
        for worker in reversed(self.members):
            idle.put(worker)

        def run(item: T) -> R:
            worker = idle.get()
            try:
                return task(worker, item)
            finally:
                idle.put(worker)

        with ThreadPoolExecutor(len(self.members)) as pool:
            try:
                return list(pool.map(run, items))
            except BaseException:
                # End the other tasks, or they would still be using their workers when the caller tries again.
                pool.shutdown(wait=False, cancel_futures=True)
                self.close()
                raise

    def close(self) -> None:
        for worker in self.members:
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
