"""Write the ctypes declarations that the Vulkan driver uses, to the given path or over the committed ones.

They come from Khronos' registry, as the package vulkan-object has it. Whatever the driver spells `vk.NAME` is declared,
and so is each function that it calls.
"""

import re
import sys
from pathlib import Path
from typing import Any

from vulkan_object import get_vulkan_object

FOLDER = Path(__file__).parent / "gpucache_runtime/drivers/vulkan"
SCALARS = {
    "void": "None", "char": "c_char", "float": "c_float", "size_t": "c_size_t", "uint8_t": "c_uint8",
    "int32_t": "c_int32", "uint32_t": "c_uint32", "uint64_t": "c_uint64", "VkBool32": "c_uint32",
    "VkDeviceSize": "c_uint64", "VkDeviceAddress": "c_uint64", "PFN_vkVoidFunction": "c_void_p",
}  # fmt: skip
HEAD = '''"""Written by runtime/generate_vulkan.py.

The declarations are those of the Vulkan registry: Copyright The Khronos Group Inc., under Apache-2.0.
"""

from ctypes import POINTER, Structure, c_char, c_char_p, c_void_p
from ctypes import c_float, c_int32, c_size_t, c_uint8, c_uint32, c_uint64


class Typed(Structure):
    """A structure that starts with the number of its type."""

    TYPE = 0

    def __init__(self, **fields):
        super().__init__(self.TYPE, **fields)
'''


class Declarations:
    def __init__(self, used: set[str]) -> None:
        self._registry, self._used = get_vulkan_object(), used
        self._structures: dict[str, str] = {}

    def text(self) -> str:
        registry = self._registry
        numbers = [field for enum in registry.enums.values() for field in enum.fields]
        numbers += [flag for mask in registry.bitmasks.values() for flag in mask.flags]
        constants = sorted(f"{each.name} = {each.value}" for each in numbers if each.name in self._used)
        results = [f'    {each.value}: "{each.name}",' for each in registry.enums["VkResult"].fields if each.value < 0]
        functions = [self._function(name) for name in sorted(self._used & registry.commands.keys())]
        for name in sorted(self._used & registry.structs.keys()):
            self._declare(name)
        tables = ["\n".join(["ERRORS = {", *results, "}"]), "\n".join(["FUNCTIONS: dict = {", *functions, "}"])]
        return "\n\n\n".join([HEAD.rstrip(), *self._structures.values(), "\n".join(constants), *tables]) + "\n"

    def _function(self, name: str) -> str:
        command = self._registry.commands[name]
        types = [self._plain(command.returnType), *map(self._type, command.params)]
        return f'    "{name}": ({", ".join(types)}),'

    def _declare(self, name: str) -> str:
        if name not in self._structures:
            structure = self._registry.structs[name]
            lines = [f"class {name}({'Typed' if structure.sType else 'Structure'}):"]
            kinds = self._registry.enums["VkStructureType"].fields
            lines += [f"    TYPE = {kind.value}" for kind in kinds if kind.name == structure.sType]
            fields = [f'        ("{member.name}", {self._type(member)}),' for member in structure.members]
            self._structures[name] = "\n".join([*lines, "    _fields_ = (", *fields, "    )"])
        return name

    def _type(self, member: Any) -> str:
        """A pointer to a structure that the driver never names is only ever null."""
        if not member.pointer:
            sizes = (self._registry.constants[n].value if n.startswith("VK_") else n for n in member.fixedSizeArray)
            return " * ".join([self._plain(member.type), *map(str, sizes)])
        if member.type == "char":
            return "c_char_p" if member.fullType.count("*") == 1 else "POINTER(c_char_p)"
        if member.type == "void" or (member.type in self._registry.structs and member.type not in self._used):
            return "c_void_p"
        return f"POINTER({self._plain(member.type)})"

    def _plain(self, name: str) -> str:
        registry = self._registry
        if name in registry.structs:
            return self._declare(name)
        if name in registry.handles:
            return "c_void_p" if registry.handles[name].dispatchable else "c_uint64"
        if name in registry.enums:
            return "c_int32"
        if flags := registry.flags.get(name) or registry.bitmasks.get(name):
            return f"c_uint{flags.bitWidth}"
        return SCALARS[name]


if __name__ == "__main__":
    committed = FOLDER / "declarations.py"
    source = "".join(path.read_text(encoding="utf-8") for path in FOLDER.glob("*.py") if path != committed)
    text = Declarations(set(re.findall(r"\b(?:vk|Vk|VK_)\w+", source))).text()
    (Path(sys.argv[1]) if sys.argv[1:] else committed).write_text(text, encoding="utf-8")
