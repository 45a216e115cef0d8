"""Resource variables, and the subgraph that sets them up."""

from gpucache.compiler.ir import Value
from gpucache.errors import UnsupportedError
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.lowering.state import Resource


@lowers("VAR_HANDLE")
def var_handle(op: Op) -> list[Resource]:
    return [Resource(op.options.container or b"", op.options.sharedName or b"")]


def _resource(op: Op) -> Resource:
    handle = op.frame.get(op.index(0))
    if isinstance(handle, Resource):
        return handle
    if handle.data is None or handle.size != 1:
        raise UnsupportedError("its variable is chosen at run time")
    return Resource(b"", b"#%d" % handle.data.item())  # Old converters numbered their variables.


@lowers("READ_VARIABLE")
def read_variable(op: Op) -> Value:
    state, resource = op.context.state, _resource(op)
    state.declare(resource, op.out_dtype, op.outputs[0].shape, resource.name.decode(errors="replace"))
    return state.read(resource)


@lowers("ASSIGN_VARIABLE", note="a variable keeps its shape")
def assign_variable(op: Op) -> list[Value]:
    state, resource = op.context.state, _resource(op)
    state.declare(resource, op[1].dtype, op[1].shape, resource.name.decode(errors="replace"))
    state.write(resource, op[1])
    return []


@lowers("CALL_ONCE", note="runs when the model is loaded")
def call_once(op: Op) -> list[Value]:
    context, index = op.context, op.options.initSubgraphIndex
    if index not in context.initialised:
        context.initialised.add(index)
        with op.b.inside(context.setup), context.state.setting_up():
            op.call(index, [])
    return []
