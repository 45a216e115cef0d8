"""Write the golden files of the present format, and the schema's baseline: `python tests/golden/write.py`.

Run it for a release that changes a format. The folders of released formats are never written again. The model is
written by hand for a made-up device, so the files hold nothing of this machine and are rebuilt on any.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import gpucache
from gpucache.cache.sqlite.database import VERSION
from gpucache_schema import (
    FORMAT_VERSION,
    BinaryFormat,
    Catalog,
    DeviceIdentity,
    DeviceInfo,
    DeviceLimits,
    Payload,
    Recipe,
    SourceTensor,
    encode,
)

HERE = Path(__file__).parent
SCHEMA = HERE.parents[1] / "schema"


def golden_model(kind):
    from support.handmade import DENSE, buffer_model

    identity = DeviceIdentity(
        "Golden", "Golden", "OpenCL 1.2", f"Golden {kind}", "Golden", "OpenCL 1.2", "1", 64, "any"
    )
    limits = DeviceLimits(kind == "gpu", 1, 1, 256, 16 << 10, 1 << 30, 1 << 28, alignment=4096)
    model = buffer_model(SimpleNamespace(info=DeviceInfo(identity, limits)))
    return replace(
        model,
        recipe=Recipe(model="90" * 32, compiler="golden", architecture="golden", tune="full"),
        programs=(replace(model.programs[0], format=BinaryFormat.PLAIN, binary=Payload.of(b"golden " * 100)),),
        signatures=tuple(signature for signature in model.signatures if signature.key != "host"),
        catalog=Payload.of(encode(Catalog((SourceTensor("x", 0, 0, DENSE, (-1, 8, 8, 4)),)))),
        labels=Payload.of("ant\ncafé\n".encode()),
        padding=256,
        object_alignment=128,
    )


def write_files(folder):
    folder.mkdir()
    with TemporaryDirectory() as scratch:
        cache = gpucache.Cache(Path(scratch, "cache.db"), layers=[], remote=folder / "remote", allow_unsigned=True)
        for kind in ("cpu", "gpu"):
            (folder / f"{kind}.gpum").write_bytes(encode(golden_model(kind)))
            cache.import_(folder / f"{kind}.gpum", name="golden")
        key = Path(scratch, "key")
        (folder / "key.pub").write_text(gpucache.keygen(key) + "\n")
        cache.export(folder / "cache.db", key=key)
        cache.push(key=key)


def write_baseline():
    """All definitions in one file, without comments."""
    names = ("tensor", "device", "operation", "sizes", "model", "shaders", "file")
    text = "".join((SCHEMA / "gpucache_schema" / "fbs" / f"{name}.fbs").read_text() for name in names)
    definitions = re.sub(r"\s+", " ", re.sub(r"//.*|^(include|namespace) .*", "", text, flags=re.MULTILINE))
    header = "// The released schema, for `flatc --conform`. Written by tests/golden/write.py.\nnamespace gpucache;\n"
    (SCHEMA / "baseline.fbs").write_text(header + definitions.strip().replace("} ", "}\n") + "\n")


if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parent))
    write_files(HERE / f"format{FORMAT_VERSION}-tables{VERSION}")
    write_baseline()
