"""Seeded sequences of calls go to LiteRT's Interpreter and to ours. Results and the types of errors must agree."""

import random

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import gpucache
from gpucache.frontends import tflite
from support import interpreted

MODELS = ("two_inputs", "counter", "lstm", "state_as_ports", "written_by_an_op", "two_states")
SEEDS, CALLS = 50, 40
PLAIN = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


class Script:
    """Each method is one step. It makes its random choices, and returns the function to call on both interpreters."""

    STEPS = (*("invoke", "set", "get") * 2, "set_wrongly", "write", "describe")
    STEPS += ("allocate", "reset", "resize", "resize_output", "run")

    def __init__(self, data, seed):
        self.rng, self.file = random.Random(seed), tflite.read(memoryview(data))
        self.main = self.file.subgraphs[0]
        self.variables = [n for n, tensor in enumerate(self.main.tensors) if tensor.variable]
        self.visible = [*self.main.inputs, *self.main.outputs, *self.variables]
        self.blank = True
        """Whether the next allocation leaves LiteRT's inputs and outputs with whatever its memory held."""

    def filled(self, detail, seed):
        return np.random.default_rng(seed).integers(-3, 4, detail["shape"]).astype(detail["dtype"])

    def allocate(self):
        cleared = set(self.visible) - set(self.variables) if self.blank else ()
        self.blank = False

        def call(i):
            i.allocate_tensors()
            for index in cleared:
                i.tensor(index)()[...] = 0

        return call

    def invoke(self):
        return lambda i: i.invoke()

    def set(self):
        index, seed = self.rng.choice(self.visible), self.rng.randrange(99)
        return lambda i: i.set_tensor(index, self.filled(i._get_tensor_details(index, 0), seed))

    def set_wrongly(self):
        index = self.rng.choice([*self.visible, 99])
        value = self.rng.choice([np.zeros((1, 2)), np.zeros(7, np.float32), [[1, 2]], 1.0])
        return lambda i: i.set_tensor(index, value)

    def write(self):
        index, value = self.rng.choice(self.visible), self.rng.randrange(3)
        return lambda i: i.tensor(index)().fill(value)

    def get(self):
        index = self.rng.choice(self.visible)
        return lambda i: i.get_tensor(index)

    def reset(self):
        return lambda i: i.reset_all_variables()

    def resize(self):
        """LiteRT needs the variables resized with the batch."""
        inputs = [n for n in self.main.inputs if -1 in self.main.tensors[n].shape_signature]
        batch, strict = self.rng.choice([1, 2]), self.rng.random() < 0.5
        self.blank = True

        def call(i):
            for index in (*inputs, *self.variables) if inputs else ():
                i.resize_tensor_input(index, [batch, *self.main.tensors[index].shape[1:]], strict and index in inputs)

        return call

    def resize_output(self):
        """Many programs do, though it has no effect."""
        computed = [n for n in self.main.outputs if n not in (*self.main.inputs, *self.variables)]
        index, size, strict = self.rng.choice(computed), self.rng.choice([1, 5]), self.rng.random() < 0.2
        self.blank = True
        return lambda i: i.resize_tensor_input(index, [size, 2], strict)

    def run(self, signature=None):
        signature, seed = signature or self.rng.choice(self.file.signatures), self.rng.randrange(99)
        if signature.subgraph == 0:
            self.blank = False

        def call(i):
            runner = i.get_signature_runner(signature.key)
            return runner(**{name: self.filled(detail, seed) for name, detail in runner.get_input_details().items()})

        return call

    def describe(self):
        return lambda i: [
            i.get_input_details(),
            i.get_output_details(),
            [i._get_tensor_details(index, 0) for index in self.variables],
            i._get_ops_details(),
            i._get_full_signature_list(),
        ]


def outcome(call, interpreter):
    try:
        return call(interpreter)
    except (ValueError, RuntimeError) as error:
        return error


def same(got, want):
    if isinstance(want, Exception):
        return isinstance(got, type(want))
    if isinstance(want, np.ndarray):
        alike = isinstance(got, np.ndarray) and (got.dtype, got.shape) == (want.dtype, want.shape)
        return alike and np.allclose(got, want, rtol=1e-4, atol=1e-5)
    if isinstance(want, dict):
        return isinstance(got, dict) and list(got) == list(want) and same([*got.values()], [*want.values()])
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(same, got, want))
    return not isinstance(got, np.ndarray) and got == want


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_both_interpreters_answer_alike(model):
    data = getattr(interpreted, model)()
    for seed in range(SEEDS):
        script, history = Script(data, seed), []
        theirs = litert.Interpreter(model_content=data, experimental_op_resolver_type=PLAIN)
        with gpucache.Interpreter(model_content=data) as ours:
            # LiteRT cannot reset variables until every signature that has some has run, and we can.
            for call in map(script.run, script.file.signatures[1:]):
                assert same(call(ours), call(theirs))
            for _ in range(CALLS):
                history.append(script.rng.choice(script.STEPS))
                call = getattr(script, history[-1])()
                got, want = outcome(call, ours), outcome(call, theirs)
                assert same(got, want), f"seed {seed}, after {' '.join(history)}: {got!r} is not {want!r}"
