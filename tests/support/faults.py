"""Models that release 0.1 compiled wrongly, each beside a near one that it got right.

As a script it writes them into a folder. That release's `gpucache precompile` then made tests/golden/withdrawn.
"""

import sys
from pathlib import Path

import numpy as np

from support.litert import Ops


def one(op, *arrays, quants=(None, None), **options):
    ops = Ops()
    ops.case(op, *(ops.feed(np.resize(x, 16), quant) for x, quant in zip(arrays, quants, strict=False)), **options)
    return ops


WRONG = {
    "float_to_byte": lambda: one("CAST", np.float32([-1.5, 256, 300]), dtype=np.uint8),
    "floor_of_floats": lambda: one("FLOOR_DIV", np.float32([1, 5]), np.float32(0.1)),
    "sines": lambda: one("SIN", np.float32([0.001] * 15 + [9e6])),
    "quantized_tie": lambda: one("EQUAL", np.int8([1, 5]), np.int8(0), quants=[(0.001, 0)] * 2, dtype=bool),
}
RIGHT = {
    "byte_to_float": lambda: one("CAST", np.uint8([0, 255]), dtype=np.float32),
    "floor_of_integers": lambda: one("FLOOR_DIV", np.int32([-7, 7]), np.int32(2)),
    "equal_floats": lambda: one("EQUAL", np.float32([0, 1]), np.float32(0), dtype=bool),
}

if __name__ == "__main__":
    for name, make in (WRONG | RIGHT).items():
        Path(sys.argv[1], f"{name}.tflite").write_bytes(make().finish())
