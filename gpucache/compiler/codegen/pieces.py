"""The statements that take a vector apart, or put it together, where memory or a formula allows only narrower ones."""

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.sizes import c_size
from gpucache.compiler.sizes import Size, is_multiple


def lanes_of(kind: str, width: int, array: str, vector: str) -> list[str]:
    """Declare an array that holds the vector's lanes."""
    return [f"{kind} {array}[{width}];", f"STORE_PRIVATE({kind}, {width}, {array}, 0, {vector});"]


def piece_of(kind: str, piece: int, array: str) -> str:
    """The piece of such an array that starts at `lane`."""
    return f"LOAD_PRIVATE({kind}, {piece}, {array}, lane)"


def joined(kind: str, width: int, piece: int, part: str, *, unrolled: bool = False) -> list[str]:
    """Return a vector. `part` gives its piece at `lane`. Unless told to, a CPU's compiler may keep the loop."""
    loop = _for_lanes(width, piece, f"UNROLL_BY({width // piece})" if unrolled else "UNROLL")
    return [
        f"{kind} lanes[{width}];",
        f"{loop} STORE_PRIVATE({kind}, {piece}, lanes, lane, {part});",
        f"return LOAD_PRIVATE({kind}, {width}, lanes, 0);",
    ]


def stored(kind: str, width: int, piece: int, length: Size, store: str) -> list[str]:
    """Store `result` from `column` to the end of a row. `store` does that for the `part` at `lane`."""
    lines = lanes_of(kind, width, "lanes", "result")
    if not is_multiple(length, piece):  # A texel that reaches past the end is padded with zeros.
        lines.append(f"{_for_lanes(width, 1)} if (column + lane >= {c_size(length)}) lanes[lane] = 0;")
    return [
        *lines,
        f"{_for_lanes(width, piece)} {{",
        f"  const {ctype.vector(kind, piece)} part = {piece_of(kind, piece, 'lanes')};",
        f"  if (column + lane < {c_size(length)}) {store};",
        "}",
    ]


def if_inside(length: Size, width: int, statements: list[str]) -> list[str]:
    """For a vector at `column` that ends within its row."""
    return [f"if (column <= {c_size(length - width)}) {{", *(f"  {line}" for line in statements), "}"]


def interleaved(kind: str, width: int, evens: str, odds: str) -> list[str]:
    """Return a vector whose lanes come from two vectors in turn."""
    half = width // 2
    part = f"lane & 1 ? LANE_OF({half}, {odds}, lane / 2) : LANE_OF({half}, {evens}, lane / 2)"
    return joined(kind, width, 1, part, unrolled=True)


def _for_lanes(width: int, piece: int, unroll: str = "UNROLL") -> str:
    return f"{unroll} for (int lane = 0; lane < {width}; lane += {piece})"
