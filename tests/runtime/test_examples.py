import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *args, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, *args])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_blur_darkens_the_border(monkeypatch, capsys):
    output = run("custom_op.py", monkeypatch=monkeypatch, capsys=capsys)
    assert output.startswith("[[0.44 0.67 0.67 0.44]\n [0.67 1.   1.   0.67]")


@pytest.mark.slow
def test_two_mobilenets_share_memory_and_keep_their_results(monkeypatch, capsys):
    output = run("shared_memory.py", "--width=0.1", "--size=32", monkeypatch=monkeypatch, capsys=capsys)
    assert output.count("the same as on its own: True") == 2
    assert int(re.search(r"([\d,]+) saved", output)[1].replace(",", "")) > 32 * 32 * 3 * 4
