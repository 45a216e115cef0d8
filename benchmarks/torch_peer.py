"""The same networks and weights in PyTorch, with batch norm folded, replayed as a CUDA graph.

The forms are eager, with cuDNN's best algorithms in both memory formats, and `torch.compile` in its default mode.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from measures import REPLAYS
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from workloads import Case, Workload, read_case

from gpucache_tools.networks.layers import Layer, Network
from gpucache_tools.timing import median_seconds

ACTIVATIONS: dict[str, Any] = {"": lambda x: x, "RELU": torch.relu_, "RELU6": lambda x: functional.relu6(x, True)}


def latency(workload: Workload, case: Path, budget: float) -> dict[str, Any]:
    """Of the fastest form. By default cuDNN may round fp32 to TF32, so that is checked as half is."""
    results, sample = {}, read_case(case)
    for form, (graph, output, _) in _captured(workload, case).items():
        seconds = _replayed(graph.replay, budget)
        results[form] = {"value": seconds, "error": sample.check([output.float().cpu().numpy()], "fp16")}
    best = min(results, key=lambda form: results[form]["value"])
    each = {form: result["value"] for form, result in results.items()}
    return results[best] | {"form": best, "each": each, "torch": str(torch.__version__)}


@functools.cache
def _captured(workload: Workload, path: Path) -> dict[str, tuple[Any, Any, object]]:
    """For each form: its graph, its output, and the function that holds its weights."""
    torch.backends.cudnn.benchmark = True
    network, case = workload.network(), read_case(path)
    dtype = torch.float32 if workload.precision == "fp32" else torch.float16
    forms = {"eager": prepare(network, case, "cuda", dtype, torch.contiguous_format)}
    if case.inputs[0].ndim == 4:
        forms["eager, channels last"] = prepare(network, case, "cuda", dtype, torch.channels_last)
    with torch.no_grad():
        forms["torch.compile"] = torch.compile(make_fx([*forms.values()][-1])())
        return {form: (*capture(forward), forward) for form, forward in forms.items()}


def half_rate() -> dict[str, float]:
    """Operations in a second, in a large half-precision product."""
    matrix = torch.randn(4096, 4096, device="cuda", dtype=torch.float16)
    return {"half": 2 * 4096**3 / _replayed(lambda: matrix @ matrix, 0.2)}


def prepare(network: Network, case: Case, device: str, dtype: Any, memory_format: Any) -> Callable[[], Any]:
    """Put the inputs and the weights on the device, and return the forward pass."""

    def upload(array: Any) -> Any:
        tensor = torch.tensor(array).to(device, dtype if array.dtype.kind == "f" else None)
        return tensor.permute(0, 3, 1, 2).contiguous(memory_format=memory_format) if array.ndim == 4 else tensor

    ports = [layer for layer in network.layers if layer.kind == "input"]
    inputs = dict(zip(ports, map(upload, case.inputs), strict=True))
    weights = {layer: list(map(upload, layer.weights)) for layer in network.layers if layer not in inputs}
    last_reader = {x: layer for layer in network.layers for x in layer.inputs}

    def forward() -> Any:
        values = dict(inputs)
        for layer, own in weights.items():
            values[layer] = _apply(layer, dtype, *(values[x] for x in layer.inputs), *own)
            for x in layer.inputs:
                if last_reader[x] is layer:
                    values.pop(x, None)  # So that its memory is reused, as in a module.
        return values[network.layers[-1]]

    return forward


def _apply(layer: Layer, dtype: Any, x: Any, *more: Any) -> Any:
    options = layer.options
    match layer.kind:
        case "conv" | "depthwise":
            groups = layer.shape[-1] if layer.kind == "depthwise" else 1
            y = functional.conv2d(x, *more, stride=options["stride"], padding=options["size"] // 2, groups=groups)
            return ACTIVATIONS[options["act"]](y)
        case "max_pool":
            return functional.max_pool2d(x, options["size"], options["stride"], options["size"] // 2)
        case "average":
            return functional.adaptive_avg_pool2d(x, 1).flatten(1)
        case "add":
            return ACTIVATIONS[options["act"]](x + more[0])
        case "dense":
            return functional.linear(x, *more)
        case "gelu":
            return functional.gelu(x)
        case "embed":
            return functional.embedding(x, more[0]) + more[1]
        case "layer_norm":
            return functional.layer_norm(x, layer.shape[-1:], *more, eps=options["epsilon"])
        case "mask_bias":
            return ((1 - x.to(dtype)) * options["hidden"]).view(layer.shape)
        case "attention":
            heads = (t.unflatten(2, (options["heads"], -1)).transpose(1, 2) for t in (x, *more[:2]))
            return functional.scaled_dot_product_attention(*heads, attn_mask=more[2]).transpose(1, 2).flatten(2)
    raise ValueError(layer.kind)


def capture(forward: Callable[[], Any]) -> tuple[Any, Any]:
    """cuDNN picks its algorithms in the first runs, which must come before the capture and on a side stream."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = forward()
    return graph, output


def _replayed(launch: Callable[[], object], budget: float) -> float:
    def run() -> None:
        for _ in range(REPLAYS):
            launch()
        torch.cuda.synchronize()

    return median_seconds(run, budget) / REPLAYS
