"""Writes expressions as C, for one element or for a vector of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from gpucache.compiler.codegen import ctype
from gpucache.compiler.codegen.sizes import c_size
from gpucache.compiler.expressions import analysis, tree
from gpucache.compiler.expressions.tree import BOOL, Expr, Variable

Loader: TypeAlias = Callable[[tree.Load, Sequence[str], int], str]
"""Writes a load, given the code of its arguments and how many neighbours it reads."""

_LEVELS = ("?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %", "prefix", "name")
BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
"""How tightly C's operators bind."""


class Code(NamedTuple):
    text: str
    binding: int = BINDING["name"]

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


class Printer:
    """Collects the statements of one function. A node gets a variable if it is used twice, or inside a later scope.

    A language's printer overrides what that language writes otherwise.
    """

    long_suffix = "L"
    unroll = "#pragma unroll"
    condition_lane = "bool"
    """The type of the lanes of a condition on vectors."""
    own_functions: frozenset[str] = frozenset()
    """Those that the language lacks, or that differ from C's. Its prelude has them with the prefix `dialect_`."""

    def __init__(self, width: int, load: Loader | None = None) -> None:
        self.width, self.lines = width, list[str]()
        self._load = load
        self._variables = self._depth = 0
        self._names: dict[Expr, str] = {}
        self._uses: Counter[Expr] = Counter()
        self._wide: set[Expr] = set()

    def expression(self, body: Expr, variables: Mapping[Variable, str], vectors: Iterable[Expr]) -> str:
        """The body at the full width. `vectors` are the variables and loads that have it already."""
        self._names = dict(variables.items())
        self._uses = Counter(arg for node in analysis.nodes(body) for arg in node.args)
        self._wide = analysis.varying(body, vectors) if self.width > 1 else set()
        return self._at_width(body, self.width).text

    def let(self, kind: str, value: str, qualifier: str = "const ") -> str:
        """Declare a variable, and return its name."""
        name = self._new_name()
        self._line(f"{qualifier}{kind} {name} = {value};")
        return name

    def _new_name(self) -> str:
        name, self._variables = f"v{self._variables}", self._variables + 1
        return name

    def _line(self, text: str) -> None:
        self.lines.append("  " * self._depth + text)

    def _width(self, node: Expr) -> int:
        return self.width if node in self._wide else 1

    def _type(self, node: Expr) -> str:
        if node.dtype == BOOL:
            return ctype.vector(self.condition_lane, self.width) if node in self._wide else "bool"
        return ctype.vector(ctype.register(node.dtype), self._width(node))

    def _code(self, node: Expr) -> Code:
        if isinstance(node, tree.Constant):
            text = self._literal(node)
            return Code(text, BINDING["prefix" if text.startswith("-") else "name"])
        if node in self._names or self._uses[node] > 1:
            return Code(self._name(node))
        return self._spell(node)

    def _literal(self, node: tree.Constant) -> str:
        return ctype.literal(node.value, node.dtype, self.long_suffix)

    def _name(self, node: Expr) -> str:
        if isinstance(node, tree.Constant):
            return self._code(node).within(BINDING["name"])
        if node not in self._names:
            text = self._spell(node).text
            self._names[node] = text if isinstance(node, tree.Result) else self.let(self._type(node), text)
        return self._names[node]

    def _at_width(self, node: Expr, width: int) -> Code:
        code = self._code(node)
        if self._width(node) == width:
            return code
        if node.dtype == BOOL:
            return Code(ctype.splat(self.condition_lane, width, self._condition_as_lane(code)), BINDING["prefix"])
        return Code(ctype.splat(ctype.register(node.dtype), width, code.text), BINDING["prefix"])

    def _condition_as_lane(self, condition: Code) -> str:
        return condition.text

    def _conditions_as_numbers(self, conditions: Code) -> str:
        """A vector that converts to 1 and 0."""
        return conditions.text

    def _select_lanes(self, conditions: Code, x: Code, y: Code) -> Code:
        return Code(f"select({conditions.text}, {x.text}, {y.text})")

    def _spell(self, node: Expr) -> Code:
        width, name = self._width(node), ctype.register(node.dtype)
        match node:
            case tree.RunTimeSize():
                return Code(c_size(node.size))
            case tree.Call():
                return self._call(node, width)
            case tree.Cast(args=(x,)) if x.dtype == BOOL and width > 1:
                return Code(ctype.convert(name, width, self._conditions_as_numbers(self._code(x))))
            case tree.Cast(args=(x,)):
                return Code(ctype.convert(name, width, self._code(x).text), BINDING["prefix"])
            case tree.Bitcast(args=(x,)):
                return Code(f"BITS_AS({ctype.vector(name, width)}, {self._code(x).text})")
            case tree.Select(args=(condition, x, y)):
                choose = self._select_lanes if condition in self._wide else ternary
                return choose(self._code(condition), self._at_width(x, width), self._at_width(y, width))
            case tree.Load() if self._load:
                args = [self._name(x) if node.checked else self._code(x).within(BINDING["name"]) for x in node.args]
                return Code(self._load(node, args, width), BINDING["prefix"])
            case tree.Branch():
                return self._branch(node)
            case tree.Result(args=(tree.Loop() as loop,)):
                if node.variable not in self._names:
                    self._loop(loop)
                return Code(self._names[node.variable])
        raise NotImplementedError(f"a {type(node).__name__} cannot be written here")

    def _call(self, node: tree.Call, width: int) -> Code:
        logical = {"&": "&&", "|": "||"} if node.dtype == BOOL else {}
        name, first = {"//": "/", **logical}.get(node.name, node.name), node.args[0]
        if name in ("negative", "not"):
            return Code(("!" if name == "not" else "-") + self._code(first).within(BINDING["name"]), BINDING["prefix"])
        if name not in BINDING:
            function = f"dialect_{name}" if name in self.own_functions else name
            return Code(f"{function}({', '.join(self._at_width(x, width).text for x in node.args)})")
        # An operator widens a scalar by itself, unless that is a condition or is being shifted.
        widen = first.dtype == BOOL or name in ("<<", ">>")
        left, right = (self._at_width(x, width) if widen else self._code(x) for x in node.args)
        return Code(f"{left.within(BINDING[name])} {name} {right.within(BINDING[name] + 1)}", BINDING[name])

    def _capture(self, scope: tree.Branch | tree.Loop) -> None:
        for node in analysis.captured(scope):
            self._name(node)

    @contextmanager
    def _block(self, opening: str) -> Iterator[None]:
        self._line(f"{opening} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self._line("}")

    def _branch(self, node: tree.Branch) -> Code:
        self._capture(node)
        condition, x, y = node.args
        result = self._new_name()
        self._line(f"{self._type(node)} {result};")  # A first value, though never read, can crash Rusticl 22.
        for opening, value in ((f"if ({self._name(condition)})", x), ("else", y)):
            with self._block(opening):
                self._line(f"{result} = {self._at_width(value, self._width(node)).text};")
        return Code(result)

    def _loop(self, loop: tree.Loop) -> None:
        self._capture(loop)
        for variable, first in zip(loop.state, loop.initial, strict=True):
            start = self._at_width(first, self._width(variable)).text
            self._names[variable] = self.let(self._type(variable), start, "")
        if loop.unrolled:
            self._line(self.unroll)
        head = len(self.lines)
        with self._block("while (true)"):
            test = self._code(loop.test)
            if len(self.lines) == head + 1:  # The test needs no statements of its own.
                self.lines[head] = self.lines[head].replace("true", test.text)
            else:
                self._line(f"if (!{test.within(BINDING['name'])}) break;")
            steps = list(zip(loop.state, loop.following, strict=True))
            following = [self.let(self._type(old), self._at_width(new, self._width(old)).text) for old, new in steps]
            for variable, value in zip(loop.state, following, strict=True):
                self._line(f"{self._names[variable]} = {value};")


def ternary(condition: Code, x: Code, y: Code) -> Code:
    return Code(f"{condition.within(BINDING['||'])} ? {x.within(BINDING['||'])} : {y.text}", BINDING["?"])
