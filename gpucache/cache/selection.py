"""Which entries a user means."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from blake3 import blake3

from gpucache.cache.entry import Entry
from gpucache.cache.settings import StrPath
from gpucache.cache.store import Store
from gpucache.errors import CacheError
from gpucache.files import open_model


class Held(NamedTuple):
    store: Store
    entry: Entry


def all_names(stores: Sequence[Store]) -> dict[str, str]:
    """The model's digest by name. An earlier file's name hides a later one's."""
    return {name: model for store in reversed(stores) for name, model in store.names().items()}


def file_digest(path: StrPath) -> str:
    return blake3(open_model(path)).hexdigest()


def select(stores: Sequence[Store], selectors: Iterable[StrPath]) -> list[Held]:
    """The entries that any selector stands for, or without selectors all; the newest first.

    A selector is a name, a model file, the file name that `list` shows, or the first six or more digits of an id.
    """
    everything = [Held(store, entry) for store in stores for entry in store.select()]
    everything.sort(key=lambda held: -held.entry.created)
    names, chosen = all_names(stores), set[str]()
    for selector in map(str, selectors):
        if not (ids := _matching(selector, [held.entry for held in everything], names)):
            raise CacheError(f"no entry of {stores[0].path} matches {selector!r}; `gpucache list` shows them")
        chosen |= ids
    return [held for held in everything if not chosen or held.entry.id in chosen]


def _matching(selector: str, entries: Sequence[Entry], names: Mapping[str, str]) -> set[str]:
    if selector in names or os.path.isfile(selector):
        model = names.get(selector) or file_digest(selector)
        return {entry.id for entry in entries if entry.key.model == model}
    if labelled := {entry.id for entry in entries if selector and entry.label == selector}:
        return labelled
    ids = {entry.id for entry in entries if entry.id.startswith(selector)}
    if len(ids) > 1 or not re.fullmatch("[0-9a-f]{6,}", selector):
        return set()
    return ids
