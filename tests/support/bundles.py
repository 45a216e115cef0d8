"""Writes .litertlm files with their makers' builder."""

import json

from litert_lm_builder import litertlm_builder as builder

TOKENIZER = json.dumps({"model": {"vocab": {"é": 0}}}, ensure_ascii=False).encode()


def bundle(folder, tokenizer="tokenizer.json", tokenizer_data=TOKENIZER, **models):
    made = builder.LitertLmFileBuilder()
    if tokenizer:
        (folder / tokenizer).write_bytes(tokenizer_data)
        (made.add_hf_tokenizer if tokenizer.endswith("json") else made.add_sentencepiece_tokenizer)(
            str(folder / tokenizer)
        )
    for kind, data in models.items():
        (folder / f"{kind}.tflite").write_bytes(data)
        made.add_tflite_model(str(folder / f"{kind}.tflite"), builder.TfLiteModelType[kind])
    with open(folder / "llm.litertlm", "wb") as file:
        made.build(file)
    return folder / "llm.litertlm"
