"""An image file as a model's input."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime import InputError
from gpucache_schema import TensorDescriptor

MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class Scaling(NamedTuple):
    """value = (pixel - mean) / std, with pixels from 0 to 255. Each has one number, one per channel, or none."""

    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()


DEFAULT = Scaling((127.5,), (127.5,))


def read_image(path: Path, name: str, descriptor: TensorDescriptor, scaling: Scaling) -> NDArray[Any]:
    """Stretched to the input's size and repeated over its batch. Real numbers, unless the pixels fit as they are."""
    shape, dtype = descriptor.shape, descriptor.dtype.numpy
    channels_first = False
    if len(shape) in (3, 4) and shape[-1] in MODES:
        height, width, channels = shape[-3:]
    elif channels_first := len(shape) in (3, 4) and shape[-3] in MODES:
        channels, height, width = shape[-3:]
    else:
        raise InputError(f"the input {name!r} has the shape {list(shape)}, which is no image's; give a .npy file")
    pixels = _pixels(path, width, height, MODES[channels]).reshape(height, width, channels)
    if dtype.kind in "iu" and not any(scaling) and (dtype.itemsize == 1 or not descriptor.quantization):
        values = (pixels.astype(np.int16) - (128 if dtype == np.int8 else 0)).astype(dtype)
    else:
        mean, std = scaling if any(scaling) else DEFAULT
        if {len(mean), len(std)} - {0, 1, channels} or 0 in std:
            raise InputError(f"--mean and --std take one number or {channels}, and --std cannot be 0")
        values = (pixels - np.array(mean or 0, np.float32)) / np.array(std or 1, np.float32)
    return np.broadcast_to(values.transpose(2, 0, 1) if channels_first else values, shape)


def _pixels(path: Path, width: int, height: int, mode: str) -> NDArray[np.uint8]:
    from PIL import Image, ImageOps

    from gpucache_tools.depths import eight_bits

    with path.open("rb") as file:
        try:
            image = Image.open(file)
            ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(eight_bits(image, path).convert(mode).resize((width, height)))
        except InputError:
            raise
        except Image.UnidentifiedImageError:
            raise InputError(f"{path} is neither an image that Pillow reads nor a .npy or .npz file") from None
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"the image {path} cannot be read: {error}") from None
