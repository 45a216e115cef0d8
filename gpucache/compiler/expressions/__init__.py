"""Typed expressions, which say what an op computes for one element. Python's operators and `functions` build them.

    where(x > 0, x, x * alpha)

The arithmetic is C's. Mixed types take the later one in `tree.TYPES`, and Python's numbers count as int32 and float32.
`//` and `%` round toward zero, `/` always gives a float, and `&`, `|` and `~` are the logic of conditions.
An expression that is used twice is computed once, so a Python variable is a `let`.
"""

from gpucache.compiler.expressions.control import branch, for_loop, while_loop
from gpucache.compiler.expressions.functions import where
from gpucache.compiler.expressions.tree import Array, Coordinates, Expr, Term, constant

__all__ = ["Array", "Coordinates", "Expr", "Term", "branch", "constant", "for_loop", "where", "while_loop"]
