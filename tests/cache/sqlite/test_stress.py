"""Short, seeded forms of benchmarks/stress.py. The script itself fails on any error or wrong result."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "benchmarks" / "stress.py"
SHORT = "--processes 4 --seconds 2 --loads 50 --kills 8 --corruptions 60 --entries 50 --gigabytes 0.03 --repeats 1"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_every_trial_passes():
    done = subprocess.run([sys.executable, SCRIPT, *SHORT.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    trials = {figures["trial"]: figures for figures in map(json.loads, done.stdout.splitlines())}
    assert list(trials) == ["crowd", "leaks", "kills", "corruptions", "lookups", "large"]
    assert trials["crowd"]["misses"] > 0
    assert trials["kills"]["killed"] == 8
    assert trials["corruptions"]["gpum refused"] == 30
    assert trials["corruptions"]["cache compiled"] > 5
