"""How a kernel declares, loads and stores a tensor, for each layout and storage. Only OpenCL C has images."""

from dataclasses import dataclass

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.index import Index, add, divide, times
from gpucache.compiler.codegen.languages.syntax import Syntax
from gpucache_schema import DataType, Layout, Storage, TensorDescriptor
from gpucache_schema.tensor import Slices

_IMAGE_TYPES = {
    Storage.IMAGE_BUFFER: "image1d_buffer_t",
    Storage.TEXTURE_2D: "image2d_t",
    Storage.SINGLE_TEXTURE_2D: "image2d_t",
    Storage.TEXTURE_3D: "image3d_t",
    Storage.TEXTURE_ARRAY: "image2d_array_t",
}
_TEXEL_TYPES = {"f": ("f", "float"), "i": ("i", "int"), "u": ("ui", "uint"), "b": ("ui", "uint")}


@dataclass(frozen=True)
class Access:
    """Loads give, and stores take, `width` neighbours in the register type."""

    name: str
    tensor: TensorDescriptor

    @property
    def sliced(self) -> bool:
        return self.tensor.layout is Layout.PHWC4

    @property
    def view(self) -> Slices:
        return Slices.of(self.tensor.shape)

    @property
    def register(self) -> str:
        return ctype.register(self.tensor.dtype.numpy)

    @property
    def is_image(self) -> bool:
        return self.tensor.storage is not Storage.BUFFER

    def type(self, syntax: Syntax, *, written: bool) -> str:
        if self.is_image:
            return f"__{'write' if written else 'read'}_only {_IMAGE_TYPES[self.tensor.storage]}"
        return (syntax.output if written else syntax.input).format(type=ctype.stored(self.tensor.dtype.numpy))

    def load_width(self, wanted: int) -> int:
        """The most, up to `wanted`, that one load gives."""
        if not self.sliced:
            return wanted
        return 4 if wanted >= 4 and self.view.channels % 4 == 0 else 1

    def load(self, index: Index, width: int) -> str:
        if not self.sliced:
            return self._load_buffer(index.flat, width)
        return self.load_pixel(*index.coordinates(self.view), width=width)

    def load_pixel(self, batch: str, y: str, x: str, channel: str, *, width: int) -> str:
        place = self._texel(batch, y, x, channel)
        if self.tensor.storage is Storage.BUFFER:
            return self._load_buffer(add(times(place, 4), f"({channel} & 3)" if width == 1 else "0"), width)
        sampler = "" if self.tensor.storage is Storage.IMAGE_BUFFER else "ZERO_BORDER, "
        read = f"read_image{_TEXEL_TYPES[self.tensor.dtype.numpy.kind][0]}({self.name}, {sampler}{place})"
        texel = ctype.convert(self.register, 4, read)
        return texel if width == 4 else f"LANE_OF(4, {texel}, {channel})"

    def store(self, value: str, index: Index, width: int) -> str:
        """A PHWC4 tensor takes whole texels only."""
        if not self.sliced:
            return self._store_buffer(value, index.flat, width)
        place = self._texel(*index.coordinates(self.view))
        if self.tensor.storage is Storage.BUFFER:
            return self._store_buffer(value, times(place, 4), 4)
        letter, name = _TEXEL_TYPES[self.tensor.dtype.numpy.kind]
        return f"write_image{letter}({self.name}, {place}, {ctype.convert(name, 4, value)})"

    def has_border(self, axis: int) -> bool:
        """Whether the hardware gives zeros past both ends of the height (axis 1) or the width (axis 2)."""
        if axis not in (1, 2) or self.tensor.storage in (Storage.BUFFER, Storage.IMAGE_BUFFER):
            return False
        if axis == 2:
            return self.view.batch == 1
        return self.tensor.storage is not Storage.TEXTURE_2D or self.view.slices == 1

    def _texel(self, batch: str, y: str, x: str, channel: str) -> str:
        view, layer = self.view, divide(channel, 4)
        column, row = add(times(batch, view.width), x), add(times(layer, view.height), y)
        if len(self.tensor.extent) == 1:
            return add(times(row, view.batch * view.width), column)
        return f"(int2)({column}, {row})" if len(self.tensor.extent) == 2 else f"(int4)({column}, {y}, {layer}, 0)"

    def _load_buffer(self, flat: str, width: int) -> str:
        if self.tensor.dtype is DataType.FLOAT16:
            return f"LOAD_HALVES({width}, {self.name}, {flat})" if width > 1 else f"LOAD_HALF({self.name}, {flat})"
        name = ctype.stored(self.tensor.dtype.numpy)
        raw = f"LOAD({name}, {width}, {self.name}, {flat})" if width > 1 else f"{self.name}[{flat}]"
        return raw if name == self.register else ctype.convert(self.register, width, raw)

    def _store_buffer(self, value: str, flat: str, width: int) -> str:
        if self.tensor.dtype is DataType.FLOAT16:
            operands = f"{self.name}, {flat}, {value}"
            return f"STORE_HALVES({width}, {operands})" if width > 1 else f"STORE_HALF({operands})"
        name = ctype.stored(self.tensor.dtype.numpy)
        raw = value if name == self.register else ctype.convert(name, width, value)
        return f"STORE({name}, {width}, {self.name}, {flat}, {raw})" if width > 1 else f"{self.name}[{flat}] = {raw}"
