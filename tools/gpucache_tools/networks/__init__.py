"""Well-known networks as .tflite bytes with seeded weights, for the demo, the benchmarks and the tests.

Each takes the keywords of its namesake in `architectures`.
"""

from typing import Any

from gpucache_tools.networks import architectures
from gpucache_tools.networks.export import to_tflite


def mobilenet_v1(**sizes: Any) -> bytes:
    return to_tflite(architectures.mobilenet_v1(**sizes))


def mobilenet_v2(**sizes: Any) -> bytes:
    return to_tflite(architectures.mobilenet_v2(**sizes))


def resnet50(**sizes: Any) -> bytes:
    return to_tflite(architectures.resnet50(**sizes))


def encoder(*, free: bool = False, **sizes: Any) -> bytes:
    """With `free`, it takes any batch and up to `tokens` tokens."""
    return to_tflite(architectures.encoder(**sizes), free_sizes=free)
