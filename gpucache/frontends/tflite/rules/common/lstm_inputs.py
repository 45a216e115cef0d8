"""Where an LSTM's tensors lie among its op's inputs."""

from typing import NamedTuple

from gpucache.frontends.tflite.lowering import Op

INPUT, FORGET, CELL, OUTPUT = GATES = range(4)


class LstmInputs(NamedTuple):
    """Of one direction. A range has an input for each gate. Any may be absent from the op."""

    weights: range
    recurrent: range
    peepholes: dict[int, int]
    """By gate."""
    biases: range
    projection: int
    projection_bias: int
    hidden: int
    cell: int
    norms: range
    aux_weights: range

    def gates(self, op: Op) -> list[int]:
        """An op without weights for the input gate couples it to the forget gate."""
        return [gate for gate in GATES if gate != INPUT or op.has(self.weights[INPUT])]

    def is_normalised(self, op: Op) -> bool:
        return bool(self.norms) and op.has(self.norms[FORGET])


def _direction(first: int, state: int, norms: range, aux_weights: range) -> LstmInputs:
    return LstmInputs(
        weights=range(first, first + 4),
        recurrent=range(first + 4, first + 8),
        peepholes={INPUT: first + 8, FORGET: first + 9, OUTPUT: first + 10},
        biases=range(first + 11, first + 15),
        projection=first + 15,
        projection_bias=first + 16,
        hidden=state,
        cell=state + 1,
        norms=norms,
        aux_weights=aux_weights,
    )


ONE_WAY = _direction(1, state=18, norms=range(20, 24), aux_weights=range(0))
FORWARD = _direction(1, state=35, norms=range(0), aux_weights=range(40, 44))
BACKWARD = _direction(18, state=37, norms=range(0), aux_weights=range(44, 48))
AUX_INPUT = 39
