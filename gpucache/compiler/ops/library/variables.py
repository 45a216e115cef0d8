"""Resource variables, and the subgraph that sets them up."""

from __future__ import annotations

from gpucache.compiler.ir.graph import Value
from gpucache.compiler.ops.op import Op
from gpucache.compiler.ops.registry import lowers
from gpucache.compiler.ops.state import Resource
from gpucache.errors import UnsupportedError


@lowers("VAR_HANDLE")
def var_handle(op: Op) -> list[Resource]:
    return [Resource(op.options.container or b"", op.options.sharedName or b"")]


def _resource(op: Op) -> Resource:
    handle = op.frame.held(op.index(0))
    if isinstance(handle, Resource):
        return handle
    if handle.data is None or handle.size != 1:
        raise UnsupportedError("its variable is chosen at run time")
    return Resource(b"", b"#%d" % handle.data.item())  # Old converters numbered their variables.


@lowers("READ_VARIABLE")
def read_variable(op: Op) -> Value:
    state, resource = op.frame.walker.state, _resource(op)
    state.declare(resource, op.out_dtype, op.outputs[0].shape, resource.name.decode(errors="replace"))
    return state.read(resource)


@lowers("ASSIGN_VARIABLE", note="a variable keeps its shape")
def assign_variable(op: Op) -> list[Value]:
    state, resource = op.frame.walker.state, _resource(op)
    state.declare(resource, op[1].dtype, op[1].shape, resource.name.decode(errors="replace"))
    state.write(resource, op[1])
    return []


@lowers("CALL_ONCE", note="runs when the model is loaded")
def call_once(op: Op) -> list[Value]:
    walker, index = op.frame.walker, op.options.initSubgraphIndex
    if index not in walker.initialised:
        walker.initialised.add(index)
        with op.b.inside(walker.setup), walker.state.setting_up():
            walker.call(index, [])
    return []
