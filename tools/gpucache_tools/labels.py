"""Class labels, and the best classes of a classifier's output."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucache_runtime import InputError

NUMBERED = re.compile(r"([0-9]{1,9})[\s:,]+(.*)")


def parse_labels(data: bytes, origin: str) -> dict[int, str]:
    """One label a line, or each line as a class's number and its label. Empty lines do not count."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{origin} is not UTF-8 text; save it as UTF-8")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    numbered = {int(match[1]): match[2] for match in map(NUMBERED.fullmatch, lines) if match}
    return numbered if len(numbered) == len(lines) and 0 in numbered else dict(enumerate(lines))


def class_scores(outputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The outputs that hold one row of scores for each item of the batch, as [batch, classes]."""
    scores = {name: x for name, x in outputs.items() if x.ndim and x.size and x.dtype.kind in "fiu"}
    return {name: x.reshape(-1, x.shape[-1]) for name, x in scores.items() if set(x.shape[1:-1]) <= {1}}


def top_classes(scores: Sequence[float], labels: Mapping[int, str], count: int) -> list[dict[str, Any]]:
    best = np.argsort(-np.asarray(scores, float), kind="stable")[:count].tolist()
    return [{"class": number, "score": float(scores[number]), "label": labels.get(number, "")} for number in best]
