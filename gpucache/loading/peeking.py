"""Reads what the cache knows of a model's signatures and tensors, without a device."""

from contextlib import suppress

from gpucache.cache.chunks import open_parts
from gpucache.cache.entry import Entry
from gpucache.cache.settings import Settings
from gpucache.cache.tier import Tier
from gpucache.cache.tiers import Tiers
from gpucache.errors import CacheError
from gpucache.loading.contents import open_contents
from gpucache_schema import CompiledModel, DecodeError


def peek(digest: str, settings: Settings | None, signature: str | None, *, remote: bool) -> CompiledModel | None:
    """Any entry of the model that has the file's own shapes, whatever device it is for. Its weights are not read."""
    with Tiers(settings, read_only=True) as tiers:
        for tier in list[Tier]([*tiers.local, *(tiers.remote if remote else [])]):
            with suppress(CacheError):  # The load that follows reports it.
                for entry in tier.entries(digest):
                    if _describes(entry, signature):
                        with suppress(DecodeError):
                            return open_contents(open_parts(entry, tier.fetch, read_ahead=False), entry.decode).model
    return None


def _describes(entry: Entry, signature: str | None) -> bool:
    resized = any(port.resized for port in entry.inputs)
    return not resized and not (entry.key.custom_ops or entry.key.carries) and entry.key.signature in ("", signature)
