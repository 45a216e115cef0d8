"""Bundles that their makers' builder has written."""

import io
import tracemalloc
import zipfile

import numpy as np
import pytest

import gpucache
from gpucache.containers.reading import open_model
from gpucache.frontends.tflite.file.writer import ModelWriter
from gpucache.loading import digests
from gpucache.loading.sources import open_source
from support.bundles import TOKENIZER, bundle


def scaling(factor, size=2):
    w = ModelWriter()
    return w.finish({"y": w.op("MUL", [w.input("x", [size]), w.constant(np.full(size, factor, np.float32))], [size])})


def test_the_only_model_is_loaded_and_shares_its_entry_with_the_plain_file(tmp_path):
    path = bundle(tmp_path, PREFILL_DECODE=scaling(2))
    assert not gpucache.precompile(path, tune="off").hit
    for source in (path, path.read_bytes(), scaling(2)):
        with gpucache.load(source, compile=False) as model:
            assert model.run([1, 2])["y"].tolist() == [2, 4]


def test_one_of_several_models_is_chosen_by_its_type(tmp_path):
    path = bundle(tmp_path, EMBEDDER=scaling(3), PREFILL_DECODE=scaling(2))
    for name in ("tf_lite_prefill_decode", "TF_LITE_PREFILL_DECODE", "prefill_decode"):
        assert open_model(f"{path}:{name}") == scaling(2)
    assert open_source(f"{path}:embedder").digest == open_source(scaling(3)).digest
    for source in (path, f"{path}:aux"):
        with pytest.raises(gpucache.ModelError, match=r"choose one.*bundle.litertlm:tf_lite_embedder"):
            gpucache.load(source)


@pytest.mark.parametrize("large", [1 << 20, 1 << 30])
def test_a_model_is_hashed_where_it_lies(tmp_path, monkeypatch, large):
    for name, size in {"LARGE": large, "WINDOW": 1 << 20, "PIECE": 1 << 18}.items():
        monkeypatch.setattr(digests, name, size)
    data = scaling(2, 6_000_000)
    path = bundle(tmp_path, PREFILL_DECODE=data, AUX=scaling(3))
    tracemalloc.start()
    digest, (_, peak) = open_source(f"{path}:prefill_decode").digest, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert digest == open_source(data).digest and peak < len(data) / 2


def test_tokenizers(tmp_path):
    for name, kind in (("tokenizer.json", "huggingface"), ("tokenizer.model", "sentencepiece")):
        path = bundle(tmp_path, name, PREFILL_DECODE=scaling(2))
        for source in (path, f"{path}:prefill_decode", path.read_bytes()):
            assert gpucache.read_tokenizer(source) == (kind, TOKENIZER)
    with zipfile.ZipFile(task := io.BytesIO(), "w") as archive:
        archive.writestr("TF_LITE_PREFILL_DECODE", scaling(2))
        archive.writestr("TOKENIZER_MODEL", b"pieces")
    assert gpucache.read_tokenizer(task.getvalue()) == ("sentencepiece", b"pieces")
    for source in (scaling(2), bundle(tmp_path, None, PREFILL_DECODE=scaling(2))):
        with pytest.raises(gpucache.ModelError, match="holds no tokenizer"):
            gpucache.read_tokenizer(source)


def test_a_damaged_bundle_gives_an_error_or_what_it_held(tmp_path):
    whole = bundle(tmp_path, PREFILL_DECODE=scaling(2)).read_bytes()
    for data, message in (
        (whole[:20], "truncated"),
        (whole[:-1], "truncated"),
        (whole[:8] + b"\2" + whole[9:], "version 2"),
    ):
        with pytest.raises(gpucache.ModelError, match=message):
            open_model(data)
    refused = 0
    for at in [*range(8, int.from_bytes(whole[24:32], "little")), *range(16384, 16420)]:
        data = whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :]
        try:
            assert gpucache.read_tokenizer(data).data == TOKENIZER and bytes(open_model(data)[4:8]) == b"TFL3"
        except gpucache.ModelError:
            refused += 1
    assert refused > 50
