"""What is compared with what, and the targets."""

from collections.abc import Iterator
from typing import NamedTuple

from workloads import Workload

from gpucache_runtime import Device

PEERS = {
    "xnnpack_in_turns": "LiteRT, XNNPACK",
    "litert_gpu": "LiteRT, GPU",
    "litert_gpu_start": "LiteRT, GPU",
    "bare_start": "bare process",
    "pytorch": "PyTorch",
    "live_set": "largest live set",
    "on_device": "its kernels alone",
    "fully_tuned": "tune=full",
}
BESIDE_XNNPACK = "in_turns", "xnnpack_in_turns"
BESIDE_LITERT_GPU = "host_to_host", "litert_gpu"
START = "MobileNetV2, process start to first result"
LARGE_WORK = (
    ("resnet50", "resnet", "ResNet-50", 1, 0, 0.7),
    ("resnet50", "resnet-32", "ResNet-50", 32, 0, 1.0),
    ("resnet50", "resnet-128", "ResNet-50", 128, 0, 1.0),
    ("mobilenet_v2", "mobilenet-64", "MobileNetV2", 64, 0, 0.6),
    ("bert_base", "bert", "BERT-base", 1, 384, 0.9),
    ("bert_base", "bert-32", "BERT-base", 32, 384, 1.0),
    ("bert_base", "bert-4096", "BERT-base", 1, 4096, 1.1),
)
"""The model, the row's name and title, the batch, the tokens and the target."""


class Row(NamedTuple):
    name: str
    title: str
    workload: Workload
    ours: str
    """This and `peer` name methods of Meter."""
    peer: str
    target: float
    """The most for our value over the peer's. Without a peer or with `excess`, the most in seconds."""
    excess: bool = False
    """Whether the target is for our value minus the peer's."""

    @property
    def peer_workload(self) -> Workload:
        return self.workload._replace(tune="full") if self.peer == "fully_tuned" else self.workload


def rows(device: Device, tune: str, half: str) -> list[Row]:
    """Those that time compiling come first, and PyTorch's last."""
    if device.driver.name == "vulkan":
        return _vulkan_rows(tune)
    gpu = device.info.limits.gpu
    net, untuned = Workload("mobilenet_v2", tune=tune), Workload("mobilenet_v2", tune="off")
    both = [
        Row("cold", f"{START}, nothing cached", untuned, "cold_start", "", 3 if gpu else 30),
        Row("tune", "MobileNetV2, precompile --tune quick", Workload(net.model), "tuning", "", 60 if gpu else 180),
        Row("start-excess", START, net, "cached_start", "bare_start", 0.08 if gpu else 0.3, excess=True),
        Row("arena", "MobileNetV2, intermediate tensors", net, "arena", "live_set", 1.2),
        Row("rules", "MobileNetV2, tune=off", untuned, "enqueued", "fully_tuned", 1.3),
    ]
    if not gpu:
        return [
            *both,
            Row("mobilenet", "MobileNetV2 fp32", net, *BESIDE_XNNPACK, 1.0),
            Row("resnet", "ResNet-50 fp32", Workload("resnet50", tune=tune), *BESIDE_XNNPACK, 1.2),
            Row("encoder", "MiniLM fp32, 128 tokens", Workload("encoder", tune=tune), *BESIDE_XNNPACK, 1.0),
        ]
    resnet, encoder = Workload("resnet50", 1, half, tune), Workload("encoder", 1, half, tune)
    batch, large = resnet._replace(batch=32), f"ResNet-50 {half}, batch 32"
    return [
        *both,
        Row("start-bare", START, net, "cached_start", "bare_start", 1.1),
        Row("start-litert", START, net, "cached_start", "litert_gpu_start", 0.45),
        Row("mobilenet", "MobileNetV2 fp32, host to host", net, *BESIDE_LITERT_GPU, 0.2),
        Row("mobilenet-opencl", "MobileNetV2 fp32, host to host, OpenCL", net, "through_opencl", "litert_gpu", 0.35),
        Row("transfer", f"{large}, run", batch, "host_to_host", "on_device", 1.3e-3, excess=True),
        Row("overlap", f"{large}, enqueue from the host", batch, "enqueued_from_host", "on_device", 0, excess=True),
        Row("enqueue", f"ResNet-50 {half}, batch 1, enqueue", resnet, "enqueued", "on_device", 3e-5, excess=True),
        Row("mobilenet-device", "MobileNetV2 fp32 (peer: TF32)", net, "enqueued", "pytorch", 0.6),
        Row("encoder", f"MiniLM {half}, 128 tokens", encoder, "enqueued", "pytorch", 1.0),
        *_large_work(tune, half),
    ]


def _vulkan_rows(tune: str) -> list[Row]:
    """LiteRT's GPU accelerator uses the same driver."""
    net, resnet, encoder = (Workload(model, tune=tune) for model in ("mobilenet_v2", "resnet50", "encoder"))
    return [
        Row("start-litert", START, net, "cached_start", "litert_gpu_start", 0.6),
        Row("mobilenet", "MobileNetV2 fp32, host to host", net, *BESIDE_LITERT_GPU, 0.35),
        Row("resnet", "ResNet-50 fp32, host to host", resnet, *BESIDE_LITERT_GPU, 0.5),
        Row("encoder", "MiniLM fp32, 128 tokens, host to host", encoder, *BESIDE_LITERT_GPU, 0.5),
    ]


def _large_work(tune: str, half: str) -> Iterator[Row]:
    for model, name, title, batch, tokens, target in LARGE_WORK:
        sizes = f"{batch} x {tokens:,} tokens" if tokens else f"batch {batch}"
        workload = Workload(model, batch, half, tune, tokens)
        yield Row(name, f"{title} {half}, {sizes}", workload, "enqueued", "pytorch", target)


def vit_row(path: str, tune: str) -> Row:
    return Row("vit", "ViT-base fp32", Workload(path, tune=tune), *BESIDE_XNNPACK, 1.0)
