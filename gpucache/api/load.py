"""`load`. It starts the driver first, and imports the rest of gpucache while that opens the card."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpucache_runtime.warming import warm_up

if TYPE_CHECKING:
    from gpucache.api.model import Model
    from gpucache.containers.reading import ModelSource


def load(source: ModelSource | None = None, **options: Any) -> Model:
    """A model ready to run: from the cache if it is there, and otherwise compiled and stored.

    `source` is the path or the bytes of a .tflite, .task, .litertlm or .gpum file. The options:

    name: Without a source, load what was precompiled under this name. With one, give it the name.
    cache: A file's path, a `Cache`, or False for none. The default is GPUCACHE_PATH, else the user's cache folder.
    device: "gpu", "cpu", a driver, a number or part of a name from `devices()`, or a pyopencl queue or context.
    precision: "fp32", "mixed" (halves in memory, sums in float) or "fp16".
    storage: "auto", or where tensors lie in the PHWC4 layout, such as "buffer" or "texture_2d".
    tune: "off", "quick" or "full". An entry that was tuned more serves too.
    shapes: Input shapes by name, or the shape of the only input. A `Dim` in one stands for a range of sizes.
    signature: The signature to run. The default is the first, and then `signatures` has the others too.
    compile: False raises `CacheMiss` where anything would have been compiled.
    fallback: Run the ops that gpucache lacks in LiteRT on the CPU.
    custom_ops: A `CustomOp` for each custom op's name in the file.
    executor: "auto", or a driver: "cuda", "opencl" or "vulkan".
    keep: Indices of inner tensors to return after the outputs.
    carry: {output: input}, or True for those of one name. They stay on the device, from one run to the next.
    progress: Called with (what, done, total) while compiling.
    arena: An `Arena` of scratch memory to share with other models.
    max_count: The cap on a size that comes from the data and that no op bounds. The default is 2**24.
    """
    if "target" not in options:
        warm_up(options.get("device"), options.get("executor", "auto"))
    from gpucache.api.requests import load_source

    return load_source(source, options)
