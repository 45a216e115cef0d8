"""A Llama in PyTorch, with seeded weights in half precision, as a CUDA graph. Its data stays on the device."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch_peer import capture

from gpucache_tools.timing import median_seconds


class Sizes(NamedTuple):
    layers: int
    width: int
    inner: int
    heads: int
    kv_heads: int
    words: int


SIZES = {"llama_1b": Sizes(16, 2048, 8192, 32, 8, 128_256), "smollm2": Sizes(30, 576, 1536, 9, 3, 49_152)}


def captured(sizes: Sizes, start: int, count: int) -> Callable[[], None]:
    """The faster of eager and torch.compile. It reads that many tokens from that position on, and waits.

    Its cache is just as long as they need. As in the converter's files, only a step gives logits, and a
    prefill ends when it has filled the last cache.
    """
    _, width, inner, heads, kv_heads, words = sizes
    depth = width // heads

    def seeded(*shape: int) -> Any:
        return torch.randn(shape, device="cuda", dtype=torch.half) / shape[-1] ** 0.5

    def rotated(x: Any) -> Any:
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)

    def forward() -> Any:
        x = table[tokens]
        for number, (qkv, out, gate_and_up, down, cache) in enumerate(layers, 1):
            projected = functional.linear(functional.rms_norm(x, [width], gains), qkv).view(1, count, -1, depth)
            turned = rotated(projected.transpose(1, 2)[:, : heads + kv_heads])
            cache[0, :, :, start:], cache[1, :, :, start:] = turned[:, heads:], projected.transpose(1, 2)[:, -kv_heads:]
            if count > 1 and number == len(layers):
                return cache
            mixed = functional.scaled_dot_product_attention(
                turned[:, :heads], *cache, is_causal=count > 1, enable_gqa=True
            )
            x = torch.addmm(x, mixed.transpose(1, 2).reshape(count, width), out.T)
            gate, up = functional.linear(functional.rms_norm(x, [width], gains), gate_and_up).chunk(2, -1)
            x = torch.addmm(x, functional.silu(gate) * up, down.T)
        return functional.linear(functional.rms_norm(x, [width], gains), table)

    torch.manual_seed(0)
    shapes = [((heads + 2 * kv_heads) * depth, width), (width, width), (2 * inner, width), (width, inner)]
    layers = [
        [seeded(*shape) for shape in [*shapes, (2, 1, kv_heads, start + count, depth)]] for _ in range(sizes.layers)
    ]
    table, gains, (cos, sin) = seeded(words, width), seeded(width), seeded(2, count, depth // 2)
    tokens = torch.arange(count, device="cuda")
    graphs = [capture(function)[0] for function in (forward, torch.compile(forward))]

    def replayer(graph: Any) -> Callable[[], None]:
        def replay(keep: object = forward) -> None:  # The graph needs the tensors that `forward` holds.
            graph.replay()
            torch.cuda.synchronize()

        return replay

    return min(map(replayer, graphs), key=lambda replay: median_seconds(replay, 0.2))
