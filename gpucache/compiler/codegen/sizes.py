"""Sizes as C. A kernel takes each of its symbols as an int argument."""

from gpucache.compiler.sizes import Size, Symbol
from gpucache.compiler.sizes.symbolic import Atom, Positive


def argument_name(symbol: Symbol) -> str:
    return f"size{symbol.number}"


def c_size(size: Size) -> str:
    """It needs no brackets around it, unless it is a negative number."""
    if isinstance(size, int):
        return f"{size:d}"
    terms = []
    for monomial, coefficient in size.terms:
        scale = [str(coefficient)] if coefficient != 1 or not monomial else []
        terms.append(" * ".join([*map(_atom, monomial), *scale]))
    return f"({' + '.join(terms)})"


def _atom(atom: Atom) -> str:
    if isinstance(atom, Symbol):
        return f"args_{argument_name(atom)}"
    parts = [c_size(part) for part in atom.parts]
    return f"max({parts[0]}, 0)" if isinstance(atom, Positive) else f"DIV({parts[0]}, {parts[1]})"
