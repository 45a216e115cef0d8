"""Runs the small models that hold the ops which the device cannot run."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from gpucache.errors import ModelError, UnsupportedError
from gpucache.imports import is_installed, original
from gpucache_schema import Arguments


def real_interpreter(model: bytes, kernels: str, **arguments: Any) -> Any:
    """LiteRT's own, also after `gpucache.interpreter.install`. `kernels` names an OpResolverType."""
    import ai_edge_litert.interpreter as litert

    made = original(litert, "Interpreter")
    return made(model_content=model, experimental_op_resolver_type=litert.OpResolverType[kernels], **arguments)


def _interpreter(model: bytes, ops: str) -> Any:
    if not is_installed("ai_edge_litert"):
        raise UnsupportedError("this model falls back to LiteRT for some ops; install ai-edge-litert")
    try:
        interpreter = real_interpreter(model, "BUILTIN_WITHOUT_DEFAULT_DELEGATES")
        interpreter.allocate_tensors()
    except (RuntimeError, ValueError) as error:
        raise UnsupportedError(f"LiteRT cannot run {ops!r} either: {_first_line(error)}") from None
    return interpreter


def _first_line(error: Exception) -> str:
    return repr(str(error).partition("\n")[0])


def output_shapes(model: bytes, ops: str) -> list[tuple[int, ...]]:
    return [tuple(detail["shape"].tolist()) for detail in _interpreter(model, ops).get_output_details()]


def executor(arguments: Arguments) -> Callable[[list[NDArray[Any]]], list[NDArray[Any]]]:
    interpreter = _interpreter(arguments.objects[0].descriptor.array().tobytes(), "the fallback")
    sources, targets = interpreter.get_input_details(), interpreter.get_output_details()

    def run(inputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
        try:
            for detail, array in zip(sources, inputs, strict=True):
                interpreter.set_tensor(detail["index"], array.view(detail["dtype"]))
            interpreter.invoke()
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"LiteRT failed in the fallback: {_first_line(error)}") from None
        outputs = [interpreter.get_tensor(detail["index"]) for detail in targets]
        for detail, array in zip(targets, outputs, strict=True):
            if array.shape != tuple(detail["shape"]):
                raise UnsupportedError(
                    f"tensor {detail['name']!r} came out of the fallback with shape {list(array.shape)}, not "
                    f"{detail['shape'].tolist()}; a shape that depends on data cannot reach the device"
                )
        return [array.view("u8") if array.dtype.kind == "c" else array for array in outputs]

    return run
