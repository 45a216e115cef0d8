"""Slang, for Vulkan's SPIR-V."""

import re

from gpucache.compiler.codegen.includes import Macros
from gpucache.compiler.codegen.languages.syntax import Head, Syntax
from gpucache.compiler.codegen.printer import BINDING, Code, Printer
from gpucache.compiler.expressions import tree
from gpucache.compiler.expressions.analysis import SINES
from gpucache.compiler.target import Target
from gpucache_schema import push_constants

_FEATURES = ("byte_stores", "short_stores", "half_arithmetic", "special_values")
_LONGS = re.compile(r"\bu?long")
_FUNCTIONS = re.compile(r"\bdialect_")


class SlangPrinter(Printer):
    unroll = "[unroll]"
    own_functions = frozenset(
        (*SINES, "atan2", "clz", "exp", "expm1", "fma", "fmod", "hypot", "log", "pow", "round", "tanh")
    )

    def _literal(self, node: tree.Constant) -> str:
        if node.dtype == tree.DOUBLE and (text := super()._literal(node))[-1].isdigit():
            return f"{text}lf"
        if node.dtype not in (tree.LONG, tree.ULONG):
            return super()._literal(node)
        high, low = divmod(int(node.value) % (1 << 64), 1 << 32)
        return f"FROM_WORDS({self._type(node)}, {low}U, {high}U)"

    def _call(self, node: tree.Call, width: int) -> Code:
        kind = node.args[0].dtype
        if node.name == "%" and kind.kind == "i":  # Vulkan leaves it undefined for negative numbers.
            x, y = (self._name(operand) for operand in node.args)
            return Code(f"{x} - {x} / {y} * {y}", BINDING["-"])
        if node.name == "/" and kind == tree.FLOAT and not _is_ordinary(node.args[1]):
            return Code(f"divided({', '.join(self._at_width(x, width).text for x in node.args)})")
        return super()._call(node, width)


def _is_ordinary(divisor: tree.Expr) -> bool:
    return isinstance(divisor, tree.Constant) and abs(divisor.value) <= 2.0**126


class Slang(Syntax):
    extension, prelude = "slang", "slang.slang"
    printer = SlangPrinter
    input = output = "{type}_buffer"
    widest_vector = 4
    # The driver optimises anyway. The warnings are of a needless #undef, of C's conversions and of empty loops.
    options = "-O0 -warnings-disable 15401,30081,30514"

    def kernel(self, head: Head) -> str:
        """The entry point takes the arguments as gpucache_schema.push_constants has them, and calls the body."""
        # A long would be aligned, so it comes as two words.
        fields = [f"{'Words' if x.type == 'long' else x.type} {x.name}" for x in head.parameters]
        if push_constants.hold(head.arguments):
            block, constants, owner = "", [f"uniform {field}" for field in fields], ""
        else:
            block = f"struct {head.name}_arguments {{ {'; '.join(fields)}; }}; "
            constants, owner = [f"uniform {head.name}_arguments* block"], "block."
        passed = [f"FROM_PAIR({owner}{x.name})" if x.type == "long" else owner + x.name for x in head.parameters]
        entry = f"ENTRY_POINT({head.group_size}) void {head.name}({', '.join(['LAUNCH', *constants])})"
        call = f"{head.name}_body({', '.join(['IDS', *passed])})"
        declared = ", ".join(["int group_number, int local_number", *(f"{x.type} {x.name}" for x in head.parameters)])
        return f"{block}{entry} {{ set_float_modes(); {call}; }} INLINE void {head.name}_body({declared})"

    def settings(self, target: Target) -> Macros:
        return {feature.upper(): feature in target.features for feature in _FEATURES}

    def further_preludes(self, text: str, target: Target) -> list[str]:
        longs = "longs.slang" if "int64" in target.features else "emulated_longs.slang"
        return [file for file, sign in ((longs, _LONGS), ("functions.slang", _FUNCTIONS)) if sign.search(text)]
