import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import Whitespace

from support.bundles import bundle
from support.decoders import Decoder, by_hand, in_litert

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


def test_generate_continues_a_prompt_as_litert_does(tmp_path, monkeypatch, capsys):
    """The prompt takes one whole prefill and a padded one, and the cache ends the text."""
    decoder = Decoder(layers=1, cache=24, prefill=8)
    tokenizer = Tokenizer(WordLevel({f"w{n}": n for n in range(decoder.words)}))
    tokenizer.pre_tokenizer = Whitespace()
    path = bundle(tmp_path, tokenizer_data=tokenizer.to_str().encode(), PREFILL_DECODE=decoder.file())
    tokens = list(range(7, 250, 20))

    def steps():
        return (("decode", decoder.feeds(n, 1) | {"tokens": np.int32([[tokens[n]]])}) for n in range(decoder.cache))

    prompt = " ".join(f"w{n}" for n in tokens)
    for position, outputs in enumerate(by_hand(in_litert(decoder.file(dequantized=True)), steps())):
        tokens += [int(outputs["logits"].argmax())] if position == len(tokens) - 1 else []
    text, _, speed = run("generate.py", str(path), prompt, monkeypatch=monkeypatch, capsys=capsys).splitlines()
    assert text == " ".join(f"w{n}" for n in tokens)
    assert re.match(r"12 tokens, [\d.]+ a second", speed)
