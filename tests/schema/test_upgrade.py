"""Models of format 1 keep their bytes, and the runtime sees them in the present form."""

from dataclasses import replace
from pathlib import Path

import pytest

from gpucache_schema import bindings, decode, encode
from gpucache_schema.upgrade import upgrade

COMPILED = Path(__file__).parents[1] / "golden" / "compiled"


def version(descriptor):
    return bindings.File.GetRootAs(encode(descriptor)).Version()


@pytest.mark.parametrize(("release", "overlaps"), [("format1-h100", True), ("format1-pocl", False)])
def test_what_format_1_left_unsaid_becomes_fields(release, overlaps):
    old = decode((COMPILED / release / "state.gpum").read_bytes())
    new = upgrade(old)
    assert {program.overlaps for program in new.programs} == {overlaps}
    assert (new.padding, new.object_alignment) == (256, 128)
    assert (version(old), version(new)) == (1, 2)
    assert upgrade(decode(encode(new))) == new


def test_the_source_of_a_present_model_says_nothing():
    old = decode((COMPILED / "format1-h100" / "state.gpum").read_bytes())
    assert not any(program.overlaps for program in upgrade(replace(old, object_alignment=128)).programs)


def test_any_new_field_makes_the_file_one_of_the_new_format(sample):
    operation, program = next(sample.operations()), sample.programs[0]
    assert (version(operation), version(replace(operation, local_memory=4))) == (1, 2)
    assert (version(program), version(replace(program, overlaps=True))) == (1, 2)
