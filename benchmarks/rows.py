"""What is compared with what, and the targets."""

from typing import NamedTuple

from workloads import Workload

PEERS = {
    "xnnpack": "LiteRT, XNNPACK",
    "litert_gpu": "LiteRT, GPU",
    "litert_gpu_start": "LiteRT, GPU",
    "bare_start": "bare process",
    "pytorch": "PyTorch, CUDA graph",
    "live_set": "largest live set",
    "on_device": "its kernels alone",
    "fully_tuned": "tune=full",
}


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


def rows(gpu: bool, tune: str, half: str) -> list[Row]:
    """Those that time compiling come first, and PyTorch's last."""
    net, untuned = Workload("mobilenet_v2", tune=tune), Workload("mobilenet_v2", tune="off")
    start = "MobileNetV2, process start to first result"
    both = [
        Row("cold", f"{start}, nothing cached", untuned, "cold_start", "", 3 if gpu else 30),
        Row("tune", "MobileNetV2, precompile --tune quick", Workload(net.model), "tuning", "", 60 if gpu else 180),
        Row("start-excess", start, net, "cached_start", "bare_start", 0.08 if gpu else 0.3, excess=True),
        Row("arena", "MobileNetV2, intermediate tensors", net, "arena", "live_set", 1.2),
        Row("rules", "MobileNetV2, tune=off", untuned, "on_device", "fully_tuned", 1.3),
    ]
    if not gpu:
        return [
            *both,
            Row("mobilenet", "MobileNetV2 fp32", net, "host_to_host", "xnnpack", 1.2),
            Row("resnet", "ResNet-50 fp32", Workload("resnet50", tune=tune), "host_to_host", "xnnpack", 1.2),
        ]
    resnet, encoder = Workload("resnet50", 1, half, tune), Workload("encoder", 1, half, tune)
    batch, large = resnet._replace(batch=32), f"ResNet-50 {half}, batch 32"
    return [
        *both,
        Row("start-bare", start, net, "cached_start", "bare_start", 1.1),
        Row("start-litert", start, net, "cached_start", "litert_gpu_start", 0.45),
        Row("mobilenet", "MobileNetV2 fp32, host to host", net, "host_to_host", "litert_gpu", 0.2),
        Row("mobilenet-opencl", "MobileNetV2 fp32, host to host, OpenCL", net, "through_opencl", "litert_gpu", 0.35),
        Row("transfer", f"{large}, run", batch, "host_to_host", "on_device", 1.3e-3, excess=True),
        Row("overlap", f"{large}, enqueue from the host", batch, "enqueued_from_host", "on_device", 0, excess=True),
        Row("enqueue", f"ResNet-50 {half}, batch 1, enqueue", resnet, "enqueued", "on_device", 3e-5, excess=True),
        Row("mobilenet-device", "MobileNetV2 fp32 (peer: TF32), on the device", net, "on_device", "pytorch", 0.6),
        Row("resnet", f"ResNet-50 {half}, batch 1", resnet, "on_device", "pytorch", 1.0),
        Row("resnet-32", large, batch, "on_device", "pytorch", 1.0),
        Row("encoder", f"Encoder {half}, 128 tokens", encoder, "on_device", "pytorch", 1.0),
    ]
