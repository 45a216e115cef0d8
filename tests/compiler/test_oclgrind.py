"""The kernel families under Oclgrind: no access out of range, no race, no use of uninitialised memory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "what"), [("gpu", "auto"), ("cpu", "auto"), ("gpu", "buffer"), ("gpu", "ranges"), ("cpu", "ranges")]
)
def test_the_kernel_families_are_clean(kind, what, tmp_path):
    """`what` is a storage, or "ranges" for sizes at their bounds, at 1 and between."""
    (library,) = Path(shutil.which("oclgrind")).parent.parent.glob("lib*/oclgrind/liboclgrind-rt-icd.so")
    (tmp_path / "oclgrind.icd").write_text(str(library))
    log = tmp_path / "log"
    settings = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_UNINITIALIZED": "1", "OCLGRIND_LOG": str(log)}
    settings |= {"OCL_ICD_VENDORS": str(tmp_path), "GPUCACHE_DEVICE": "oclgrind", "PYOPENCL_NO_CACHE": "1"}
    settings |= {"OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable"}  # Oclgrind 21 does not follow all that LLVM 14 writes.
    command = [sys.executable, "-m", "support.grind", kind, what]
    done = subprocess.run(
        command, env=os.environ | settings, cwd=Path(__file__).parent.parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Oclgrind" in done.stdout
    assert log.read_text()[:3000] == ""
