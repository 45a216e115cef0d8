"""Builds graphs of primitives by hand, and runs them from encoded bytes."""

from dataclasses import replace

import numpy as np

from gpucache.compiler import compile_graph
from gpucache.compiler.codegen.assembly import assemble
from gpucache.compiler.ir.builder import Builder
from gpucache.compiler.ir.graph import Function, Graph, Terminal
from gpucache.compiler.passes import optimise
from gpucache.compiler.schedule.scheduler import schedule
from gpucache.compiler.target import Target
from gpucache.compiler.variants import variants, write
from gpucache_runtime import Device, Session, find_device
from gpucache_runtime.drivers.registry import drivers
from gpucache_schema import CompiledModel, DataType, Recipe, TensorDescriptor, decode, encode


class DictMemo:
    def __init__(self):
        self.tunings, self.programs = {}, {}
        self.tuning, self.keep_tuning = self.tunings.get, self.tunings.__setitem__
        self.program, self.keep_program = self.programs.get, self.programs.__setitem__


def opencl_device():
    """The default hardware if OpenCL sees it, and otherwise OpenCL's best."""
    return find_device().through(drivers()["opencl"]) or find_device("opencl")


def source_device():
    """The default device, as the driver sees it that the tests' source is written for unless they name one."""
    return find_device() if find_device().driver.name == "vulkan" else opencl_device()


def small_gpu(device=None):
    """The device, passed off as a GPU with 256 work items and 16 KiB of local memory."""
    device = device or source_device()
    items = min(device.info.limits.work_group_size, 256)
    limits = replace(device.info.limits, gpu=True, work_group_size=items, local_memory=16 << 10, compute_units=8)
    return Device(device.adapter, replace(device.info, limits=limits))


def first(options):
    return options[0]


def source_only(graph, device, pick=first, features=frozenset(), language=None, **recipe):
    """The model without binaries, with the variants that `pick` chooses."""
    info, recipe = device.target, Recipe(**recipe)
    features = features | frozenset(info.limits.features)
    target = Target(language or device.driver.language, info.limits, features, recipe.precision, recipe.storage)
    optimise(graph, target)
    plan = schedule(graph, target)
    return assemble(plan, [write(job, pick(variants(job, target)), target) for job in plan.jobs], info, target)


class Cases:
    """Many small computations in one graph, each with the result that NumPy gives."""

    def __init__(self, seed=0):
        self.b = Builder()
        self.rng = np.random.default_rng(seed)
        self.inputs, self.outputs = [], []
        self.feeds, self.expected = [], []
        self.variables = []

    def random(self, shape, dtype=np.float32):
        if np.dtype(dtype).kind == "f":
            return self.rng.normal(size=shape).astype(dtype)
        return self.rng.integers(max(np.iinfo(dtype).min, -20000), min(np.iinfo(dtype).max, 20000), shape, dtype)

    def input(self, shape, dtype=np.float32, data=None):
        """The value, and the array that it will hold."""
        self.feeds.append(self.random(shape, dtype) if data is None else np.asarray(data, dtype))
        return self._terminal(self.inputs, f"in{len(self.inputs)}", dtype, shape), self.feeds[-1]

    def expect(self, name, value, array):
        self.b.block.moves.append((self._terminal(self.outputs, name, value.dtype, value.shape), value))
        self.expected.append(np.asarray(array).reshape(value.shape))

    def map(self, formula, *operands, dtype=np.float32):
        named = dict(zip("ab", operands, strict=False))
        return self.b.elementwise(lambda **elements: formula(*elements.values()), dtype, named)

    def graph(self):
        return Graph([Function("", 0, self.inputs, self.outputs, self.b.block)], self.variables)

    def source_only(self, device=None, pick=first, features=frozenset(), language=None, **recipe):
        return source_only(self.graph(), device or source_device(), pick, features, language, **recipe)

    def compile(self, device=None, memo=None, **recipe):
        return compile_graph(self.graph, Recipe(**recipe), device or find_device(), memo or DictMemo())[0]

    def check(self, model, device=None, tolerance=1e-5):
        """Run the model from its encoded bytes, over poisoned scratch memory. Integers must be exact."""
        with Session(decode(encode(model), CompiledModel), device or find_device()) as session:
            session.fill_scratch(0xFF)
            self.compare(session.run("", self.feeds), tolerance)

    def compare(self, results, tolerance=1e-5):
        wrong = {}
        for terminal, got, want in zip(self.outputs, results, self.expected, strict=True):
            error = np.abs(got.astype(np.float64) - want).max() / max(np.abs(want).max(), 1e-30)
            if not error <= (tolerance if got.dtype.kind == "f" else 0):
                wrong[terminal.name] = float(error)
        assert not wrong, wrong

    def _terminal(self, terminals, name, dtype, shape):
        value = self.b.placeholder(dtype, shape)
        terminals.append(Terminal(value, name, len(terminals), TensorDescriptor(DataType.of(dtype), value.shape)))
        return value
