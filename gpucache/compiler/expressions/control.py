"""Branches and loops. What their functions build is computed inside them, and what was built before, outside."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from gpucache.compiler.expressions import tree
from gpucache.compiler.expressions.tree import BOOL, INT, Expr, Term, next_serial, promote, typed
from gpucache.compiler.sizes import Size, typical

State = TypeVar("State", Expr, tuple[Expr, ...])


def branch(condition: Expr, then: Callable[[], Term], otherwise: Callable[[], Term]) -> Expr:
    """Computes only the value that is chosen, so the other may read out of range."""
    condition, opened = condition.astype(BOOL), next_serial()
    x, y = promote(then(), otherwise())
    return tree.Branch(x.dtype, (condition, x, y), opened)


def while_loop(
    test: Callable[..., Expr],
    step: Callable[..., tuple[Term, ...]],
    *initial: Expr,
    turns: Size,
    unrolled: bool = False,
) -> tuple[Expr, ...]:
    """The state at which `test` first fails. Both functions take the state, and `step` gives the next one.

    `turns` is about how many steps it takes, which tells the scheduler what it costs.
    """
    opened, state = next_serial(), tuple(tree.Variable(x.dtype, ()) for x in initial)
    condition = test(*state).astype(BOOL)
    following = (typed(x, variable.dtype) for x, variable in zip(step(*state), state, strict=True))
    loop = tree.Loop(BOOL, (*initial, condition, *following), opened, state, typical(turns), unrolled)
    return tuple(tree.Result(variable.dtype, (loop,), variable) for variable in state)


def for_loop(
    start: Term,
    stop: Term,
    step: Callable[[Expr, State], State],
    initial: State,
    *,
    turns: Size,
    unrolled: bool = False,
) -> State:
    """`state = step(n, state)` for each n in range(start, stop). The state is one expression or a tuple of them."""

    def turn(n: Expr, *state: Any) -> tuple[Expr, ...]:
        following: Any = step(n, cast(State, state[0] if isinstance(initial, Expr) else state))
        return (n + 1, following) if isinstance(initial, Expr) else (n + 1, *following)

    first = (initial,) if isinstance(initial, Expr) else initial
    _, *last = while_loop(lambda n, *_: n < stop, turn, typed(start, INT), *first, turns=turns, unrolled=unrolled)
    return last[0] if isinstance(initial, Expr) else tuple(last)
