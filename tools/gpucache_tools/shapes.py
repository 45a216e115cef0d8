"""The shapes that commands give a model's inputs where no array says."""

import gpucache
from gpucache_schema import SizeKind


def usual_shapes(model: gpucache.Model) -> dict[str, tuple[int, ...]]:
    """A range takes its typical size. Without one, a batch is as small as it can be, and any other axis as large."""
    compiled, shapes = model.compiled, {}
    chosen = {axis.name: axis.typical for shape in compiled.recipe.shapes for axis in shape.ranges if axis.typical}
    for name, port in model.inputs.items():
        shape = list(port.descriptor.shape)
        for axis, size in enumerate(compiled.sizes[index] for index in compiled.tensors[port.tensor].sizes):
            if size.kind is SizeKind.SYMBOL:
                is_batch = axis == 0 and len(shape) > 1
                shape[axis] = chosen.setdefault(size.name, max(size.first, 1) if is_batch else size.second)
        shapes[name] = tuple(shape)
    return shapes
