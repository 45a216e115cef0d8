"""Puts many ops into one .tflite model, and compares what gpucache makes of it with LiteRT's reference kernels."""

from dataclasses import dataclass

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import gpucache
from gpucache.frontends.tflite.file.writer import ModelWriter

OPTIONS = {}
"""What every check loads its model with, unless it says otherwise."""
TOLERANCES = {"fp32": 2e-5, "mixed": 3e-3}
"""Of the largest value. A half has 11 bits."""


@dataclass(frozen=True)
class Tensor:
    index: int


def reference(data, kernels="BUILTIN_REF"):
    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=OpResolverType[kernels])
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, arrays):
    for detail, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [
        interpreter.get_tensor(detail["index"]) if detail["shape"].all() else np.empty(detail["shape"], detail["dtype"])
        for detail in interpreter.get_output_details()
    ]


class Ops:
    """An op's input is a Tensor, None if absent, an array (a constant), or a list or int (an int32 constant).

    Outputs are declared as scalars, so both sides have to infer every shape.
    """

    def __init__(self, seed=0, writer=None):
        self.w = writer or ModelWriter()
        self.rng = np.random.default_rng(seed)
        self.feeds, self.outputs, self.steps, self.wanted = {}, {}, {}, {}

    def random(self, *shape, dtype=np.float32, low=None, high=None):
        if np.dtype(dtype).kind == "b":
            return self.rng.random(shape) < 0.5
        if np.dtype(dtype).kind == "f":
            values = self.rng.normal(size=shape) if low is None else self.rng.uniform(low, high, shape)
            return np.asarray(values, dtype)
        limits = np.iinfo(dtype if np.dtype(dtype).itemsize <= 2 else np.int8)
        low, high = (limits.min, limits.max) if low is None else (low, high)
        return np.asarray(self.rng.integers(low, high, shape, endpoint=True), dtype)

    def feed(self, array, quant=None):
        """An input of the model that holds this array."""
        array, name = np.asarray(array), f"in{len(self.feeds)}"
        self.feeds[name] = array
        return Tensor(self.w.input(name, array.shape, array.dtype, quant))

    def input(self, *shape, quant=None, **kind):
        return self.feed(self.random(*shape, **kind), quant)

    def constant(self, array, quant=None, **more):
        return Tensor(self.w.constant(array, quant, **more))

    def variable(self, *shape, dtype=np.float32, quant=None):
        return Tensor(self.w.tensor(shape, dtype, quant, variable=True))

    def index(self, x):
        if x is None or isinstance(x, Tensor):
            return x.index if x else -1
        return self.w.constant(x if isinstance(x, np.ndarray | np.generic) else np.asarray(x, np.int32))

    def op(self, op, *inputs, dtype=None, quant=None, like=0, outputs=None, shape=(), **options):
        """Add an op. Its output has the type and quantization of input `like`, unless others are given.

        With `outputs`, a list of types, it returns a list.
        """
        indices = [self.index(x) for x in inputs]
        model = self.w.graph.tensors[indices[like]] if indices else None
        if dtype is None and outputs is None:
            dtype, quant = model.type, quant or (model.quant and (model.quant.scales, model.quant.zeros))
        results = [self.w.tensor(shape, kind, quant) for kind in ([dtype] if outputs is None else outputs)]
        self.w.node(op, indices, results, **options)
        return Tensor(results[0]) if outputs is None else [Tensor(index) for index in results]

    def case(self, op, *inputs, steps=0, **more):
        """Add an op whose outputs are checked. Integers may be off by `steps`."""
        result = self.op(op, *inputs, **more)
        for tensor in result if isinstance(result, list) else [result]:
            self.output(tensor, op, steps=steps)
        return result

    def output(self, tensor, label="out", *, steps=0, want=None):
        """`want` takes the place of LiteRT's result."""
        name = f"{label}_{len(self.outputs)}"
        self.outputs[name], self.steps[name] = tensor.index, steps
        if want is not None:
            self.wanted[name] = np.asarray(want)

    def expect(self, want, op, *inputs, **more):
        self.output(self.op(op, *inputs, **more), op, want=want)

    def finish(self):
        self.w.model.signatures.clear()
        return self.w.finish(self.outputs)

    def check(self, runs=1, kernels="BUILTIN_REF", **options):
        """Compare `runs` runs, each over poisoned scratch memory, and return the load's report."""
        data, options = self.finish(), OPTIONS | options
        tolerance = TOLERANCES[options.get("precision", "fp32")]
        litert = reference(data, kernels) if len(self.wanted) < len(self.outputs) else None
        with gpucache.load(data, **options) as model:
            for run in range(runs):
                model.session.fill_scratch(0xFF)
                got = model.run(**self.feeds)
                want = dict(zip(self.outputs, invoke(litert, self.feeds.values()), strict=True)) if litert else {}
                want |= self.wanted
                faults = {name: fault(got[name], x, self.steps[name], tolerance) for name, x in want.items()}
                assert not any(faults.values()), (run, {name: text for name, text in faults.items() if text})
            return model.report


def run(ops, **options):
    """The outputs of one run."""
    with gpucache.load(ops.finish(), **OPTIONS | options) as model:
        return model.run(**ops.feeds)


def subgraph(ops, build, *kinds):
    """A subgraph whose inputs have these types. `build` gets its Ops and its inputs, and returns its outputs."""
    inner = Ops(1, ops.w.subgraph())
    inputs = [Tensor(inner.w.input(f"x{n}", (), kind)) for n, kind in enumerate(kinds)]
    return inner.w.close([inner.index(x) for x in build(inner, *inputs)])


def fault(got, want, steps=0, tolerance=TOLERANCES["fp32"]):
    """How two arrays differ, or "" if they agree: floats to `tolerance` of the largest, integers to `steps`."""
    if got.shape != want.shape or (got.dtype != want.dtype and want.dtype.itemsize < 8):
        return f"{got.dtype}{got.shape} is not {want.dtype}{want.shape}"
    if got.dtype.kind not in "fc":
        error = np.abs(got.astype(np.int64) - want.astype(np.int64)).max(initial=0)
        return f"off by {error} in {np.mean(got != want):.1%}" if error > steps else ""
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return "differs where it is not finite"
    error = np.abs(got[finite] - want[finite]).max(initial=0) / max(np.abs(want[finite]).max(initial=0), 1e-3)
    return "" if error <= tolerance else f"off by {error:.2g}"
