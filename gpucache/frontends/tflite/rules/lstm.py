"""LSTMs, with coupled gates, peepholes, projection and layer normalisation."""

from gpucache.compiler.expressions import Expr, functions as fn
from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, elementwise as e
from gpucache.compiler.nn.products import Accumulator
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.integer_lstm import integer_lstm
from gpucache.frontends.tflite.rules.common.lstm_inputs import (
    AUX_INPUT,
    BACKWARD,
    CELL,
    FORGET,
    FORWARD,
    INPUT,
    ONE_WAY,
    OUTPUT,
    LstmInputs,
)
from gpucache.frontends.tflite.rules.common.options import activate
from gpucache.frontends.tflite.rules.common.sequences import batch_of, both_ways, projected, stacked, unroll
from gpucache.frontends.tflite.rules.common.weights import filter_of


@lowers(
    "LSTM",
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    note="int8 with a 16-bit cell is bit-exact; other quantized forms compute in float",
)
def lstm(op: Op) -> Value | list[Value]:
    if getattr(op.options, "kernelType", 0):
        return _basic(op)
    if op.tensor(0).type == "INT8" and len(op.operator.intermediates) == 5:
        return integer_lstm(op)
    return _direction(op, ONE_WAY)


@lowers("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(op: Op) -> list[Value]:
    return both_ways(op, _direction(op, FORWARD), _direction(op, BACKWARD, backward=True))


def _direction(op: Op, inputs: LstmInputs, backward: bool = False) -> Value:
    b, options, gates = op.b, op.options, inputs.gates(op)
    sequence = projected(op, inputs.weights, backward, AUX_INPUT, inputs.aux_weights)
    batch, units = batch_of(op, sequence), sequence.shape[2] // len(gates)
    biases = {gate: b.reshape(op.real(inputs.biases[gate]), [units]) for gate in gates}
    norms = {gate: op.real(inputs.norms[gate]) for gate in gates if inputs.is_normalised(op)}
    peepholes = {gate: filter_of(op, n).real(b) for gate, n in inputs.peepholes.items() if op.has(n)}
    if not norms:
        sequence = e.add(b, sequence, b.concat(list(biases.values()), 0))
    recurrent = stacked(op, inputs.recurrent)
    projection = filter_of(op, inputs.projection) if op.has(inputs.projection) else None
    hidden = op.state(inputs.hidden, (batch, projection.outputs if projection else units))
    cell = op.state(inputs.cell, (batch, units))

    def gate(sums: Value, which: int) -> Value:
        start = gates.index(which) * units
        x = arrays.cut(b, sums, 1, start, start + units)
        if which in peepholes:
            x = e.add(b, x, e.multiply(b, cell, peepholes[which]))
        if norms:
            x = _normalised(op, x, norms[which], biases[which])
        return activate(b, x, options.fusedActivationFunction) if which == CELL else e.apply(b, e.sigmoid, x=x)

    def step(x: Value) -> Value:
        nonlocal hidden, cell
        if getattr(options, "diagonalRecurrentTensors", False):
            sums = e.add(b, e.multiply(b, b.concat([hidden] * len(gates), 1), recurrent.real(b)), x)
        else:
            sums = e.add(b, Accumulator(b).dense(hidden, recurrent), x)
        forget = gate(sums, FORGET)
        admit = gate(sums, INPUT) if INPUT in gates else e.apply(b, lambda x: 1 - x, x=forget)
        cell = e.apply(b, _next_cell, cell=cell, forget=forget, admit=admit, news=gate(sums, CELL))
        cell = _clipped(op, cell, options.cellClip)
        hidden = e.multiply(b, gate(sums, OUTPUT), activate(b, cell, options.fusedActivationFunction))
        if projection:
            hidden = Accumulator(b).dense(hidden, projection)
            hidden = e.add(b, hidden, op.real(inputs.projection_bias)) if op.has(inputs.projection_bias) else hidden
            hidden = _clipped(op, hidden, options.projClip)
        return hidden

    out = unroll(op, sequence, hidden, step, backward)
    op.keep(inputs.hidden, hidden)
    op.keep(inputs.cell, cell)
    return out


def _next_cell(cell: Expr, forget: Expr, admit: Expr, news: Expr) -> Expr:
    return cell * forget + admit * news


def _normalised(op: Op, x: Value, gain: Value, bias: Value) -> Value:
    b, units = op.b, x.shape[1]

    def scaled(x: Expr, squares: Expr, gain: Expr, bias: Expr) -> Expr:
        return x / fn.sqrt(squares / units + 1e-8) * gain + bias

    x = e.apply(b, lambda x, total: x - total / units, x=x, total=b.reduce("sum", x, [1]))
    return e.apply(b, scaled, x=x, squares=b.reduce("sum", e.multiply(b, x, x), [1]), gain=gain, bias=bias)


def _clipped(op: Op, x: Value, limit: float) -> Value:
    return e.clamp(op.b, x, -limit, limit) if limit > 0 else x


def _basic(op: Op) -> list[Value]:
    """The kernel with one matrix for all gates, which here come in the order input, cell, forget, output."""
    b = op.b
    joined = b.concat([op.real(0), op.real(1)], 1)
    sums = e.add(b, Accumulator(b).dense(joined, filter_of(op, 2)), op.real(3))
    units = sums.shape[1] // 4
    admit, news, forget, emit = (arrays.cut(b, sums, 1, n * units, (n + 1) * units) for n in range(4))
    admit, forget, emit = (e.apply(b, e.sigmoid, x=gate) for gate in (admit, forget, emit))
    cell = e.apply(b, _next_cell, cell=op.real(4), forget=forget, admit=admit, news=e.apply(b, fn.tanh, x=news))
    hidden = e.multiply(b, emit, e.apply(b, fn.tanh, x=cell))
    op.keep(1, hidden)
    op.keep(4, cell)
    return [hidden, cell, joined, sums]
