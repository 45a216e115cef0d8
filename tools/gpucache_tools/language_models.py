"""How commands drive a language model from LiteRT's converter. docs/language-models.md has its ports."""

from collections.abc import Collection, Mapping
from typing import Any

import click
import numpy as np

import gpucache
from gpucache_tools.arrays import Arrays, sample_inputs
from gpucache_tools.shapes import usual_shapes

position = click.option(
    "--position",
    type=click.IntRange(0),
    metavar="N",
    help="How many tokens a language model's cache holds. Default: half of it for a step, and none for a prefill.",
)


def takes_tokens(inputs: Collection[str]) -> bool:
    return "tokens" in inputs and "input_pos" in inputs


def with_carry(load: Mapping[str, Any]) -> dict[str, Any]:
    """Copying a language model's cache takes longer than a step. So it is carried, unless only that would miss."""
    plain, carrying = dict(load), {**load, "carry": True}
    if load["carry"] or not load["source"] or not _has_cache(load["source"]):
        return plain
    try:
        forecast = gpucache.explain(**carrying)
    except gpucache.OptionError:  # A .gpum file's options are settled.
        return plain
    return carrying if forecast.hit or not gpucache.explain(**plain).hit else plain


def signatures_to_time(model: gpucache.Model, key: str | None) -> list[gpucache.Model]:
    """The model's own first. Unless one was named, a language model's others follow."""
    others = [each for each in model.signatures.values() if each.signature != model.signature]
    return [model, *(each for each in others if not key and takes_tokens(model.inputs) and takes_tokens(each.inputs))]


def token_count(model: gpucache.Model) -> int:
    return usual_shapes(model)["input_pos"][-1]


def inputs_at(model: gpucache.Model, start: int | None) -> Arrays:
    """Sample inputs. A language model's tokens follow `start` others, and its mask hides what comes after each."""
    inputs = sample_inputs(model.inputs, usual_shapes(model))
    if not takes_tokens(inputs):
        return inputs
    count, room = token_count(model), _cache_length(model, inputs)
    if start is None:
        start = room // 2 if count == 1 else 0
    elif start + count > room:
        raise click.BadParameter(f"{model.signature} adds {count} tokens to a cache of {room}", param_hint="--position")
    positions = np.arange(start, start + count)
    inputs["input_pos"][...] = positions
    if "mask" in inputs and inputs["mask"].dtype.kind == "f":
        inputs["mask"][...] = np.where(np.arange(room) <= positions[:, None], 0, -np.inf)
    return inputs


def _has_cache(source: str) -> bool:
    with gpucache.Interpreter(source) as interpreter:
        ports = interpreter.get_signature_list().values()
    return any(takes_tokens(each["inputs"]) and set(each["inputs"]) & set(each["outputs"]) for each in ports)


def _cache_length(model: gpucache.Model, inputs: Arrays) -> int:
    """In tokens. Without a mask it is taken to be the longest axis of the cache."""
    if "mask" in inputs:
        return int(inputs["mask"].shape[-1])
    [signature] = (each for each in model.compiled.signatures if each.key == model.signature)
    return max(size for port in signature.inputs + signature.carried for size in port.descriptor.shape)
