"""Runs every kernel family on the only OpenCL device, with a buffer of its exact size for each tensor and object.

The runtime packs those into pools, where Oclgrind could not tell that a kernel has left one.
"""

import sys
from dataclasses import replace

import numpy as np
import pyopencl as cl

from gpucache_runtime import Device, find_device
from support import families
from support.graphs import Cases, small_gpu


def run(c, model, queue):
    def upload(data):
        return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)

    (signature,), (source,) = model.signatures, model.programs
    program = cl.Program(queue.context, source.source).build(source.options)
    buffers = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, t.descriptor.nbytes) for t in model.tensors]
    for port, feed in zip(signature.inputs, c.feeds, strict=True):
        buffers[port.tensor] = upload(feed)
    for operation in signature.all_steps():
        given = operation.arguments
        arguments = [buffers[ref.tensor] for ref in given.refs] + [
            upload(o.descriptor.data.read()) for o in given.objects
        ]
        arguments += [np.int32(scalar.value) for scalar in given.ints] + [np.float32(s.value) for s in given.floats]
        cl.Kernel(program, operation.kernel)(queue, operation.grid, operation.work_group, *arguments).wait()
    results = [np.empty(port.descriptor.shape, port.descriptor.dtype.numpy) for port in signature.outputs]
    for port, result in zip(signature.outputs, results, strict=True):
        cl.enqueue_copy(queue, result, buffers[port.tensor])
    c.compare(results)


if __name__ == "__main__":
    kind, storage = sys.argv[1:]
    device = small_gpu()
    if kind == "cpu":
        limits = replace(device.info.limits, gpu=False, vector_width=8, compute_units=2)
        device = Device(device.handle, replace(device.info, limits=limits))
    cases = Cases()
    for family in (*families.FAMILIES, families.odd_rows, *([families.large_products] if storage == "auto" else [])):
        family(cases)
    run(cases, cases.source_only(device, storage=storage), find_device().queue)
    print(find_device())
