"""The ways to write each kernel. A family lists a job's variants, the best guess first; the tuner may overrule it."""

from dataclasses import replace

from gpucache.compiler.codegen.kernel import Kernel, KernelWriter
from gpucache.compiler.ir import Node
from gpucache.compiler.ir.primitives import Attention, Bottleneck, Compute, Conv, MatMul, MatVec, Update, View
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.sizes import Aim, Size
from gpucache.compiler.target import Target
from gpucache.compiler.variants import attention, bottleneck, gemm, gemv_gpu, in_order, pointwise, reductions, stencil
from gpucache.compiler.variants.variant import Variant
from gpucache_schema import Layout

__all__ = ["Variant", "variants", "write"]


def variants(job: Job, target: Target) -> list[Variant]:
    anchor = job.group.anchor
    if anchor and isinstance(anchor.op, Conv | MatMul):
        return gemm.variants(job, target)
    if anchor and isinstance(anchor.op, MatVec):
        return gemv_gpu.variants(job, target)
    if anchor and isinstance(anchor.op, Attention):
        return attention.variants(job, target)
    if anchor and isinstance(anchor.op, Bottleneck):
        return bottleneck.variants(job, target)
    if anchor and job.group.in_order:
        return in_order.variants(anchor)
    if job.group.row_reductions or (anchor and job.destination.descriptor.layout is Layout.DENSE):
        return reductions.variants(job, target)
    busy, idle = stencil.variants(job, target)
    return [*busy, *pointwise.variants(job, target), *idle]


def write(job: Job, variant: Variant, target: Target) -> Kernel:
    kernel = variant.write(KernelWriter(job, target), target)
    nodes = [node for each in job.with_followers() for node in each.group.nodes]
    origins = tuple(dict.fromkeys(each.origin for node in nodes for each in (*node.replaces, node) if each.origin))
    traffic = _traffic(job) + sum(owned.descriptor.nbytes for owned in kernel.operation.arguments.objects)
    flops = _flops(nodes, job.aim)
    operation = replace(kernel.operation, variant=str(variant), origins=origins, flops=flops, traffic=traffic)
    return replace(kernel, operation=operation)


def _traffic(job: Job) -> int:
    """The bytes of the tensors that it reads and writes."""
    slots = {slot for each in job.with_followers() for slot in (*each.sources.values(), each.destination)}
    untouched = max(job.aim(job.group.output.size) - job.aim(job.group.written.size), 0)
    return sum(slot.at(job.aim).nbytes for slot in slots) - untouched * job.destination.descriptor.dtype.numpy.itemsize


def _flops(nodes: list[Node], aim: Aim) -> int:
    """Two for each product that is summed, and one for each other element that is combined."""
    total: Size = 0
    for node in nodes:
        match node.op:
            case Conv(weights):
                total += 2 * node.output.size * weights.values[0].size
            case MatVec(products):
                total += 2 * node.output.size * len(products) * products[0].weights.values[0].size
            case MatMul():
                total += 2 * node.output.size * node.inputs[0].shape[2]
            case Attention():
                queries, keys = node.inputs[:2]
                total += 2 * (queries.size + node.output.size) * keys.shape[1]
            case Bottleneck(expansion, (height, length), projection=projection):
                images, pixels = node.output.shape[0], node.output.size // node.output.shape[3]
                total += 2 * images * height * length * expansion.weights.values.size
                total += 2 * pixels * (node.inputs[1].size + projection.weights.values.size)
            case Compute(reads=reads):
                total += node.output.size * reads if reads > 1 else 0
            case op if not isinstance(op, View | Update):
                total += max(aim(value.size) for value in node.inputs + node.outputs)
    return aim(total)
