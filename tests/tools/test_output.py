import json
import math

from gpucache_tools import output


def test_json_stays_valid_with_numbers_that_it_lacks(capsys):
    output.print_json({"errors": [math.inf, math.nan, 0.5]})
    assert json.loads(capsys.readouterr().out) == {"errors": ["Infinity", "NaN", 0.5]}


def test_a_table_aligns_wide_characters_and_spells_out_control_codes(capsys):
    output.table(["Name", ">N"], [["猫", 10], ["a\n\x07", 1]])
    assert capsys.readouterr().out.splitlines() == ["Name      N", "猫       10", "a\\n\\x07   1"]
