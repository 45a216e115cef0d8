"""LSTMs, with coupled gates, peepholes, projection and layer normalisation."""

from dataclasses import dataclass

from gpucache.compiler.expressions import Expr, functions as fn
from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, elementwise as e
from gpucache.compiler.nn.products import Accumulator
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.integer_lstm import integer_lstm
from gpucache.frontends.tflite.rules.common.options import activate
from gpucache.frontends.tflite.rules.common.sequences import batch_of, both_ways, projected, stacked, unroll
from gpucache.frontends.tflite.rules.common.weights import filter_of


@dataclass(frozen=True)
class Places:
    """Where one direction's tensors begin among an op's inputs. Gates are in the order input, forget, cell, output."""

    weights: int
    """Four for the input, four recurrent ones, three peepholes, four biases, and the projection with its bias."""
    state: int
    norms: int = 48
    aux_weights: int = 48
    backward: bool = False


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
    return _direction(op, Places(1, 18, norms=20))


@lowers("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(op: Op) -> list[Value]:
    forward, backward = Places(1, 35, aux_weights=40), Places(18, 37, aux_weights=44, backward=True)
    return both_ways(op, _direction(op, forward), _direction(op, backward))


def _direction(op: Op, places: Places) -> Value:
    b, options, first = op.b, op.options, places.weights
    gates = [gate for gate in range(4) if gate or op.has(first)]
    aux_weights = range(places.aux_weights, places.aux_weights + 4)
    sequence = projected(op, range(first, first + 4), places.backward, 39, aux_weights)
    batch, units = batch_of(op, sequence), sequence.shape[2] // len(gates)
    biases = {gate: b.reshape(op.real(first + 11 + gate), [units]) for gate in gates}
    norms = {gate: op.real(places.norms + gate) for gate in gates if op.has(places.norms + 1)}
    peephole_inputs = {0: first + 8, 1: first + 9, 3: first + 10}
    peepholes = {gate: filter_of(op, n).real(b) for gate, n in peephole_inputs.items() if op.has(n)}
    if not norms:
        sequence = e.add(b, sequence, b.concat(list(biases.values()), 0))
    recurrent = stacked(op, range(first + 4, first + 8))
    projection = filter_of(op, first + 15) if op.has(first + 15) else None
    hidden = op.state(places.state, (batch, projection.outputs if projection else units))
    cell = op.state(places.state + 1, (batch, units))

    def gate(sums: Value, which: int) -> Value:
        start = gates.index(which) * units
        x = arrays.cut(b, sums, 1, start, start + units)
        if which in peepholes:
            x = e.add(b, x, e.multiply(b, cell, peepholes[which]))
        if norms:
            x = _normalised(op, x, norms[which], biases[which])
        return activate(b, x, options.fusedActivationFunction) if which == 2 else e.apply(b, e.sigmoid, x=x)

    def step(x: Value) -> Value:
        nonlocal hidden, cell
        if getattr(options, "diagonalRecurrentTensors", False):
            sums = e.add(b, e.multiply(b, b.concat([hidden] * len(gates), 1), recurrent.real(b)), x)
        else:
            sums = e.add(b, Accumulator(b).dense(hidden, recurrent), x)
        forget = gate(sums, 1)
        admit = gate(sums, 0) if 0 in gates else e.apply(b, lambda x: 1 - x, x=forget)
        cell = e.apply(b, _next_cell, cell=cell, forget=forget, admit=admit, news=gate(sums, 2))
        cell = _clipped(op, cell, options.cellClip)
        hidden = e.multiply(b, gate(sums, 3), activate(b, cell, options.fusedActivationFunction))
        if projection:
            hidden = Accumulator(b).dense(hidden, projection)
            hidden = e.add(b, hidden, op.real(first + 16)) if op.has(first + 16) else hidden
            hidden = _clipped(op, hidden, options.projClip)
        return hidden

    out = unroll(op, sequence, hidden, step, places.backward)
    op.keep(places.state, hidden)
    op.keep(places.state + 1, cell)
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
