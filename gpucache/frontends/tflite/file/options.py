"""The schema's enumerations, and which options table belongs to which op."""

from typing import Any

from ai_edge_litert import schema_py_generated as schema


def names(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if not name.startswith("_")}


OP_NAMES = names(schema.BuiltinOperator)
TYPE_NAMES = names(schema.TensorType)

_TABLES = {
    name.lower().removesuffix("options"): name
    for name in (*names(schema.BuiltinOptions).values(), *names(schema.BuiltinOptions2).values())
}
_SHARED_TABLES = {
    "pool2d": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "reducer": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    "l2norm": "L2_NORMALIZATION",
    "sequencernn": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "conv3d": "CONV_3D_TRANSPOSE",
    "random": "RANDOM_STANDARD_NORMAL RANDOM_UNIFORM MULTINOMIAL",
}
_TABLE_OF = {op: table for table, ops in _SHARED_TABLES.items() for op in ops.split()}

_ROLES = ("then", "else", "cond", "body", "init", "decomposition", "comparator", "updateComputation")
SUBGRAPH_FIELDS = tuple(f"{role}SubgraphIndex" for role in _ROLES)


def default_options(op: str) -> Any:
    """A new options object for a builtin op, or None if it takes none."""
    table = _TABLES.get(_TABLE_OF.get(op, op.replace("_", "").lower()))
    return getattr(schema, f"{table}T")() if table else None


def called_subgraphs(options: Any) -> dict[str, int]:
    """The fields of an options object that name subgraphs."""
    return {name: getattr(options, name) for name in SUBGRAPH_FIELDS if hasattr(options, name)}
