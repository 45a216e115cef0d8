"""Builds the pipelines of the models that it is given. A second process must then get them all from the entries.

It runs no model, so a Vulkan driver on one of Mesa's shims will do. Turn Mesa's own cache off for it.
"""

import os
import subprocess
import sys
import tempfile

import gpucache


def load_all(paths, **options):
    """Whether each was loaded, and with `compile=False` whether the driver had nothing to compile."""
    sound = True
    for path in paths:
        try:
            with gpucache.load(path, device="vulkan", tune="off", **options) as model:
                print(path, model.report, flush=True)
                sound &= options["compile"] or not model.report.driver_compiled
        except gpucache.Error as error:
            print(path, "FAILED:", error, flush=True)
            sound = False
    return sound


if __name__ == "__main__":
    if sys.argv[1] == "--again":
        sys.exit(not load_all(sys.argv[2:], compile=False))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GPUCACHE_PATH"] = f"{folder}/cache.db"
        built = load_all(sys.argv[1:], compile=True)
        sys.exit(subprocess.call([sys.executable, __file__, "--again", *sys.argv[1:]]) or not built)
