"""Quotients and remainders that come out the same on every device. For integers, a division by zero gives 0."""

import math

from gpucache.compiler.expressions import Expr, functions as fn, where


def float_quotient(x: Expr, y: Expr) -> Expr:
    """A GPU may divide inexactly, so that 41 / 41 could round down to 0. One correction puts that right."""
    rough = x / y
    fine = rough + fn.fma(-rough, y, x) / y
    return where((abs(fine) < math.inf) & (rough != 0), fine, rough)


def float_floor_quotient(x: Expr, y: Expr) -> Expr:
    """As if divided in double precision. A quotient that was rounded up to a whole number leaves a negative rest."""
    whole = fn.floor(float_quotient(x, y))
    rest = fn.fma(-whole, y, x)
    too_high = ((y < 0) & (rest > 0)) | ((y >= 0) & (rest < 0))
    return where((abs(whole) < 2.0**24) & too_high, whole - 1, whole)


def integer_quotient(x: Expr, y: Expr) -> Expr:
    """Rounded toward zero."""
    return where(_traps(y), x * y, x // _safe(y))


def integer_floor_quotient(x: Expr, y: Expr) -> Expr:
    return integer_quotient(x, y) - _opposed(x % _safe(y), y)


def modulo(x: Expr, y: Expr) -> Expr:
    """With the sign of y, but a zero keeps the sign of x."""
    rest = fn.fmod(x, y) if x.dtype.kind == "f" else x % _safe(y)
    return where(_opposed(rest, y), rest + y, rest)


def _opposed(rest: Expr, y: Expr) -> Expr:
    return (rest != 0) & ((rest < 0) != (y < 0))


def _traps(y: Expr) -> Expr:
    """Division by 0, and that of the least integer by -1, would stop a CPU device. For both, the product is right."""
    return (y == 0) | ((y < 0) & (y == -1))


def _safe(y: Expr) -> Expr:
    return where(_traps(y), 1, y)
