"""Models whose shapes follow ranges or data. One load is compared with LiteRT over several runs."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import gpucache
from gpucache import Dim
from gpucache.dims import input_shape
from gpucache.frontends.tflite import lower, read
from gpucache_schema import Recipe
from support import graphs
from support.litert import OPTIONS, TOLERANCES, Ops, fault, invoke


def resized(data, arrays, kernels="BUILTIN_REF"):
    """LiteRT's outputs for inputs of any shape."""
    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=OpResolverType[kernels])
    for detail, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    return invoke(interpreter, arrays)


class Varying(Ops):
    """`sizes` gives each Dim its size in each run. An input's shape may hold those Dims."""

    def __init__(self, sizes=None, runs=None, seed=0):
        super().__init__(seed)
        self.sizes = sizes or {}
        self.runs = [{} for _ in range(runs or len(next(iter(self.sizes.values()))))]
        self.shapes = {}

    def input(self, *shape, quant=None, **kind):
        def at(run):
            return [self.sizes[axis][run] if isinstance(axis, Dim) else axis for axis in shape]

        if any(isinstance(axis, Dim) for axis in shape):
            self.shapes[f"in{len(self.feeds)}"] = shape
        return self.each(*(self.random(*at(run), **kind) for run in range(len(self.runs))), quant=quant)

    def feed(self, array, quant=None):
        return self.each(*[np.asarray(array)] * len(self.runs), quant=quant)

    def each(self, *values, quant=None):
        """An input with one value for each run. Python's integers are int32."""
        arrays = [x if isinstance(x, np.ndarray | np.generic) else np.asarray(x, np.int32) for x in values]
        for run, array in zip(self.runs, arrays, strict=True):
            run[f"in{len(self.feeds)}"] = np.asarray(array)
        return super().feed(arrays[0], quant)

    def size(self, x, axis):
        """As converters read it."""
        shape = self.op("SHAPE", x, dtype=np.int32, outType=2)
        return self.op("STRIDED_SLICE", shape, [axis], [axis + 1], [1], shrinkAxisMask=1)

    def pack(self, *scalars):
        return self.op("PACK", *scalars, dtype=np.int32, valuesCount=len(scalars))

    def load(self, **options):
        return gpucache.load(self.finish(), shapes=self.shapes or None, **OPTIONS | options)

    def source_only(self, device, *choices, **recipe):
        """As `graphs.source_only`."""
        shapes = tuple(input_shape(name, shape) for name, shape in self.shapes.items())
        return graphs.source_only(lower(read(self.finish()), Recipe(shapes=shapes), {}), device, *choices, **recipe)

    def compare(self, run, results, kernels="BUILTIN_REF", tolerance=TOLERANCES["fp32"]):
        wanted = resized(self.finish(), list(run.values()), kernels)
        pairs = zip(self.outputs, results, wanted, strict=True)
        faults = {name: fault(got, want, self.steps[name], tolerance) for name, got, want in pairs}
        shapes = [array.shape for array in run.values()]
        assert not any(faults.values()), (shapes, {name: text for name, text in faults.items() if text})

    def check(self, kernels="BUILTIN_REF", **options):
        """Each run is over poisoned scratch memory. Returns the load's report."""
        tolerance = TOLERANCES[(OPTIONS | options).get("precision", "fp32")]
        with self.load(**options) as model:
            for run in self.runs:
                model.session.fill_scratch(0xFF)
                self.compare(run, model.run(**run).values(), kernels, tolerance)
            return model.report


def every_family():
    """With each size of a product as a range, and rows that vary in a reduction and in elementwise code."""
    rows, columns = Dim("rows", 21), Dim("columns", 12)
    ops = Varying({rows: (21, 1, 7, 16), columns: (12, 1, 9, 8)})
    x, image = ops.input(2, rows, columns), ops.input(1, rows, columns, 3)
    scores = ops.op("SOFTMAX", ops.op("BATCH_MATMUL", x, x, adjY=True), beta=0.1)
    ops.case("ADD", ops.op("BATCH_MATMUL", scores, x), ops.op("MEAN", x, [1], keepDims=True))
    half = ops.op("CONV_2D", image, ops.random(8, 3, 3, 3), ops.random(8), strideH=2, strideW=2)
    spread = ops.op("DEPTHWISE_CONV_2D", half, ops.random(1, 3, 3, 8), ops.random(8), strideH=1, strideW=1)
    ops.case("FULLY_CONNECTED", ops.op("CONCATENATION", spread, half, axis=3), ops.random(5, 16), ops.random(5))
    ops.case("PAD", ops.op("TRANSPOSE", x, [0, 2, 1]), [[0, 0], [1, 0], [0, 2]])
    return ops


def attention():
    """At lengths that 8, 4, 2 and none of those divide."""
    tokens = Dim("tokens", 64, min=35)
    ops = Varying({tokens: (64, 44, 38, 35)})
    x = ops.input(2, tokens, 16)
    ops.case("BATCH_MATMUL", ops.op("SOFTMAX", ops.op("BATCH_MATMUL", x, x, adjY=True), beta=0.02), x)
    return ops
