"""Runs every kernel family on the only OpenCL device, with a buffer of its exact size for each tensor and object.

The runtime packs those into pools, where Oclgrind could not tell that a kernel has left one.
"""

import sys
from dataclasses import replace

import numpy as np
import pyopencl as cl

from gpucache.compiler.schedule import alignment
from gpucache.compiler.variants.stencil import Stencil
from gpucache_runtime import Device, find_device
from gpucache_schema.pinning import pin
from support import families
from support.graphs import Cases, small_gpu
from support.random_graphs import random_graph
from support.varying import every_family

ALIVE = []
"""Oclgrind takes a new buffer at the address of a freed one to be as uninitialised as that was."""


def run(model, feeds, program, queue):
    def upload(data):
        ALIVE.append(cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data))
        return ALIVE[-1]

    (signature,) = model.signatures
    buffers = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, t.descriptor.nbytes) for t in model.tensors]
    ALIVE.extend(buffers)
    for port, feed in zip(signature.inputs, feeds, strict=True):
        buffers[port.tensor] = upload(feed)
    for operation in signature.all_steps():
        given = operation.arguments
        arguments = [buffers[ref.tensor] for ref in given.refs]
        arguments += [upload(owned.descriptor.data.read()) for owned in given.objects]
        arguments += [np.int32(scalar.value) for scalar in given.ints] + [np.float32(s.value) for s in given.floats]
        cl.Kernel(program, operation.kernel)(queue, operation.grid, operation.work_group, *arguments).wait()
    results = [np.empty(port.descriptor.shape, port.descriptor.dtype.numpy) for port in signature.outputs]
    for port, result in zip(signature.outputs, results, strict=True):
        cl.enqueue_copy(queue, result, buffers[port.tensor])
    return results


def built(model, queue):
    (source,) = model.programs
    return cl.Program(queue.context, source.source).build(source.options)


def grind_families(device, storage, queue):
    cases = Cases()
    for family in (*families.FAMILIES, families.odd_rows, families.decoding):
        family(cases)
    if storage == "auto":
        families.large_products(cases)
        families.stencils(cases)
        families.attention_case(cases, "several tiles", 1, 19, 70, 6, 10, (19, 70))

    def pick(options):
        return next((option for option in options if isinstance(option, Stencil)), options[0])

    model = cases.source_only(device, pick, storage=storage)
    cases.compare(run(model, cases.feeds, built(model, queue), queue))


def grind_ranges(ops, device, queue):
    """Each run's sizes are pinned, so that the buffers have exactly those."""
    model = ops.source_only(device)
    program = built(model, queue)
    for n, feeds in enumerate(ops.runs):
        pinned = pin(model, {dim.name: sizes[n] for dim, sizes in ops.sizes.items()})
        ops.compare(feeds, run(pinned, feeds.values(), program, queue))


def device_of(kind):
    device = small_gpu()
    limits = replace(device.info.limits, gpu=False, vector_width=8, compute_units=2)
    return device if kind == "gpu" else Device(device.handle, replace(device.info, limits=limits))


if __name__ == "__main__":
    kind, what = sys.argv[1:]
    if what == "ranges":
        alignment.MIN_ELEMENTS = 0  # Oclgrind is too slow for the sizes that get aligned alternatives.
        for ops in (every_family(), random_graph(2, ranks=(2, 3), ranges=True)):
            grind_ranges(ops, device_of(kind), find_device().queue)
    else:
        grind_families(device_of(kind), what, find_device().queue)
    print(find_device())
