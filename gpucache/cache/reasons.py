"""Why a load missed, in words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpucache.cache.entry import Entry, Input
from gpucache.cache.key import DEVICE_PARTS, Key
from gpucache.cache.wanted import Wanted
from gpucache.dims import Axes, axes_of
from gpucache_schema.device import lacking_features


class Reason(NamedTuple):
    kind: str
    """One word, by which `stats` counts."""
    text: str


NEW = Reason("new", "not compiled before")
CORRUPT = Reason("damaged", "damaged: the cache file is corrupt")
OTHER_COMPILER = Reason("compiler", "compiled by another version of gpucache")
NEWER_FORMAT = Reason("compiler", "only cached in the format of a newer gpucache")
OTHER_WEIGHTS = Reason("weights", "same architecture, other weights")


def refused(error: Exception) -> Reason:
    return Reason("refused", f"the driver refused the binary: {error}")


def nearest(wanted: Wanted, entries: Sequence[Entry]) -> Reason:
    """What sets the request apart from the nearest of these entries, which are of its model and cannot serve it."""

    def distance(entry: Entry) -> tuple[bool, int, float]:
        parts = wanted.differences(entry)
        groups = len({"device" if part in DEVICE_PARTS else part for part in parts - {"tune", "range", "compiler"}})
        return entry.key.hardware != wanted.key.hardware, groups, -entry.created

    closest = min(entries, key=distance)
    parts = wanted.differences(closest)
    reasons = [_device(closest.key, wanted.key, parts)] if parts & DEVICE_PARTS else []
    if "shapes" in parts:
        reasons.append(_shapes(wanted, [entry for entry in entries if wanted.differences(entry) == parts]))
    options = _options(closest.key, wanted.key)
    reasons += [Reason("options", text.format(closest.key)) for part, text in options if part in parts]
    if "tune" in parts:
        reasons.append(Reason("tuning", f"only cached with tune={closest.tune}"))
    reasons = reasons or [OTHER_COMPILER]  # That alone keeps an entry only from serving `precompile`.
    return Reason(reasons[0].kind, "; ".join(reason.text for reason in reasons))


def _options(cached: Key, wanted: Key) -> list[tuple[str, str]]:
    carried = "only cached with other tensors carried" if cached.carries else "only cached without carry"
    return [
        ("signature", "only cached for signature {.signature!r}" if cached.signature else "no such signature cached"),
        ("precision", "only cached for precision {.precision}"),
        ("storage", "only cached for storage {.storage}"),
        ("fallback", "only cached with fallback={.fallback}"),
        ("custom_ops", "only cached with other custom operations"),
        ("kept", carried if cached.carries or wanted.carries else "only cached with other tensors kept"),
    ]


def _device(old: Key, new: Key, parts: set[str]) -> Reason:
    if old.hardware != new.hardware:
        return Reason("device", f"only cached for {old.device_name} ({old.device_vendor}), not for {new.device_name}")
    lacking = lacking_features(old.host_architecture, new.host_architecture)
    if lacking and old.host_architecture.partition("+")[0] not in lacking:
        return Reason("device", f"only cached for a processor with {_some(sorted(lacking), joint=', ')}")
    changed = [part for part in Key._fields if part in parts & DEVICE_PARTS]
    if "driver_version" in changed:
        # The other versions and names change with the driver's, and add nothing.
        changed = [part for part in changed if not part.startswith(("platform", "device"))]
    words = {part: part.removeprefix("driver_version").replace("_", " ") or "driver" for part in changed}
    texts = [f"{word} changed from {getattr(old, part)} to {getattr(new, part)}" for part, word in words.items()]
    return Reason("driver", ", ".join(texts))


def _shapes(wanted: Wanted, entries: Sequence[Entry]) -> Reason:
    """Speaks of batches where the first axis is all that is known to differ."""
    asked = {shape.name: axes_of(shape) for shape in wanted.recipe.shapes}
    batches, texts = set[int | None](), set[str]()
    for entry in entries:
        ports = [port for port in entry.inputs if port.resized or not asked.keys().isdisjoint(port.names)]
        texts.add(" ".join(f"{port.names[0]}={','.join(map(str, port.shape))}" for port in ports or entry.inputs))
        batches.add(_other_batch(ports, asked))
    known = sorted(batch for batch in batches if batch is not None)
    if known and None not in batches:
        return Reason("shapes", f"only cached for batch {_some([str(batch) for batch in known])}")
    return Reason("shapes", f"only cached for shapes {_some(sorted(texts))}")


def _other_batch(ports: Sequence[Input], asked: Mapping[str, Axes]) -> int | None:
    """The size that the ports' first axes share, if nothing else about them is known to differ from what is asked."""
    firsts = {port.shape[0] if port.shape else None for port in ports}
    rests_agree = [asked[name][1:] == port.shape[1:] for port in ports for name in port.names if name in asked]
    if len(firsts) != 1 or not all(rests_agree):
        return None
    (batch,) = firsts
    # An input that was resized, and still has a batch of 1, most likely differs in another axis.
    return batch if isinstance(batch, int) and (rests_agree or batch != 1) else None


def _some(texts: list[str], most: int = 8, joint: str = " or ") -> str:
    return joint.join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
