"""LiteRT's Interpreter, method for method."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpucache.api.report import Report
from gpucache.errors import OptionError
from gpucache.interpreter.arguments import OpResolverType, check_arguments
from gpucache.interpreter.details import op_details
from gpucache.interpreter.engine import Engine
from gpucache.interpreter.held_model import HeldModel
from gpucache.interpreter.runner import SignatureRunner, indices
from gpucache_runtime import InputError


class Interpreter:
    """`ai_edge_litert.interpreter.Interpreter` on a device. It also takes the options of `gpucache.load`.

    `allocate_tensors` opens the device, and loads the model for the shapes that its inputs have then. From the
    second resize on, the axes that changed get ranges, so that few further shapes need a compile.
    As with LiteRT's, one thread at a time may use it.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: Any = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        **options: Any,
    ) -> None:
        check_arguments(num_threads, experimental_op_resolver_type)
        if model_path and model_content:
            raise OptionError("give model_path or model_content, not both")
        if not (model_path or model_content or options.get("name")):
            raise OptionError("give model_path or model_content, or the name= that a model was precompiled under")
        source = os.path.abspath(os.fsdecode(model_path)) if model_path else model_content or None
        self.experimental_compress_quantization_zero_points = compress = experimental_compress_quantization_zero_points
        self._held = HeldModel(source, options, experimental_preserve_all_tensors)
        self._engine = Engine(self._held, compress)
        self._main = self._engine.signatures[0]

    @property
    def report(self) -> Report:
        """What the load for the current shapes did. Asking before `allocate_tensors` does that load."""
        return self._engine.model(self._main.subgraph).report

    def allocate_tensors(self) -> None:
        self._engine.allocate(self._main.subgraph)

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        """`input_index` is the tensor's index, as in the details. `strict` allows only the axes that the file does."""
        sizes = np.array(tensor_size, np.int32)
        if sizes.ndim != 1:
            raise InputError(f"a shape is a list of sizes, not {tensor_size!r}")
        self._engine.resize(self._main.subgraph, input_index, tuple(sizes.tolist()), strict)

    def get_input_details(self) -> list[dict[str, Any]]:
        return [self._engine.details(self._main.subgraph, port.index) for port in self._main.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [self._engine.details(self._main.subgraph, port.index) for port in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        """The file's numeric tensors."""
        if not 0 <= subgraph_index < self.num_subgraphs():
            raise InputError(f"there is no subgraph {subgraph_index}; the model has {self.num_subgraphs()}")
        return [self._engine.details(*place) for place in self._engine.tensors if place[0] == subgraph_index]

    def num_subgraphs(self) -> int:
        return 1 + max((subgraph for subgraph, _ in self._engine.tensors), default=0)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copy `value`, which must have the tensor's own type and shape."""
        self._engine.set(self._main.subgraph, tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy of an input, an output, a variable, a constant or a preserved tensor."""
        return self._engine.array(subgraph_index or self._main.subgraph, tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that returns the tensor's memory on the host, to write or read in place."""
        return lambda: self._engine.array(self._main.subgraph, tensor_index).view()

    def invoke(self) -> None:
        self._engine.invoke(self._main)

    def reset_all_variables(self) -> None:
        self._engine.reset_variables()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        listed = self._get_full_signature_list()
        return {key: {side: list(tensors) for side, tensors in sides.items()} for key, sides in listed.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """Without a key, that of the only signature."""
        signatures = {signature.key: signature for signature in self._engine.signatures if signature.key}
        if signature_key is None and len(signatures) == 1:
            [signature_key] = signatures
        if signature_key not in signatures:
            raise InputError(f"signature_key must be one of the model's, {list(signatures)}, not {signature_key!r}")
        return SignatureRunner(self._engine, signatures[signature_key])

    # These are private in LiteRT, but programs call them.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            signature.key: {"inputs": indices(signature.inputs), "outputs": indices(signature.outputs)}
            for signature in self._engine.signatures
            if signature.key
        }

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> dict[str, Any]:
        return self._engine.details(int(subgraph_index) or self._main.subgraph, int(tensor_index))

    def _get_ops_details(self) -> list[dict[str, Any]]:
        graph = self._held.file.subgraphs[self._main.subgraph]
        return [op_details(graph, index) for index in range(len(graph.operators))]

    def _get_op_details(self, op_index: int) -> dict[str, Any]:
        graph = self._held.file.subgraphs[self._main.subgraph]
        if not 0 <= op_index < len(graph.operators):
            raise InputError(f"there is no op {op_index}; the model has {len(graph.operators)}")
        return op_details(graph, int(op_index))

    def close(self) -> None:
        """Free the device memory now, rather than when the interpreter is collected."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
