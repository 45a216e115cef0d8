"""What follows from an expression: how often it reads, and whether it can be computed for several elements at once."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from gpucache.compiler.expressions import tree
from gpucache.compiler.expressions.tree import Array, Expr
from gpucache.compiler.sizes import Size, common_divisor

OWN_SINES = ("sin", "cos")
SINES = (*OWN_SINES, "sinpi", "cospi")
"""In PoCL 3.0, one large lane spoils the small ones beside it. The prelude has its own of the first two, for floats."""


def nodes(root: Expr, since: int = 0) -> list[Expr]:
    """Each node once, in the order in which they were made. It does not look into those made before `since`."""
    found, waiting = {root}, [root]
    while waiting:
        node = waiting.pop()
        if node.serial >= since:
            waiting += {arg for arg in node.args if arg not in found}
            found.update(node.args)
    return sorted(found, key=lambda node: node.serial)


def is_plain(root: Expr) -> bool:
    """Whether it is arithmetic alone, with no load, branch, loop or user's code."""
    return not any(isinstance(node, tree.Load | tree.Scope | tree.Verbatim) for node in nodes(root))


def is_same(plain: Expr, other: Expr) -> bool:
    """Whether both take the same steps from the same variables."""
    match plain, other:
        case tree.Constant(), tree.Constant():
            return bool(plain.dtype == other.dtype and plain.value == other.value)
        case tree.Call(name=name), tree.Call() if name != other.name:
            return False
    if not plain.args or (type(plain), plain.dtype, len(plain.args)) != (type(other), other.dtype, len(other.args)):
        return plain is other
    return all(map(is_same, plain.args, other.args))


def substitute(root: Expr, terms: Mapping[Expr, Expr]) -> Expr:
    """A copy of a plain expression, with these terms in place of some nodes."""
    copies = dict(terms)
    for node in nodes(root):
        if node not in copies:
            copies[node] = replace(node, args=tuple(copies[arg] for arg in node.args))
    return copies[root]


def sizes(root: Expr) -> list[Size]:
    """Those that are terms of the expression."""
    return [node.size for node in nodes(root) if isinstance(node, tree.RunTimeSize)]


def captured(scope: tree.Scope) -> list[Expr]:
    """What a branch or a loop uses of that which is computed before it."""
    return [node for node in nodes(scope, scope.opened) if node.serial < scope.opened]


def reads(*roots: Expr, since: int = 0) -> Counter[Array]:
    """About how many elements of each array are read, by the nodes that were made after `since`."""
    counts: Counter[Array] = Counter()
    seen, waiting = set(), list(roots)
    while waiting:
        node = waiting.pop()
        if node in seen or node.serial < since:
            continue
        seen.add(node)
        waiting += captured(node) if isinstance(node, tree.Scope) else node.args
        match node:
            case tree.Load(array=array) if array.shape:
                counts[array] += 1
            case tree.Branch(args=(_, x, y)):
                counts += reads(x, since=node.opened) | reads(y, since=node.opened)
            case tree.Loop():
                each_turn = reads(node.test, *node.following, since=node.opened)
                counts.update({array: count * node.turns for array, count in each_turn.items()})
    return counts


def varying(body: Expr, sources: Iterable[Expr]) -> set[Expr]:
    """The nodes whose values depend on those of `sources`."""
    found, known, before = nodes(body), set(sources), -1
    while len(known) > before:  # The end of a loop feeds its start.
        before = len(known)
        for node in found:
            if isinstance(node, tree.Loop):
                steps = zip(node.state, node.initial, node.following, strict=True)
                known.update(variable for variable, first, later in steps if first in known or later in known)
            elif not known.isdisjoint((node.variable,) if isinstance(node, tree.Result) else node.args):
                known.add(node)
    return known


def is_vectorisable(body: Expr, sources: Iterable[Expr]) -> bool:
    """Whether `sources` may be vectors: all lanes take the same branches and turns, and load from the same places."""
    wide = varying(body, sources)
    for node in nodes(body):
        match node:
            case tree.Verbatim():
                return False
            case tree.Call(name=name) if name in SINES and node in wide:
                if name not in OWN_SINES or node.dtype != tree.FLOAT:
                    return False
            case tree.Select(args=(test, *_)) if test in wide and node.dtype.itemsize == 8:
                return False  # The mask would have to be widened, and Rusticl 22 then picks the wrong side.
            case tree.Branch(args=(test, *_)) | tree.Loop(test=test) if test in wide:
                return False
            case tree.Load() if not wide.isdisjoint(node.args):
                return False
    return True


def neighbour_loads(body: Expr, last: Expr) -> list[tree.Load]:
    """The loads that give neighbouring elements where the coordinate `last` takes neighbouring values."""
    loads = (node for node in nodes(body) if isinstance(node, tree.Load) and node.coordinates)
    return [load for load in loads if _offset(load.coordinates[-1], last) is not None]


def vector_width(body: Expr, last: Expr, length: Size) -> Size:
    """For how many neighbours on an axis of `length` the body can be computed at once. Any divisor serves too.

    Their coordinate `last` then stands for the first of them. So it may only say where a load starts, give or take
    whole vectors, or be compared with a bound that lies between vectors.
    """
    multiples, loads = [length], neighbour_loads(body, last)
    for node in nodes(body):
        positions = [n for n, arg in enumerate(node.args) if _offset(arg, last) is not None]
        match node:
            case _ if (offset := _offset(node, last)) is not None and node is not body:
                multiples.append(offset)
            case tree.Load(array=array) if positions == [len(array.shape) - 1]:
                multiples.append(array.shape[-1])
            case tree.Call(name="<", args=(_, bound)) if positions and (number := _number(bound)) is not None:
                multiples.append(number)
            case _ if positions or node is last:
                return 1
    return common_divisor(*multiples) if is_vectorisable(body, loads) else 1


def _offset(node: Expr, coordinate: Expr) -> Size | None:
    """How far the node lies from the coordinate, if that is a constant distance."""
    match node:
        case tree.Call(name="+" | "-", args=(x, distance)) if x is coordinate:
            return _number(distance)
    return 0 if node is coordinate else None


def _number(node: Expr) -> Size | None:
    """Its value, if that is the same for every element."""
    if isinstance(node, tree.RunTimeSize):
        return node.size
    return int(node.value) if isinstance(node, tree.Constant) else None
