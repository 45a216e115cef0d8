"""Time a language model's step and its prefill, through `run` and with the cache carried.

MODEL is a .tflite file from LiteRT's converter. The step has 512 tokens in the cache. On a CPU the peer is LiteRT on
all cores, without its copies of the cache. On a GPU it is PyTorch, with --peer.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from ai_edge_litert.interpreter import Interpreter

import gpucache
from gpucache.frontends import tflite
from gpucache.frontends.tflite.file.constants import array_of
from gpucache.frontends.tflite.file.model import Tensor
from gpucache.frontends.tflite.file.packing import pack
from gpucache_tools import options, output
from gpucache_tools.reference import relative_error
from gpucache_tools.timing import in_turns

CACHED, STEPS, TURNS = 512, 32, 5
WORDS = 30_000
"""Tokens are drawn below this."""


class Run(NamedTuple):
    signature: str
    inputs: dict[str, Any]


@click.command(help=__doc__)
@click.argument("source", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.cache
@options.device
@options.precision
@options.tune("off")
@click.option("--peer", type=click.Choice(["llama_1b", "smollm2"]), help="The sizes of the model, for PyTorch.")
@click.option("--seconds", default=2.0, show_default=True, help="For each latency.")
@click.option("--check/--no-check", default=True, help="Compare the prefills and 32 steps with LiteRT first.")
def main(source: Path, peer: str | None, seconds: float, check: bool, **load: Any) -> None:
    with gpucache.load(source, carry=True, **load) as model:
        runs = list(conversation(model))
        output.line(f"{model.device}, {load['precision']}")
        if check:
            output.line(f"Off from LiteRT by at most {compare(model, dequantized(source), runs):.1e}")
        carried = sum(array.nbytes for array in model.carried.values())
        sizes = map(output.size, (model.session.nbytes, source.stat().st_size, carried))
        output.line("Device memory {}, for a file of {} and {} that are carried".format(*sizes))
        rows = []
        for title, run in (("A step", runs[-STEPS]), ("A prefill", runs[0])):
            ours = partial(model.signatures[run.signature].run, run.inputs)
            theirs = peer_of(run, peer) if model.device.info.limits.gpu else invoker(source, run)
            times = [float(np.median(turns)) for turns in in_turns([ours, *filter(None, [theirs])], TURNS, seconds)]
            ratio = [f"{times[0] / times[1]:.2f}"] if theirs else ["", ""]
            rows.append([title, *map(output.duration, times), *ratio])
    output.table(["Work", ">Ours", ">Peer", ">Ratio"], rows)


def conversation(model: gpucache.Model) -> Iterator[Run]:
    """Prefills of the longest kind, and then steps."""
    counts = {key: each.inputs["tokens"].descriptor.shape[1] for key, each in model.signatures.items()}
    prefill, rng = max(counts, key=counts.__getitem__), np.random.default_rng(0)
    starts = [(prefill, start) for start in range(0, CACHED, counts[prefill])]
    for key, start in starts + [("decode", CACHED + step) for step in range(STEPS)]:
        positions = np.arange(start, start + counts[key], dtype=np.int32)
        inputs: dict[str, Any] = {"tokens": rng.integers(0, WORDS, (1, counts[key]), np.int32), "input_pos": positions}
        if mask := model.signatures[key].inputs.get("mask"):
            visible = np.arange(mask.descriptor.shape[-1]) <= positions[:, None]
            inputs["mask"] = np.where(visible, np.float32(0), np.float32(-np.inf))[None, None]
        yield Run(key, inputs)


def dequantized(source: Path) -> bytes:
    """With float weights. For quantized ones LiteRT rounds the other factor too, which can move logits by a third."""
    model, floats = tflite.read(source.read_bytes()), dict[int, Any]()

    def plain(tensor: Tensor) -> Tensor:
        if tensor.data is None or (quant := tensor.quant) is None:
            return tensor
        if id(tensor.data) not in floats:
            steps = array_of(tensor).reshape(quant.scales.size, -1) - quant.zeros.astype(np.float32)[:, None]
            floats[id(tensor.data)] = (steps * quant.scales[:, None]).reshape(-1).view(np.uint8)
        return replace(tensor, type="FLOAT32", quant=None, data=floats[id(tensor.data)])

    graphs = [replace(graph, tensors=list(map(plain, graph.tensors))) for graph in model.subgraphs]
    return pack(replace(model, subgraphs=graphs), trailing_buffers=True)


def compare(model: gpucache.Model, data: bytes, runs: list[Run]) -> float:
    """The largest error, of each step's logits and of each carried tensor at the end."""
    litert, cache, errors = Interpreter(model_content=data, num_threads=os.cpu_count()), dict(model.carried), []
    for key, inputs in runs:
        wanted, got = litert.get_signature_runner(key)(**inputs, **cache), model.signatures[key].run(inputs)
        cache = {name: wanted[name] for name in cache}
        errors += [relative_error(array, wanted[name]) for name, array in got.items()]
    return max(errors + [relative_error(array, cache[name]) for name, array in model.carried.items()])


def invoker(source: Path, run: Run) -> Callable[[], object]:
    """It runs the signature in LiteRT, on the inputs that it has already."""
    litert = Interpreter(model_path=str(source), num_threads=os.cpu_count())
    runner = litert.get_signature_runner(run.signature)
    zeros = {name: np.zeros(detail["shape"], detail["dtype"]) for name, detail in runner.get_input_details().items()}
    runner(**zeros | run.inputs)
    return lambda: runner._interpreter_wrapper.Invoke(runner._subgraph_index)


def peer_of(run: Run, sizes: str | None) -> Callable[[], object] | None:
    if sizes is None:
        return None
    from torch_decoder import SIZES, captured

    return captured(SIZES[sizes], int(run.inputs["input_pos"][0]), len(run.inputs["input_pos"]))


if __name__ == "__main__":
    main()
