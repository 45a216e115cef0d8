"""Write golden files that a release really compiled: `python tests/golden/compile.py FOLDER`.

Run it with the release installed, once on each kind of device. It writes the models, a .gpum file of each, and the
cache that `precompile` left. A released folder is never written again.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gpucache
from gpucache_runtime import find_device


def write_files(folder):
    from support import kinds

    folder.mkdir(parents=True)
    with TemporaryDirectory() as scratch:
        cache = gpucache.Cache(Path(scratch, "cache.db"), layers=[], remote="")
        for kind, options in kinds.OPTIONS.items():
            if kind in kinds.ONLY_IN_OPENCL and find_device().driver.name == "vulkan":
                continue
            source = folder / f"{kind}.tflite"
            source.write_bytes(kinds.model(kind))
            gpucache.precompile(source, name=kind, output=source.with_suffix(".gpum"), cache=cache, **options)
        shutil.copy(cache.path, folder)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    write_files(Path(sys.argv[1]))
