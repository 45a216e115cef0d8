"""Moving names on the remote. A fleet follows them, so a machine that knows an old meaning must not bring it back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpucache.cache.remote.objects import Remote
from gpucache.cache.remote.signing import Signer

MAX_HISTORY = 10_000


class Move(NamedTuple):
    record: dict[str, Any]
    """What the remote is to hold for the name."""
    refused: bool


def plan_moves(remote: Remote, names: Mapping[str, str], signer: Signer, force: bool) -> dict[str, Move]:
    """Call it before any entry is pushed, which would change what the remote tells of the models' ages."""
    moves = {}
    for name, old in remote.name_records(names).items():
        model, current = names[name], str(old.get("model", names[name]))
        earlier = [*map(str, old["earlier"])] if isinstance(old.get("earlier"), list) else []
        complete = not old or old.get("complete") is True
        moving = model != current and not force
        if moving and (model in earlier or (not complete and _older(remote, model, current))):
            moves[name] = Move(old | {"earlier": _with(earlier, model)}, refused=True)
        else:
            history = {"earlier": earlier if model == current else _with(earlier, current), "complete": complete}
            record = {"name": name, "model": model, "seal": signer.name(name, model)}
            moves[name] = Move(record | history, refused=False)
    return moves


def _with(earlier: list[str], model: str) -> list[str]:
    return list(dict.fromkeys([*earlier, model]))[-MAX_HISTORY:]


def _older(remote: Remote, model: str, current: str) -> bool:
    """Release 0.1 kept no history. Then a model that was on the remote before the current one may have had it."""
    ours, theirs = ([entry.created for entry in remote.index(each)] for each in (model, current))
    return bool(ours and theirs) and min(ours) < min(theirs)
