"""A model's inputs from .npy, .npz and image files, and its outputs as real numbers."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime import InputError
from gpucache_schema import Port, TensorDescriptor
from gpucache_tools.images import Scaling, read_image

Arrays: TypeAlias = dict[str, NDArray[Any]]
Shapes: TypeAlias = Mapping[str, tuple[int, ...]]

MAX_ITEM_SIZE = 16
HEADER_SIZE = 1 << 16


def read_inputs(
    ports: Mapping[str, Port], texts: Sequence[str], scaling: Scaling, shapes: Shapes | None = None
) -> Arrays:
    """Each text is FILE or NAME=FILE. Files without a name fill the remaining inputs in order.

    An image is stretched to its shape in `shapes`, or else to its port's.
    """
    arrays: Arrays = {}
    named = [_split(ports, text) for text in texts]
    for name, path in sorted(named, key=lambda pair: not pair[0]):
        free = [other for other in ports if other not in arrays]
        if not free or (name and name not in free):
            raise InputError(f"{path} is one input too many; the model's inputs are {list(ports)}")
        wanted = {n: ports[n].descriptor for n in ([name] if name else free)}
        if path.suffix.lower() in (".npy", ".npz"):
            arrays |= _read(path, wanted)
        else:
            first, descriptor = next(iter(wanted.items()))
            sized = replace(descriptor, shape=shapes[first]) if shapes else descriptor
            arrays[first] = read_image(path, first, sized, scaling)
    if missing := [name for name in ports if name not in arrays]:
        raise InputError(f"the input {missing[0]!r} has no value; add --input {missing[0]}=FILE")
    return {name: _fitted(arrays[name], port) for name, port in ports.items()}


def sample_inputs(ports: Mapping[str, Port], shapes: Shapes | None = None) -> Arrays:
    """Seeded values: floats in [0, 1), quantized ones over their whole range, and ones for indices and masks."""
    random, arrays = np.random.default_rng(0), {}
    for name, port in ports.items():
        dtype, shape = port.descriptor.dtype.numpy, shapes[name] if shapes else port.descriptor.shape
        if dtype.kind in "fc":
            arrays[name] = random.random(shape).astype(dtype)
        elif port.descriptor.quantization or dtype == np.uint8:
            arrays[name] = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        else:
            arrays[name] = np.ones(shape, dtype)
    return arrays


def real_values(array: NDArray[Any], descriptor: TensorDescriptor) -> NDArray[Any]:
    """What a quantized array stands for. Any other is returned as it is."""
    if array.dtype.kind not in "iu" or not (descriptor.quantization and descriptor.quantization.scales):
        return array
    scales, zero_points = _quantization(descriptor)
    return (array - zero_points) * scales


def _quantization(descriptor: TensorDescriptor) -> tuple[NDArray[Any], NDArray[Any]]:
    quantization = descriptor.quantization
    assert quantization
    along = [-1 if axis == quantization.axis else 1 for axis in range(len(descriptor.shape))]
    return np.reshape(quantization.scales, along), np.reshape(quantization.zero_points, along)


def _fitted(array: NDArray[Any], port: Port) -> NDArray[Any]:
    """With the batch axis, and quantized if it holds real numbers. The model itself checks the rest."""
    descriptor, dtype = port.descriptor, port.descriptor.dtype.numpy
    if (1, *array.shape) == descriptor.shape or array.ndim + 1 == len(port.declared):
        array = array[None]
    fits = array.shape == descriptor.shape or (port.declared and array.ndim == len(port.declared))
    if descriptor.quantization and array.dtype.kind == "f" and fits and dtype.kind in "iu":
        scales, zero_points = _quantization(descriptor)
        return np.clip(np.rint(array / scales) + zero_points, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    return array.astype(dtype, copy=False) if array.dtype.kind == dtype.kind == "f" else array


def _split(ports: Mapping[str, Port], text: str) -> tuple[str, Path]:
    for name in ports:
        if text.startswith(f"{name}="):
            return name, Path(text.removeprefix(f"{name}=")).expanduser()
    if "=" in text and not Path(text).exists():
        raise InputError(f"{text!r} is no file, and names none of the inputs {list(ports)}")
    return "", Path(text)


def _read(path: Path, wanted: Mapping[str, TensorDescriptor]) -> Arrays:
    """The first of the wanted inputs or, from a .npz file, all those that it names."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {next(iter(wanted)): loaded}
        with loaded:
            return _members(loaded, path, wanted)
    except InputError:
        raise
    except (ValueError, EOFError, BadZipFile, zlib.error):
        raise InputError(f"{path} is damaged, or holds no plain arrays; write it with numpy.save or savez") from None


def _members(archive: Any, path: Path, wanted: Mapping[str, TensorDescriptor]) -> Arrays:
    keys = {name: name for name in wanted if name in archive.files}
    if not keys and len(archive.files) == 1:
        keys = {next(iter(wanted)): archive.files[0]}
    if not keys:
        raise InputError(f"{path} holds {archive.files}, but the inputs are named {list(wanted)}")
    sizes = {member.filename.removesuffix(".npy"): member.file_size for member in archive.zip.infolist()}
    for name, key in keys.items():
        if sizes[key] > math.prod(wanted[name].shape) * MAX_ITEM_SIZE + HEADER_SIZE:
            raise InputError(f"{key!r} in {path} is too large for an input of shape {list(wanted[name].shape)}")
    return {name: np.asarray(archive[key]) for name, key in keys.items()}
