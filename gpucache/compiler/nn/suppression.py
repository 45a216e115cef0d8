"""Non-maximum suppression."""

import numpy as np

from gpucache.compiler.ir import Builder, Value
from gpucache.compiler.ir.primitives import Host, Suppress
from gpucache.compiler.nn import counts
from gpucache.compiler.sizes import Size
from gpucache_schema import Arguments, IntScalar


def suppress(b: Builder, boxes: Value, scores: Value, settings: Value, limit: Size) -> list[Value]:
    """The indices and the scores of those kept, each filled up to `limit` with zeros, and their count. See Suppress."""
    room = b.placeholder(np.int32, [1 + 2 * limit + 3 * scores.size])
    result = b.add(Suppress(limit), [boxes, scores, settings], [room]).output
    bits = b.view(result, [limit], [1], 1 + limit)
    kept_scores = b.elementwise(lambda x: x.view(np.float32), np.float32, {"x": bits})
    return [b.view(result, [limit], [1], 1), kept_scores, b.view(result, [], [])]


def suppress_on_host(b: Builder, inputs: list[Value], limit: Size) -> Value:
    """What Suppress gives."""
    outputs = [b.placeholder(np.int32, [limit]), b.placeholder(np.float32, [limit]), b.placeholder(np.int32, ())]
    if isinstance(limit, int):
        b.add(Host("non_max_suppression", Arguments(ints=(IntScalar("limit", limit),))), inputs, outputs)
    else:
        b.add(Host("non_max_suppression", Arguments()), [*inputs, counts.scalar_of(b, limit)], outputs)
    indices, scores, count = outputs
    bits = b.elementwise(lambda x: x.view(np.int32), np.int32, {"x": scores})
    result = b.concat([b.reshape(count, [1]), indices, bits], 0)
    return b.pad(result, [(0, 3 * inputs[1].size)], b.constant(0, np.int32))
