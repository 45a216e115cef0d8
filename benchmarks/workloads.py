"""The models that are timed, each with inputs and the outputs that LiteRT's CPU kernels give for them."""

import os
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from gpucache.frontends import tflite
from gpucache.frontends.tflite.outline import outline
from gpucache_schema import Error, TensorDescriptor
from gpucache_tools.arrays import real_values, sample_inputs
from gpucache_tools.networks import architectures
from gpucache_tools.networks.export import to_tflite
from gpucache_tools.networks.layers import Network
from gpucache_tools.reference import default_tolerance, is_quantized, litert_tensors, relative_error


class Workload(NamedTuple):
    model: str
    """A function of `architectures`, or the path of a .tflite file."""
    batch: int = 1
    precision: str = "fp32"
    tune: str = "quick"
    tokens: int = 0
    """For an encoder, if not its usual number."""

    @property
    def stem(self) -> str:
        """Of its files. Precision and tuning make no difference to those."""
        return f"{Path(self.model).stem}-{self.batch}-{self.tokens}"

    def network(self) -> Network:
        return getattr(architectures, self.model)(batch=self.batch, **({"tokens": self.tokens} if self.tokens else {}))


class Case(NamedTuple):
    source: Path
    inputs: list[NDArray[Any]]
    expected: list[tuple[NDArray[Any], TensorDescriptor]]
    quantized: bool
    spread: float = 0
    """How far LiteRT's XNNPACK is from `expected`. Some float models magnify rounding past the usual tolerance."""

    def check(self, outputs: Sequence[NDArray[Any]], precision: str) -> float:
        """The largest relative error. Raises if it is too large for a timing to mean anything."""
        error = max(
            relative_error(real_values(got, descriptor), real_values(expected, descriptor))
            for got, (expected, descriptor) in zip(outputs, self.expected, strict=True)
        )
        if error > max(default_tolerance(precision, self.quantized), 2 * self.spread):
            raise Error(f"the outputs are off by {error:.2g}")
        return error


def write_case(workload: Workload, folder: Path) -> Path:
    """A pickled Case. One that the folder already has is kept."""
    source = Path(workload.model)
    path = folder / f"{workload.stem}.case"
    if path.exists():
        return path
    if seeded := source.suffix != ".tflite":
        source = path.with_suffix(".tflite")
        source.write_bytes(to_tflite(workload.network()))
    data = source.read_bytes()
    model = tflite.read(data)
    signature, quantized = outline(model, "")[0][0], is_quantized(model)
    inputs = sample_inputs({port.name: port for port in signature.inputs})
    if seeded and "ids" in inputs:
        inputs["ids"] = np.random.default_rng(0).integers(1000, 20000, inputs["ids"].shape, np.int32)
    spread = 0.0
    if seeded:  # LiteRT's other kernels would take minutes, and keep every tensor.
        arrays = xnnpack_runner(source, list(inputs.values()), os.cpu_count() or 1)()
    else:
        tensors = litert_tensors(data, signature, inputs, quantized)
        arrays = [tensors[port.index] for port in signature.outputs]
        if not quantized:
            spread = max(map(relative_error, xnnpack_runner(source, list(inputs.values()), 1)(), arrays))
    expected = [(array, port.descriptor) for array, port in zip(arrays, signature.outputs, strict=True)]
    path.write_bytes(pickle.dumps(Case(source, list(inputs.values()), expected, quantized, spread)))
    return path


def xnnpack_runner(source: Path, arrays: Sequence[NDArray[Any]], threads: int) -> Callable[[], list[NDArray[Any]]]:
    interpreter = Interpreter(source, num_threads=threads)
    inputs = [detail["index"] for detail in interpreter.get_input_details()]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]
    for index, array in zip(inputs, arrays, strict=True):
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()

    def run() -> list[NDArray[Any]]:
        for index, array in zip(inputs, arrays, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def read_case(path: str | Path) -> Case:
    return pickle.loads(Path(path).read_bytes())
