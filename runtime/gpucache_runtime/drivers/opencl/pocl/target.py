"""Makes PoCL 3 compile for the processor that it runs on, where its LLVM takes that for another.

LLVM 14 calls AMD's Zen 5 "generic" and refuses that name as a target, so every build fails. It calls Zen 4 "znver3",
which has no AVX-512, while PoCL links its AVX-512 library, and some builds never end. In a virtual machine the name may
promise AVX-512 that is hidden. Later versions of PoCL choose a target by the processor's features. This one has no
setting for it, so the name is corrected in the device's record.
"""

import ctypes
import itertools
import os
import re
from collections.abc import Container
from contextlib import suppress

import pyopencl as cl

from gpucache_runtime.processor import features

_WITH_AVX512 = re.compile(r"skylake-avx512|(cascade|cooper|cannon|ice|tiger|rocket)lake.*|sapphirerapids")
_SEARCHED = 1024
"""Bytes of the device's record. In it, a pointer to the target's triple is followed by one to the name."""


def better_target(name: str, present: Container[str]) -> str | None:
    """None if LLVM's own name will do. Otherwise a name that is no longer: "skx" is short for skylake-avx512."""
    if "avx512f" in present:
        return "skx" if name in ("generic", "znver3") else None
    if name == "generic" or _WITH_AVX512.fullmatch(name):
        return "haswell" if "avx2" in present else "x86-64"
    return None


def name_processor(handle: cl.Device) -> None:
    named = re.search(r"x86_64-\w+-linux-gnu-(.+)", handle.version)
    if " PoCL 3." not in handle.platform.version or not named or not (better := better_target(named[1], features())):
        return
    old, new = (f"{name}\0".encode() for name in (named[1], better))
    # Reading through this file gives an error, and no crash, for a word that is no pointer.
    with suppress(OSError), open("/proc/self/mem", "rb", buffering=0) as memory:
        words = memoryview(os.pread(memory.fileno(), _SEARCHED, handle.int_ptr)).cast("P")
        for triple, processor in itertools.pairwise(words):
            if _starts_with(memory.fileno(), triple, b"x86_64-") and _starts_with(memory.fileno(), processor, old):
                ctypes.memmove(processor, new, len(new))


def _starts_with(memory: int, address: int, text: bytes) -> bool:
    try:
        return os.pread(memory, len(text), address) == text
    except (OSError, OverflowError):
        return False
