"""Work that several threads share: digests, uploads and the copies of many ports."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from blake3 import blake3

import gpucache
from gpucache.containers.reading import Extent
from gpucache.frontends.tflite.file.writer import ModelWriter
from gpucache.loading import digests
from gpucache_runtime import find_device
from gpucache_runtime.drivers.opencl import backend as opencl
from gpucache_runtime.memory import PARALLEL_FROM
from gpucache_runtime.ports import LARGE_PORT
from gpucache_runtime.threads import MAX_THREADS, in_parallel
from gpucache_schema.payload import CHUNK_SIZE
from support.caching import damage_chunk, elsewhere, flip_a_bit, loads, scaling, weights


def test_results_keep_their_order_and_tasks_may_nest():
    squares = in_parallel(lambda n: sum(in_parallel(lambda _: n, range(n))), range(50))
    assert squares == [n * n for n in range(50)]


def test_a_forked_child_has_helpers_of_its_own():
    code = """
import os, threading, time
from gpucache_runtime.threads import in_parallel, thread_count

def threads_used():
    return len(set(in_parallel(lambda _: time.sleep(0.01) or threading.get_ident(), range(64))))

threads_used()
if os.fork() == 0:
    os._exit(threads_used() != thread_count())
print(os.wait()[1])"""
    assert elsewhere(code) == 0


def test_no_task_still_runs_when_the_error_of_one_is_raised():
    running = set()

    def task(n):
        running.add(threading.get_ident())
        time.sleep(0.01 if n == 0 else 0.05)
        running.remove(threading.get_ident())
        return 1 / n

    with pytest.raises(ZeroDivisionError):
        in_parallel(task, range(100))
    assert not running


@pytest.mark.parametrize("size", [0, digests.BLOCK + 1, digests.LARGE, digests.LARGE + digests.WINDOW + 5])
def test_the_digest_of_a_model_within_a_file_is_that_of_its_bytes(size, tmp_path):
    data = memoryview(np.random.default_rng(0).bytes(size))
    (tmp_path / "file").write_bytes(b"before" + data + b"after")
    extent = Extent(str(tmp_path / "file"), len(b"before"), size)
    assert digests.digest_of_file(extent) == digests.digest_of_bytes(data) == blake3(data).hexdigest()


def test_every_chunk_of_a_large_entry_is_checked(cache_path):
    width = (PARALLEL_FROM + CHUNK_SIZE) // 4 + 3
    net = scaling(2, width)
    assert not loads(net, 2).hit
    assert loads(net, 2, compile=False).hit
    damage_chunk(cache_path, weights(2, width)[width // 2 :][:64].tobytes(), flip_a_bit)
    with pytest.raises(gpucache.CacheMiss, match="damaged"):
        gpucache.load(net, compile=False)
    assert loads(net, 2).reason.startswith("damaged")


def test_writes_to_an_opencl_buffer_take_turns(monkeypatch):
    """The crash that this prevents takes thousands of tries to show."""
    backend, inside, to_device = find_device("opencl").backend(), threading.Lock(), opencl.to_device
    memory = backend.allocate(8)

    def slowly(*arguments):
        assert inside.acquire(blocking=False)
        time.sleep(0.01)
        to_device(*arguments)
        inside.release()

    monkeypatch.setattr(opencl, "to_device", slowly)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: backend.write(memory, bytes([n]), n), range(8)))
    assert bytes(backend.read(memory, 8)) == bytes(range(8))


def test_many_large_ports_keep_their_own_data():
    writer, rng = ModelWriter(), np.random.default_rng(0)
    shapes = [(LARGE_PORT // (1 + 3 * (n % 2)),) for n in range(MAX_THREADS)]
    outputs = {f"y{n}": writer.op("NEG", [writer.input(f"x{n}", shape)], shape) for n, shape in enumerate(shapes)}
    with gpucache.load(writer.finish(outputs)) as model:
        for _ in range(2):
            inputs = {f"x{n}": rng.random(shape, np.float32) for n, shape in enumerate(shapes)}
            for name, result in model.run(inputs).items():
                np.testing.assert_array_equal(result, -inputs[name.replace("y", "x")])
