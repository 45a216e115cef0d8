"""Compiled models written by hand, so that the runtime is tested apart from the compiler."""

from dataclasses import replace

import numpy as np

from gpucache_schema import (
    Arguments,
    Band,
    Branch,
    CompiledModel,
    Count,
    DataObject,
    DataType,
    FloatScalar,
    HostStep,
    InputShape,
    IntScalar,
    Layout,
    Lifetime,
    Loop,
    Operation,
    Port,
    Program,
    Range,
    Recipe,
    Region,
    Require,
    Signature,
    Size,
    SizeKind,
    Storage,
    Tensor,
    TensorDescriptor,
    TensorRef,
)

SHAPE = (1, 8, 8, 4)
SIZE = 256
WEIGHTS = np.arange(SIZE, dtype=np.float32).reshape(SHAPE)
DENSE = TensorDescriptor(DataType.FLOAT32, SHAPE)
TEXTURE = TensorDescriptor(DataType.FLOAT32, SHAPE, Layout.PHWC4, Storage.TEXTURE_2D)

PRELUDE = """
#define KERNEL __kernel __attribute__((reqd_work_group_size(8, 1, 1))) void
#ifdef __NV_CL_C_VERSION
int item() {
    int group, local_id;
    asm("mov.u32 %0, %%ctaid.x; mov.u32 %1, %%tid.x;" : "=r"(group), "=r"(local_id));
    return group * 8 + local_id;
}
#else
int item() { return get_global_id(0); }
#endif
KERNEL affine(__global const float* x, __global float* y, __global const float* w, int offset, float scale) {
    y[item()] = x[item()] * scale + w[item()] + offset;
}
KERNEL add(__global const float* a, __global const float* b, __global float* y) { y[item()] = a[item()] + b[item()]; }
KERNEL below(__global const float* x, __global uchar* flag, long limit) { if (!item()) *flag = x[0] < limit; }
"""
IMAGE_KERNELS = """
KERNEL pack(__global const float4* x, __write_only image2d_t y) {
    write_imagef(y, (int2)(item() % 8, item() / 8), x[item()]);
}
KERNEL unpack(__read_only image2d_t x, __global float4* y) {
    y[item()] = read_imagef(x, (int2)(item() % 8, item() / 8));
}
KERNEL twice(__read_only image2d_t x, __write_only image2d_t y) {
    int2 at = (int2)(item() % 8, item() / 8);
    write_imagef(y, at, 2 * read_imagef(x, at));
}
"""
HOST = {"negate": lambda arguments: lambda arrays: [-arrays[0] * arguments.scalars()["factor"]]}


class Forgetful:
    """A Memo that remembers nothing."""

    def program(self, key):
        return None

    def keep_program(self, key, program):
        pass


def launch(kernel, *tensors, items=SIZE, **arguments):
    """The last tensor is the one written."""
    refs = tuple(TensorRef(f"t{n}", tensor, n == len(tensors) - 1) for n, tensor in enumerate(tensors))
    return Operation(kernel, Arguments(refs, **arguments), (items, 1, 1), (8, 1, 1))


def affine(x, y, scale=1.0, offset=0, weights=WEIGHTS * 0):
    objects = (DataObject("w", TensorDescriptor.of(weights)),)
    scalars = {"ints": (IntScalar("offset", offset),), "floats": (FloatScalar("scale", scale),)}
    return launch("affine", x, y, objects=objects, **scalars)


class Draft:
    def __init__(self, device):
        self.info, self.tensors, self.regions, self.signatures, self.arena = device.info, [], [], [], 0

    def tensor(self, lifetime, descriptor=DENSE, **fields):
        if lifetime is Lifetime.SCRATCH:
            self.regions.append(Region(lifetime, descriptor.nbytes, 0, self.arena))
            self.arena += descriptor.nbytes + -descriptor.nbytes % self.info.limits.alignment
        else:
            self.regions.append(Region(lifetime, descriptor.nbytes))
        self.tensors.append(Tensor(descriptor, len(self.regions) - 1, **fields))
        return len(self.tensors) - 1

    def signature(self, key, steps):
        """`steps` takes the tensors of the input "x" and the output "y"."""
        x, y = self.tensor(Lifetime.PORT), self.tensor(Lifetime.PORT)
        self.signatures.append(Signature(key, 0, (Port("x", 0, DENSE, x),), (Port("y", 1, DENSE, y),), steps(x, y)))

    def finish(self, source=PRELUDE, setup=()):
        parts = map(tuple, (self.tensors, self.regions, [self.arena] if self.arena else [], self.signatures, setup))
        return CompiledModel(self.info, Recipe(), (Program(source),), *parts)


def buffer_model(device):
    """affine: 3 * (2x + WEIGHTS) + 1.  sum: a running sum that starts at WEIGHTS, plus 5 from the set-up.
    branch: 2x if x[0] < 10, else -x.  loop: doubles x until x[0] >= 100.  host: 1 - 6x, partly on the host.
    """
    draft = Draft(device)
    scratch = draft.tensor(Lifetime.SCRATCH)
    other = draft.tensor(Lifetime.SCRATCH)
    flag = draft.tensor(Lifetime.SCRATCH, TensorDescriptor(DataType.BOOL, ()))
    total = draft.tensor(Lifetime.STATE, TensorDescriptor.of(WEIGHTS), resettable=True)
    five = draft.tensor(Lifetime.STATE)

    def below(x, limit):
        return launch("below", x, flag, items=8, ints=(IntScalar("limit", limit, wide=True),))

    negate = Arguments((TensorRef("x", scratch), TensorRef("y", other, True)), floats=(FloatScalar("factor", 3),))
    draft.signature("affine", lambda x, y: (affine(x, scratch, 2, 0, WEIGHTS), affine(scratch, y, 3, 1)))
    draft.signature("sum", lambda x, y: (launch("add", x, total, total), launch("add", total, five, y)))
    draft.signature("branch", lambda x, y: (below(x, 10), Branch(flag, (affine(x, y, 2),), (affine(x, y, -1),))))
    draft.signature("loop", lambda x, y: (affine(x, y), Loop((below(y, 100),), flag, (affine(y, y, 2),))))
    draft.signature("host", lambda x, y: (affine(x, scratch, 2), HostStep("negate", negate), affine(other, y, 1, 1)))
    return draft.finish(setup=[affine(five, five, 1, 5)])


def texture_model(device):
    """2x, computed in 2-D textures."""
    draft = Draft(device)
    x, y, x_stored, y_stored = (draft.tensor(Lifetime.PORT, layout) for layout in (DENSE, DENSE, TEXTURE, TEXTURE))
    inputs = (Port("x", 0, DENSE, x, x_stored, launch("pack", x, x_stored, items=64)),)
    outputs = (Port("y", 1, DENSE, y, y_stored, launch("unpack", y_stored, y, items=64)),)
    draft.signatures.append(Signature("twice", 0, inputs, outputs, (launch("twice", x_stored, y_stored, items=64),)))
    return draft.finish(PRELUDE + IMAGE_KERNELS)


def sized_model(device):
    """With a range, a count and each step that takes a size. It is only for encoding."""
    draft, row = Draft(device), TensorDescriptor(DataType.FLOAT32, (SIZE,))
    x, y = (draft.tensor(Lifetime.PORT, row, sizes=(0,)) for _ in range(2))
    count = draft.tensor(Lifetime.SCRATCH, TensorDescriptor(DataType.INT32, ()))
    operation = replace(launch("add", x, x, y, ints=(IntScalar("length", 0, size=0),)), groups=2)
    steps = Require(0, False, "too short"), Count(1, count), Band(0, 1, SIZE, (operation,))
    draft.signatures.append(Signature("", 0, (Port("x", 0, row, x, declared=(1,)),), (Port("y", 1, row, y),), steps))
    sizes = Size(SizeKind.SYMBOL, 1, SIZE, "n"), Size(SizeKind.COUNT, 0, 8, "RANGE #0"), Size(SizeKind.QUOTIENT, 0, 1)
    shape = InputShape("x", (SIZE,), (Range(0, "n", 1, SIZE),))
    return replace(draft.finish(), sizes=sizes, recipe=Recipe(shapes=(shape,)))
