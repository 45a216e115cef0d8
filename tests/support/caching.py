"""Small models, other processes and other drivers, for the tests of the cache."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import gpucache
from gpucache.frontends.tflite.file.writer import ModelWriter
from gpucache_runtime import Device
from support.graphs import opencl_device

WIDTH = 1024
PRELUDE = """
import json, sys, warnings
import numpy as np
import gpucache

def factor(model):
    (port,) = model.inputs.values()
    return float(model.run(np.ones(port.descriptor.shape, np.float32))["y"].flat[0])

def outcome(*source, **options):
    with warnings.catch_warnings(record=True, action="always") as caught, gpucache.load(*source, **options) as model:
        print(json.dumps(vars(model.report) | {"factor": factor(model), "warnings": [str(w.message) for w in caught]}))
"""


def weights(factor, width=WIDTH):
    return (factor + np.arange(width) / width).astype(np.float32)


def scaling(factor, width=WIDTH):
    """y = x * weights. The first weight is `factor`. All such models of one width have the same kernel."""
    writer = ModelWriter()
    x = writer.input("x", (1, width))
    return writer.finish({"y": writer.op("MUL", [x, writer.constant(weights(factor, width))], (1, width))})


def factor(model):
    """Which `scaling` model this is, judged by its whole result."""
    shape = model.inputs["x"].descriptor.shape
    (y,) = model.run(np.ones(shape, np.float32)).values()
    np.testing.assert_array_equal(y, np.broadcast_to(weights(float(y.flat[0]), shape[-1]), shape))
    return float(y.flat[0])


def loads(source, expected, **options):
    """Load, check the result, and return the report."""
    with gpucache.load(source, **options) as model:
        assert factor(model) == expected
        return model.report


def start(code, env=None, **popen):
    """A Python process that runs PRELUDE and `code`. None in `env` unsets a variable."""
    env = {name: str(value) for name, value in (os.environ | (env or {})).items() if value is not None}
    command = [sys.executable, "-c", PRELUDE + code]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen)


def also_importing(folder):
    """The settings of a process that finds this folder's modules first."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def finish(process):
    """What it printed as JSON."""
    out, err = process.communicate(timeout=240)
    assert process.returncode == 0, err
    return json.loads(out)


def elsewhere(code, env=None, **popen):
    return finish(start(code, env, **popen))


def other_driver(**identity):
    """The default hardware, as OpenCL would describe it after an update."""
    device = opencl_device()
    return Device(device.handle, replace(device.info, identity=replace(device.info.identity, **identity)))


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def footprint(path):
    """The rows of each table, and the bytes of all that lies in the cache's folder."""
    tables = [name for (name,) in sql(path, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    rows = {table: sql(path, f"SELECT count(*) FROM {table}")[0][0] for table in tables}
    return rows, {file.name: file.stat().st_size for file in Path(path).parent.rglob("*") if file.is_file()}


def damage_chunk(path, content, change):
    """Apply `change` to the stored chunk that holds `content`."""
    [(rowid, data)] = sql(path, "SELECT rowid, data FROM chunks WHERE instr(data, ?)", content)
    sql(path, "UPDATE chunks SET data = ? WHERE rowid = ?", change(data), rowid)


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 4]) + data[middle + 1 :]
