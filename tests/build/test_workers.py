"""A miss compiles, or ends in an error, whatever Python the application runs in."""

import os

import pytest

import gpucache
from gpucache.build import worker
from gpucache.build.workers import Workers
from gpucache_runtime import DeviceError
from support.caching import also_importing, elsewhere, scaling
from support.errands import abort, process_id, sleep

MISS = f"outcome({scaling(2, 8)!r})"


def customised(folder, code):
    """The environment of a Python that runs `code` when it starts."""
    (folder / "sitecustomize.py").write_text(code)
    return also_importing(folder)


@pytest.mark.parametrize("end", ["'\\n', flush=True", "''"])
def test_python_may_print_while_it_starts(tmp_path, end):
    printing = f"import sys\nif sys.flags.safe_path: print('Licensed to', 'x' * 100_000, end={end})"  # Only in workers.
    assert elsewhere(MISS, customised(tmp_path, printing) | {"GPUCACHE_BUILD_TIMEOUT": 60})["factor"] == 2


@pytest.mark.parametrize("frozen", [True, False])
def test_an_application_that_is_no_python_compiles_and_is_not_started_again(tmp_path, frozen):
    application, trace = tmp_path / "application", tmp_path / "started"
    application.write_text(f"#!/bin/sh\ntouch '{trace}'\n")
    application.chmod(0o755)
    report = elsewhere(f"sys.executable, sys.frozen = {str(application)!r}, {frozen}\n{MISS}")
    assert (report["factor"], report["origin"], trace.exists()) == (2, "compiled", False)
    hit = elsewhere(MISS, {"PATH": "", "POCL_CACHE_DIR": tmp_path / "pocl"})
    assert (hit["factor"], hit["hit"]) == (2, True)


def test_a_python_that_never_starts_is_given_up(tmp_path, monkeypatch):
    for name, value in customised(tmp_path, "import time\ntime.sleep(600)").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GPUCACHE_BUILD_TIMEOUT", "0.5")
    with pytest.raises(DeviceError, match=r"Python did not start within 0\.5 s"):
        gpucache.load(scaling(2, 8))


def test_a_driver_that_never_finishes_is_given_up(card, monkeypatch):
    with worker.Worker(card) as busy:
        first = busy.call(process_id)
        with monkeypatch.context() as patch, pytest.raises(DeviceError, match=r"did not finish within 0\.3 s"):
            patch.setenv("GPUCACHE_BUILD_TIMEOUT", "0.3")
            busy.call(sleep)
        assert busy.call(process_id) != first
        monkeypatch.setenv("GPUCACHE_BUILD_TIMEOUT", "soon")
        with pytest.raises(DeviceError, match="must be a number of seconds"):
            busy.call(abort)


def test_writing_to_a_dead_worker_fails_as_on_windows(card, monkeypatch):
    class Pipe:
        """Windows reports EINVAL where Linux reports EPIPE."""

        def __init__(self, pipe):
            self.pipe = pipe

        def __getattr__(self, method):
            def call(*arguments):
                try:
                    return getattr(self.pipe, method)(*arguments)
                except BrokenPipeError:
                    raise OSError(22, "Invalid argument") from None

            return call

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.close()

    def start(*arguments, popen=worker.subprocess.Popen, **options):
        started.append(popen(*arguments, **options))
        started[-1].stdin = Pipe(started[-1].stdin)
        return started[-1]

    started = []
    monkeypatch.setattr(worker.subprocess, "Popen", start)
    with worker.Worker(card) as dead:
        dead.call(process_id)
        started[0].kill()
        started[0].wait()
        with pytest.raises(DeviceError, match="the driver died"):
            dead.call(process_id)


def test_workers_are_free_again_after_a_task_has_failed(card):
    def task(member, errand):
        running.add(errand)
        try:
            return member.call(errand)
        finally:
            running.remove(errand)

    running = set()
    with Workers(card) as workers:
        with pytest.raises(DeviceError, match="Abort"):
            workers.map(task, [abort, sleep])
        assert not running
        assert workers.map(task, [process_id]) != [os.getpid()]
