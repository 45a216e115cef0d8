"""The length of an axis: an int, or a polynomial over symbols whose values come at run time.

Python's arithmetic works on both. `==` asks whether two sizes are the same polynomial, and so equal in every run.
`<` and `if size` answer where the symbols' bounds settle it. Otherwise they raise Undecided, as `int(size)` does.
"""

from gpucache.compiler.sizes.functions import (
    Aim,
    Shape,
    at_most,
    capacity,
    ceil_div,
    common_divisor,
    grows,
    is_fixed,
    is_multiple,
    is_plural,
    larger,
    product,
    smaller,
    symbols_of,
    typical,
)
from gpucache.compiler.sizes.symbolic import Size, Symbol, Symbolic, Undecided, factor, high, long_division, low

__all__ = [
    "Aim",
    "Shape",
    "Size",
    "Symbol",
    "Symbolic",
    "Undecided",
    "at_most",
    "capacity",
    "ceil_div",
    "common_divisor",
    "factor",
    "grows",
    "high",
    "is_fixed",
    "is_multiple",
    "is_plural",
    "larger",
    "long_division",
    "low",
    "product",
    "smaller",
    "symbols_of",
    "typical",
]
