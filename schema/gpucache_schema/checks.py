"""What must hold of a decoded descriptor before a driver may see it."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from gpucache_schema import dispatcher
from gpucache_schema.errors import DecodeError
from gpucache_schema.model import Band, Branch, CompiledModel, HostStep, Lifetime, Loop, Port, Region, Tensor
from gpucache_schema.operation import Arguments, BinaryFormat, Operation, Program
from gpucache_schema.payload import CHUNK_SIZE, DIGEST_SIZE, INLINE_SIZE, Payload
from gpucache_schema.sizes import MAX_ELEMENTS, OPERATORS, Count, Require, Size, SizeKind
from gpucache_schema.tensor import DataType, Layout, Slices, Storage, TensorDescriptor

MAX_RANK = 32
MAX_BYTES = 1 << 40
MAX_WORK_ITEMS = 1 << 34
MAX_SPACING = 1 << 16
MAX_SIZE_BITS = 1 << 12
"""Of any step in the arithmetic of sizes. A product of MAX_RANK sizes has far fewer."""

T = TypeVar("T")


def check(descriptor: object) -> None:
    """Raise DecodeError if an index, a size or an offset in `descriptor` is out of range."""
    match descriptor:
        case TensorDescriptor():
            _descriptor(descriptor)
        case Arguments():
            _arguments(descriptor)
        case Operation():
            _operation(descriptor)
        case Program():
            _require((descriptor.binary is None) == (descriptor.format is BinaryFormat.NONE), "a binary is missing")
        case CompiledModel():
            _model(descriptor)


def check_payload(payload: Payload, chunks: Mapping[bytes, int]) -> None:
    inline = payload.size <= INLINE_SIZE
    expected = (payload.size, 0) if inline else (0, -(-payload.size // CHUNK_SIZE) * DIGEST_SIZE)
    _require((len(payload.inline), len(payload.digests)) == expected, "a payload's size does not match its contents")
    _require(all(chunks.get(name) == size for name, size in payload.chunk_sizes()), "a payload's chunk is not listed")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise DecodeError(f"it is inconsistent: {fault}")


def _item(items: Sequence[T], index: int, what: str) -> T:
    _require(0 <= index < len(items), f"there is no {what} {index}")
    return items[index]


def _descriptor(tensor: TensorDescriptor) -> None:
    _require(len(tensor.shape) <= MAX_RANK and min(tensor.shape, default=0) >= 0, "a shape is invalid")
    _require(math.prod(size or 1 for size in tensor.shape) <= MAX_BYTES, "a tensor is absurdly large")
    _require(tensor.storage is Storage.BUFFER or tensor.layout is Layout.PHWC4, "an image is not in the PHWC4 layout")
    if tensor.storage is Storage.SINGLE_TEXTURE_2D:
        _require(Slices.of(tensor.shape).slices <= 1, "a single texture has more than four channels")
    _require(tensor.data is None or tensor.data.size == tensor.nbytes, "a tensor's data has the wrong size")


def _arguments(arguments: Arguments) -> None:
    for owned in arguments.objects:
        _descriptor(owned.descriptor)
        _require(owned.descriptor.data is not None, "an object has no data")
        _require(owned.descriptor.storage is Storage.BUFFER, "an object is not a buffer")


def _operation(operation: Operation) -> None:
    _arguments(operation.arguments)
    grid, group = operation.grid, operation.work_group
    _require(bool(re.fullmatch(r"[A-Za-z_]\w*", operation.kernel, re.ASCII)), "a kernel's name is invalid")
    _require(len(grid) == len(group) == 3 and min(grid + group) > 0, "a launch size is invalid")
    _require(operation.is_sized or not operation.sizes(), "a launch has sizes, but none for its work groups")
    _require(operation.local_memory >= 0, "a launch's local memory is invalid")
    _require(operation.routine == 0 or _may_be_routine(operation), "a routine is invalid")
    _require(math.prod(grid) <= MAX_WORK_ITEMS, "a grid is absurdly large")
    _require(not any(items % size for items, size in zip(grid, group, strict=True)), "a grid has partial work groups")


def _may_be_routine(operation: Operation) -> bool:
    buffers = len(operation.arguments.refs + operation.arguments.objects)
    return operation.routine > 0 and buffers <= dispatcher.BUFFERS and operation.work_group == (1, 1, 1)


def _sizes(sizes: Sequence[Size]) -> None:
    most: list[int] = []
    for size in sizes:
        if size.kind in OPERATORS:
            first, second = _item(most, size.first, "earlier size"), _item(most, size.second, "earlier size")
            most.append(first if size.kind is SizeKind.QUOTIENT else OPERATORS[size.kind](first, second))
            _require(most[-1].bit_length() <= MAX_SIZE_BITS, "a size is absurdly large")
        else:
            bounded = size.kind is SizeKind.CONSTANT or 0 <= size.first <= size.second <= MAX_ELEMENTS
            _require(bounded, "a symbol's bounds are invalid")
            most.append(max(abs(size.first), size.second))


def _size(model: CompiledModel, index: int) -> Size:
    return _item(model.sizes, index, "size")


def _region(model: CompiledModel, region: Region) -> None:
    _require(region.size <= MAX_BYTES, "a region is absurdly large")
    if region.arena != -1:
        _require(region.lifetime is Lifetime.SCRATCH, "lasting memory lies in an arena")
        _require(not region.grows, "memory that grows lies in an arena")
        _require(region.offset + region.size <= _item(model.arenas, region.arena, "arena"), "a region leaves its arena")
        _require(region.offset % model.device.limits.alignment == 0, "a region is not aligned")


def _tensors(model: CompiledModel) -> None:
    kinds: dict[int, object] = {}
    for tensor in model.tensors:
        descriptor, region = tensor.descriptor, _item(model.regions, tensor.region, "region")
        _descriptor(descriptor)
        _require(descriptor.nbytes <= region.size, "a tensor leaves its region")
        image = descriptor.storage is not Storage.BUFFER
        kind = (descriptor.storage, descriptor.dtype, descriptor.extent) if image else None
        _require(kinds.setdefault(tensor.region, kind) == kind, "tensors of different storages share a region")
        _require(not image or region.arena == -1, "an image lies in an arena")
        if axes := [_size(model, index) for index in tensor.sizes]:
            may_vary = descriptor.layout is Layout.DENSE and region.lifetime is not Lifetime.STATE
            _require(may_vary and len(axes) == len(descriptor.shape), "a tensor's sizes do not fit it")


def _dense(model: CompiledModel, index: int) -> Tensor:
    tensor = _item(model.tensors, index, "tensor")
    _require(tensor.descriptor.layout is Layout.DENSE, "a tensor that the host uses is not dense")
    return tensor


def _port(model: CompiledModel, port: Port) -> None:
    _descriptor(port.descriptor)
    tensor = _dense(model, port.tensor)
    _require(port.descriptor.layout is Layout.DENSE, "a port is not dense")
    _require(tensor.descriptor.nbytes == port.descriptor.nbytes, "a port and its tensor differ in size")
    _require((port.stored == -1) == (port.converter is None), "a port lacks its converter")
    for held in [tensor] if port.stored == -1 else [tensor, _item(model.tensors, port.stored, "tensor")]:
        _require(model.regions[held.region].lifetime is Lifetime.PORT, "a port has no memory of its own")


def _input(model: CompiledModel, port: Port) -> None:
    """What the caller may bring must fit into the port's memory."""
    tensor = model.tensors[port.tensor]
    for index, most in zip(tensor.sizes, tensor.descriptor.shape, strict=False):
        size = model.sizes[index]
        bound = {SizeKind.CONSTANT: size.first, SizeKind.SYMBOL: size.second}.get(size.kind)
        _require(bound == most, "an input's sizes differ from its shape")


def _carried(model: CompiledModel, port: Port) -> None:
    tensor = _dense(model, port.tensor)
    alike = (tensor.descriptor.dtype, tensor.descriptor.shape) == (port.descriptor.dtype, port.descriptor.shape)
    _require(alike and model.regions[tensor.region].lifetime is Lifetime.STATE, "a carried tensor is not state")


def _model(model: CompiledModel) -> None:
    limits = model.device.limits
    _require(limits.alignment > 0, "the alignment is invalid")
    _require(all(0 < size <= MAX_BYTES for size in model.arenas), "an arena's size is invalid")
    _require(0 <= model.padding <= MAX_SPACING and 0 <= model.object_alignment <= MAX_SPACING, "the spacing is invalid")
    _require(bool(model.signatures), "there is no signature")
    for shape in model.recipe.shapes:
        _require(all(0 <= found.axis < len(shape.shape) for found in shape.ranges), "a range has no axis")
    for program in model.programs:
        check(program)
    for region in model.regions:
        _region(model, region)
    _sizes(model.sizes)
    _tensors(model)
    for signature in model.signatures:
        for port in signature.inputs + signature.outputs:
            _port(model, port)
        for port in signature.inputs:
            _input(model, port)
        for port in signature.carried:
            _carried(model, port)
    for step in model.steps():
        match step:
            case Operation():
                _operation(step)
                _item(model.programs, step.program, "program")
                _require(math.prod(step.work_group) <= limits.work_group_size, "a work group is too large")
                for ref in step.arguments.refs:
                    _item(model.tensors, ref.tensor, "tensor")
                for index in step.sizes():
                    _size(model, index)
            case HostStep():
                _arguments(step.arguments)
                for ref in step.arguments.refs:
                    _dense(model, ref.tensor)
            case Branch() | Loop():
                flag = _dense(model, step.condition).descriptor
                _require(flag.dtype is DataType.BOOL and flag.nbytes == 1, "a condition is not one bool")
            case Count():
                count = _dense(model, step.tensor)
                single = math.prod(count.descriptor.shape) == 1 and not count.sizes
                _require(single and count.descriptor.dtype.numpy.kind in "iu", "a count is not one integer")
                _require(_size(model, step.size).kind is SizeKind.COUNT, "a count gives a size of another kind")
            case Band() | Require():
                _size(model, step.size)
