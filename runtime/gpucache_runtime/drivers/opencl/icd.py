"""Whether an OpenCL driver is installed, judged from the files that the ICD loader reads. It starts nothing."""

import ctypes.util
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path


def driver_installed() -> bool:
    """False may be wrong where drivers are registered in another way, as on Windows."""
    return sys.platform == "darwin" or any(_exists(library, folder) for library, folder in _registered())


def _registered() -> Iterator[tuple[str, Path]]:
    """Each driver's library, and the folder of the file that names it."""
    chosen = Path(os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors")
    files = [chosen] if chosen.suffix == ".icd" else sorted(chosen.glob("*.icd"))
    # The loader in pyopencl's wheel looks beside itself too, unless it was pointed at something that is no folder.
    if (pyopencl := find_spec("pyopencl")) and (os.path.isdir(chosen) or not os.environ.get("OCL_ICD_VENDORS")):
        files[:0] = Path(pyopencl.origin or "").parent.glob(".libs/*.icd")
        files += Path(sys.prefix).glob("etc/OpenCL/vendors/*.icd")  # As conda installs them.
    for file in files:
        with suppress(OSError):
            yield os.fsdecode(file.read_bytes().strip()), file.parent
    for library in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep):
        yield library, chosen


def _exists(library: str, beside: Path) -> bool:
    """Container images often hold NVIDIA's .icd file without its library."""
    folders = [str(beside), *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))]
    if any(os.path.isfile(os.path.join(folder, library)) for folder in folders):
        return True
    return library.startswith("lib") and bool(ctypes.util.find_library(library[3:].partition(".so")[0]))
