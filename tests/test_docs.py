"""The manual stays true: its Python examples run, its links lead somewhere, and its command reference is current."""

import re
from pathlib import Path

import pytest

from gpucache_tools.manual import commands_page
from support.samples import write_samples

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name, path in PAGES.items() if EXAMPLE.search(path.read_text("utf-8"))])
def test_the_examples_of_a_page_run_in_order(name, tmp_path, monkeypatch):
    """A block marked `py` instead of `python` is not run."""
    write_samples(tmp_path)
    monkeypatch.chdir(tmp_path)
    text, namespace = PAGES[name].read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        lines_before = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(lines_before + example[1], PAGES[name], "exec"), namespace)


@pytest.mark.parametrize("name", PAGES)
def test_the_links_of_a_page_lead_to_files(name):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[name].read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^):#]+)[)#]", prose)
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_the_command_reference_is_current():
    fix = "run `python -m gpucache_tools.manual > docs/commands.md`"
    assert PAGES["commands.md"].read_text("utf-8") == commands_page(), fix
