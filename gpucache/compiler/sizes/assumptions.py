"""Sizes written in another form, which is right in some runs and shows what holds in those."""

import math
from typing import NamedTuple

from gpucache.compiler.sizes.functions import larger, substitute
from gpucache.compiler.sizes.symbolic import Atom, Size, Symbolic, factor, size_of


class Assumption(NamedTuple):
    atom: Atom
    value: Size
    holds: Size
    """1 in the runs in which the atom has that value, and 0 in the others."""

    def apply(self, size: Size) -> Size:
        return substitute(size, {self.atom: self.value}.get)


def assume_multiple(size: Symbolic, of: int) -> Assumption | None:
    """One under which `factor(size)` is a multiple of `of`. None if it is anyway, or the size's form has no such."""
    step = of // math.gcd(of, factor(size))
    (monomial, coefficient), *others = size.terms
    if step == 1 or (others and (len(monomial), coefficient) != (1, factor(size))):
        return None
    atom = size_of(monomial[0])
    part = size // factor(size) if others else atom
    return Assumption(monomial[0], atom - part % step, larger(1 - part % step, 0))
