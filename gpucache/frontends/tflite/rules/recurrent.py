"""Plain RNNs and SVDF."""

from collections.abc import Sequence

import numpy as np

from gpucache.compiler.ir import Value
from gpucache.compiler.nn import arrays, elementwise as e, require_shape
from gpucache.compiler.nn.products import Accumulator
from gpucache.compiler.nn.quantization import narrow, rescale
from gpucache.frontends.tflite.lowering import Op, lowers
from gpucache.frontends.tflite.rules.common.options import activate
from gpucache.frontends.tflite.rules.common.sequences import batch_of, both_ways, projected, single_ratio, unroll
from gpucache.frontends.tflite.rules.common.weights import filter_of

AUX_INPUT = 9
"""Of a bidirectional RNN."""


def _rnn(op: Op, first: int, aux_weights: Sequence[int] = (), backward: bool = False) -> Value:
    """The weights, the recurrent weights, the bias and the state are the inputs from `first` on."""
    b, recurrent = op.b, filter_of(op, first + 1)
    sequence = e.add(b, projected(op, [first], backward, AUX_INPUT, aux_weights), op.real(first + 2))
    hidden = op.state(first + 3, (batch_of(op, sequence), sequence.shape[2]))

    def step(x: Value) -> Value:
        nonlocal hidden
        hidden = activate(b, e.add(b, Accumulator(b).dense(hidden, recurrent), x), op.options.fusedActivationFunction)
        return hidden

    out = unroll(op, sequence, hidden, step, backward)
    op.keep(first + 3, hidden)
    return out


@lowers("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(op: Op) -> Value:
    return _rnn(op, first=1)


@lowers("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(op: Op) -> list[Value]:
    return both_ways(op, _rnn(op, first=1, aux_weights=[10]), _rnn(op, first=5, aux_weights=[11], backward=True))


@lowers("SVDF", note="bit-exact when quantized")
def svdf(op: Op) -> Value:
    """Each filter's newest feature joins its memory, which is weighted over time. `rank` filters make one output."""
    b, features, (filters, memory), batch = op.b, filter_of(op, 1), op[2].shape, op[0].shape[0]
    source, times, kept, out = op.quant(0), op.quant(2), op.quant(4), op.out_quant
    state, units = op.state(4, (batch, filters, memory), real=not source), filters // op.options.rank

    def weighted(newest: Value, weights: Value, bias: Value | None) -> Value:
        remembered = b.concat([arrays.cut(b, state, 2, 1, None), b.reshape(newest, (batch, filters, 1))], 2)
        op.keep(4, remembered)
        products = e.multiply(b, e.cast(b, remembered, weights.dtype), weights)
        rows = b.reshape(products, (batch, units, op.options.rank * memory))
        total = b.reshape(b.reduce("sum", rows, [2]), (batch, units))
        if bias:
            require_shape(bias, [units], "bias")
        return e.add(b, total, bias) if bias else total

    if source and times and kept and out and features.quant:
        sums = Accumulator(b, np.int32, source.zero).dense(op[0], features)
        ratio = single_ratio(source.scale, features.quant.scale, kept.scale)
        newest = narrow(b, rescale(b, sums, ratio), kept, state.dtype)
        total = weighted(newest, e.cast(b, op[2], np.int32), e.cast(b, op[3], np.int32) if op.has(3) else None)
        return narrow(b, rescale(b, total, single_ratio(kept.scale, times.scale, out.scale)), out, op.out_dtype)
    newest = Accumulator(b).dense(op.real(0), features)
    total = weighted(newest, filter_of(op, 2).real(b), op.real(3) if op.has(3) else None)
    return activate(b, total, op.options.fusedActivationFunction)
