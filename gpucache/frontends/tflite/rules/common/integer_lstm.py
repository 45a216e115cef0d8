"""The LSTM with int8 inputs, weights and outputs, and 16-bit gates and cell."""

import math

import numpy as np

from gpucache.compiler.expressions import Expr, Term, constant, for_loop, functions as fn, where
from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.nn import arrays, elementwise as e, require
from gpucache.compiler.nn.products import Accumulator
from gpucache.compiler.nn.quantization import Quant, narrow, rescale, rescale_by
from gpucache.errors import ModelError
from gpucache.frontends.tflite.lowering import Op
from gpucache.frontends.tflite.rules.common.int16 import look_up
from gpucache.frontends.tflite.rules.common.logistic_tables import logistic_table, tanh_table
from gpucache.frontends.tflite.rules.common.lstm_inputs import CELL, FORGET, INPUT, ONE_WAY, OUTPUT
from gpucache.frontends.tflite.rules.common.sequences import as_sequence, batch_of, single_ratio, stacked, unroll
from gpucache.frontends.tflite.rules.common.weights import filter_of

GATE_SCALE = 2.0**-12


def integer_lstm(op: Op) -> Value:
    """The inputs are those of the float LSTM. Intermediate tensors hold the scales of the gates and their product."""
    b, options, inputs = op.b, op.options, ONE_WAY
    gates, normalised = inputs.gates(op), inputs.is_normalised(op)
    inner = [op.frame.graph.tensors[index].quant for index in op.operator.intermediates]
    source, output, cell_quant = (_needed(op.quant(n)) for n in (0, inputs.hidden, inputs.cell))
    unprojected = _needed(inner[-1])
    scales = {gate: _needed(inner[gate]).scale if normalised else GATE_SCALE for gate in gates}
    cell_power = round(math.log2(cell_quant.scale))
    require(-15 <= cell_power <= -9, "its cell's scale must be between 2 ** -15 and 2 ** -9")

    weights, recurrent = stacked(op, inputs.weights), stacked(op, inputs.recurrent)
    units = weights.outputs // len(gates)
    targets = np.repeat(list(scales.values()), units)
    sums = Accumulator(b, np.int32, source.zero).dense(as_sequence(op, op[0]), weights)
    if not normalised:
        sums = e.add(b, sums, b.concat([op.indices(inputs.biases[gate]) for gate in gates], 0))
    sequence = _saturated(b, rescale(b, sums, single_ratio(weights.per_output.scales, source.scale, targets)))
    projection = filter_of(op, inputs.projection) if op.has(inputs.projection) else None
    hidden = op.state(inputs.hidden, (batch_of(op, sequence), projection.outputs if projection else units), real=False)
    cell = op.state(inputs.cell, (batch_of(op, sequence), units), real=False)
    logistic, tanh, cell_tanh = (b.constant(t) for t in (logistic_table(), tanh_table(3), tanh_table(15 + cell_power)))

    def gate(sums: Value, which: int) -> Value:
        start, peephole = gates.index(which) * units, inputs.peepholes.get(which)
        x = arrays.cut(b, sums, 1, start, start + units)
        if peephole is not None and op.has(peephole):
            ratio = single_ratio(2.0**cell_power, _needed(op.quant(peephole)).scale, scales[which])
            x = _saturated(b, e.add(b, rescale(b, _product(b, cell, op.indices(peephole)), ratio), x))
        if normalised:
            gain, bias = inputs.norms[which], inputs.biases[which]
            x = _normalised(b, x, op.indices(gain), op.indices(bias), _needed(op.quant(gain)).scale)
        return look_up(b, tanh if which == CELL else logistic, x)

    def step(x: Value) -> Value:
        nonlocal hidden, cell
        sums = Accumulator(b, np.int32, output.zero).dense(hidden, recurrent)
        sums = rescale(b, sums, single_ratio(recurrent.per_output.scales, output.scale, targets))
        sums = _saturated(b, e.add(b, sums, x))
        forget = gate(sums, FORGET)
        admit = gate(sums, INPUT) if INPUT in gates else e.apply(b, lambda x: 32767 - x, x=forget)
        kept, news = _product(b, forget, cell), _product(b, admit, gate(sums, CELL))
        cell = _saturated(b, e.add(b, _shifted(b, kept, 15), _shifted(b, news, 30 + cell_power)))
        cell = _clipped(b, cell, options.cellClip, cell_quant)
        emitted = _product(b, gate(sums, OUTPUT), look_up(b, cell_tanh, cell))
        hidden = narrow(b, rescale(b, emitted, np.float32(2.0**-30 / unprojected.scale)), unprojected, hidden.dtype)
        if projection:
            sums = Accumulator(b, np.int32, unprojected.zero).dense(hidden, projection)
            sums = e.add(b, sums, op.indices(inputs.projection_bias)) if op.has(inputs.projection_bias) else sums
            steps = rescale(b, sums, single_ratio(_needed(projection.quant).scales, unprojected.scale, output.scale))
            hidden = _clipped(b, narrow(b, steps, output, hidden.dtype), options.projClip, output)
        return hidden

    out = unroll(op, sequence, hidden, step, backward=False)
    op.keep(inputs.hidden, hidden)
    op.keep(inputs.cell, cell)
    return out


def _needed(quant: Quant | None) -> Quant:
    if quant is None:
        raise ModelError("one of its tensors lacks quantization")
    return quant


def _saturated(b: Builder, x: Value) -> Value:
    return e.apply(b, lambda x: fn.clamp(x, -32768, 32767), np.int16, x=x)


def _product(b: Builder, x: Value, y: Value) -> Value:
    return e.apply(b, lambda x, y: x * y, np.int32, x=x, y=y)


def _shifted(b: Builder, x: Value, bits: int) -> Value:
    """Rounds halves away from zero."""
    return e.apply(b, lambda x, bits: (x + (1 << (bits - 1)) + (x >> 31)) >> bits, x=x, bits=bits)


def _clipped(b: Builder, x: Value, clip: float, quant: Quant) -> Value:
    limit = int(min(float(np.float32(clip) / np.float32(quant.scale)), np.iinfo(x.dtype).max))
    return e.apply(b, lambda x, limit: fn.clamp(x, -limit, limit), x=x, limit=limit) if clip > 0 and limit else x


def _normalised(b: Builder, x: Value, gain: Value, bias: Value, gain_scale: float) -> Value:
    """Layer normalisation, with ten more bits for the mean and the normalised values."""
    units = x.shape[1]

    def variance_of(squares: Expr, mean: Expr, least: Expr) -> Expr:
        variance = (squares * (2**20 // units) - mean * mean) // 2**20
        return where(variance < 1, least, variance)

    def scaled(x: Expr, gain: Expr, bias: Expr) -> Expr:
        total = x.astype(np.int64) * gain + bias
        return (total + where(total > 0, 512, -512)) // 1024

    mean = e.apply(b, lambda x: x * 1024 // units, x=b.reduce("sum", x, [1], np.int64))
    squares, least = b.reduce("sum", _product(b, x, x), [1], np.int64), max(int(10000 * gain_scale), 1)
    variance = e.apply(b, variance_of, np.int32, squares=squares, mean=mean, least=least)
    factor = e.apply(b, lambda n: _inverse_root(n)[0], n=variance)
    shift = e.apply(b, lambda n: _inverse_root(n)[1], n=variance)
    deviation = e.apply(b, lambda x, mean: x * 1024 - mean.astype(np.int32), np.int32, x=x, mean=mean)
    result = e.apply(b, scaled, x=rescale_by(b, deviation, factor, shift), gain=gain, bias=bias)
    return _saturated(b, rescale(b, result, gain_scale * 2**12))


def _inverse_root(n: Expr) -> tuple[Expr, Expr]:
    """1 / sqrt(n) as a factor and a shift, by five Newton steps on numbers with three integer bits."""

    def times(x: Term, y: Expr) -> Expr:
        return (x * y + (1 << 30)) >> 31

    def newton(_: Expr, x: Expr) -> Expr:
        return 8 * (times(3 << 27, x) - times(halved, 64 * times(times(x, x), x)))

    quarters = (4 - fn.leading_zeros(n)) >> 1  # So many divisions by 4 bring n to 2 ** 27 .. 2 ** 29.
    halved = ((n >> 2 * fn.maximum(quarters, 0) << 2 * fn.maximum(-quarters, 0)) // 2 + 1) // 2
    root, shift = for_loop(0, 5, newton, constant(1 << 28, np.int64), turns=5), 11 + quarters
    factor = times(1518500250, root).astype(np.int32) << fn.maximum(-shift, 0)
    return where(n > 1, factor, np.iinfo(np.int32).max), where(n > 1, -fn.maximum(shift, 0), 0)
