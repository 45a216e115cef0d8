"""Continue a prompt with a language model from LiteRT's converter. docs/language-models.md walks through this."""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import CompiledTokenizer, Tokenizer

import gpucache


def read_tokenizer(model: str, file: Path | None) -> CompiledTokenizer:
    if file:
        return Tokenizer.from_str(file.read_text(encoding="utf-8-sig")).compile()
    kind, data = gpucache.read_tokenizer(model)
    if kind != "huggingface":
        sys.exit(f"The bundle's tokenizer is for {kind}. Give the model's tokenizer.json with --tokenizer.")
    return Tokenizer.from_str(data.decode()).compile()


def cache_length(model: gpucache.Model) -> int:
    """In tokens."""
    if "mask" in model.inputs:
        return model.inputs["mask"].descriptor.shape[-1]
    return max(next(iter(model.carried.values())).shape)


def feed(signature: gpucache.Model, tokens: list[int], start: int) -> dict[str, Any]:
    """Run it on tokens from that position on. Fewer than it takes are padded, and later tokens overwrite the rest."""
    count = signature.inputs["tokens"].descriptor.shape[-1]
    positions = np.arange(start, start + count)
    inputs: dict[str, Any] = {"tokens": [tokens + [0] * (count - len(tokens))], "input_pos": positions}
    if "mask" in signature.inputs:
        visible = np.arange(cache_length(signature)) <= positions[:, None]
        inputs["mask"] = np.where(visible, np.float32(0), np.float32(-np.inf))[None, None]
    return signature.run(inputs)


def prefill(model: gpucache.Model, tokens: list[int], room: int) -> None:
    """Put the tokens into the cache, each time with the shortest signature that takes the rest, or else the longest."""
    by_count = {each.inputs["tokens"].descriptor.shape[-1]: each for each in model.signatures.values()}
    start = 0
    while start < len(tokens):
        fitting = [count for count in sorted(by_count) if start + count <= room]
        count = next((count for count in fitting if start + count >= len(tokens)), fitting[-1])
        feed(by_count[count], tokens[start : start + count], start)
        start += count


def decode(model: gpucache.Model, token: int, positions: range) -> Iterator[int]:
    """The likeliest token at each step."""
    step = model.signatures["decode"]
    for position in positions:
        token = int(feed(step, [token], position)["logits"].argmax())
        yield token


def generate(model: gpucache.Model, tokenizer: CompiledTokenizer, prompt: str, most: int) -> None:
    tokens, room = list(tokenizer.encode(prompt).ids), cache_length(model)
    if not 0 < len(tokens) <= room:
        sys.exit(f"The prompt has {len(tokens)} tokens, and the model takes 1 to {room}.")
    endings = {number for number, added in tokenizer.added_tokens.items() if added.special}
    stream = tokenizer.decode_stream(tokens)
    print(prompt, end="", flush=True)
    prefill(model, tokens[:-1], room)
    began, count = time.perf_counter(), 0
    for token in decode(model, tokens[-1], range(len(tokens) - 1, room)[:most]):
        count += 1
        if token in endings:
            break
        print(stream.step(token) or "", end="", flush=True)
    print(f"\n\n{count} tokens, {count / (time.perf_counter() - began):.1f} a second, on {model.device}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a .litertlm, .task, .tflite or .gpum file")
    parser.add_argument("prompt")
    parser.add_argument("--tokenizer", type=Path, help="a tokenizer.json, if the model is no bundle that has one")
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate")
    parser.add_argument("--precision", default="fp32", help="mixed reads a prompt faster on NVIDIA's cards")
    args = parser.parse_args()
    try:
        tokenizer = read_tokenizer(args.model, args.tokenizer)
        with gpucache.load(args.model, carry=True, precision=args.precision) as model:
            generate(model, tokenizer, args.prompt, args.tokens)
    except (gpucache.Error, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
