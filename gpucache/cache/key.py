"""What identifies an entry."""

import functools
import os
import re
from typing import NamedTuple

from blake3 import blake3

from gpucache.dims import axes_of
from gpucache.version import __version__
from gpucache_schema import FORMAT_VERSION, DeviceIdentity, Recipe

ID_BYTES = 16
_CARRY = " carry "


class Key(NamedTuple):
    """Each part is a column, so that a miss can name the part that differs. Recipe and DeviceIdentity explain them."""

    model: str
    shapes: str
    signature: str
    precision: str
    storage: str
    fallback: bool
    custom_ops: str
    kept: str
    """What is returned and what is not: the kept tensors, and then the carried ones."""
    compiler: str
    platform_name: str
    platform_vendor: str
    platform_version: str
    device_name: str
    device_vendor: str
    device_version: str
    driver_version: str
    address_bits: int
    host_architecture: str
    os_build: str

    @classmethod
    def of(cls, recipe: Recipe, device: DeviceIdentity) -> "Key":
        shapes = " ".join(sorted(f"{s.name!a}={','.join(map(str, axes_of(s)))}" for s in recipe.shapes))
        kept = ",".join(map(str, recipe.kept)) + "".join(f"{_CARRY}{x.output!a}>{x.input!a}" for x in recipe.carry)
        parts = vars(recipe) | vars(device) | {"shapes": shapes, "kept": kept}
        return cls._make(parts[name] for name in cls._fields)

    @property
    def id(self) -> str:
        return digest_of(*self)

    @property
    def carries(self) -> bool:
        return _CARRY in self.kept

    @property
    def hardware(self) -> tuple[str, str]:
        """What stays the same over a driver update. PoCL starts a device's name with that of its back end."""
        return self.device_vendor, re.sub(r"^(pthread|cpu)-([a-z0-9_-]+-)?", "", self.device_name)


DEVICE_PARTS = frozenset(DeviceIdentity.__dataclass_fields__)


def digest_of(*parts: object) -> str:
    """A short digest of these values' texts, the same in every process and release."""
    texts = (str(part).encode(errors="surrogatepass") for part in parts)
    return blake3(b"".join(b"%d:%b" % (len(text), text) for text in texts)).hexdigest(ID_BYTES)


@functools.cache
def compiler_fingerprint() -> str:
    """The release, and a digest of the front ends' and the compiler's files, which are read and not imported."""
    package = os.path.dirname(os.path.dirname(__file__))
    hasher = blake3(b"%d" % FORMAT_VERSION)
    for part in ("frontends", "compiler"):
        for folder, folders, names in os.walk(os.path.join(package, part)):
            folders[:] = sorted(name for name in folders if name[0].isalpha())
            for name in sorted(name for name in names if not name.startswith(".")):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    content = file.read()
                hasher.update(b"%b:%d:" % (os.fsencode(name), len(content))).update(content)
    return f"{__version__}+{hasher.hexdigest(ID_BYTES)}"


def release_of(fingerprint: str) -> tuple[int, ...]:
    """Release 0.1 gave only the digest."""
    numbers = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", fingerprint)
    return tuple(map(int, numbers.groups())) if numbers else (0, 1, 0)
