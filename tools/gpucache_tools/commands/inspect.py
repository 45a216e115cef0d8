from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import gpucache
from gpucache.containers.reading import open_model
from gpucache_schema import CompiledModel, decode
from gpucache_tools import options, output
from gpucache_tools.description import describe
from gpucache_tools.models import load_model, title


@click.command()
@click.option("--arguments", is_flag=True, help="Also show each step's tensors, weights and scalars.")
@click.option("--tensors", is_flag=True, help="Also show each tensor's storage and place in memory.")
@click.option("--source", "show_source", is_flag=True, help="Print the kernels' source instead.")
@options.model
@options.target
@options.json
def command(arguments: bool, tensors: bool, show_source: bool, as_json: bool, **load: Any) -> None:
    """Show what a model was compiled to: steps, ops, tensors, memory and kernel source.

    A .gpum file is shown as it is, and needs no device. Steps on the host say `host`, `if`, `while` or `count`.
    """
    model = _compiled(**load)
    if show_source:
        output.line("\n".join(program.source for program in model.programs))
        return
    facts = describe(model)
    if as_json:
        output.print_json(facts)
        return
    output.fields(_overview(model, facts))
    setup = [{"key": "(set-up)", "inputs": [], "outputs": [], "steps": facts["setup"]}] if model.setup else []
    for signature in setup + facts["signatures"]:
        output.line(f"\nSignature {signature['key'] or '(unnamed)'}")
        lists = {"input": signature["inputs"], "output": signature["outputs"], "carried": signature.get("carried", [])}
        ports = [(kind, port) for kind, listed in lists.items() for port in listed]
        output.table(["", "", ""], [[kind, port["name"], _tensor(port)] for kind, port in ports])
        output.line()
        rows = [row for step in signature["steps"] for row in _rows(step, facts["tensors"], arguments)]
        output.table(["Step", "Variant", "Grid", "Group", "Ops"], rows)
    if tensors:
        output.line()
        rows = []
        for n, tensor in enumerate(facts["tensors"]):
            place = f"{tensor['arena']}+{tensor['offset']}" if tensor["arena"] >= 0 else ""
            rows.append(
                [str(n), _tensor(tensor), output.size(tensor["bytes"]), tensor["lifetime"], place, tensor["name"]]
            )
        output.table([">Tensor", "Descriptor", ">Size", "Lifetime", "Arena", "Name"], rows)


def _compiled(source: str | None, target: str | None, **load: Any) -> CompiledModel:
    if source and source.lower().endswith(".gpum"):
        return decode(open_model(source), CompiledModel)
    if target:
        with TemporaryDirectory(prefix="gpucache-") as folder, output.progress(title(source, load["name"])) as progress:
            file = Path(folder, "model.gpum")
            gpucache.precompile(source, target=target, output=file, progress=progress, **load)
            return decode(file.read_bytes(), CompiledModel)
    with load_model(source, **load) as model:
        return model.compiled


def _overview(model: CompiledModel, facts: dict[str, Any]) -> dict[str, str]:
    identity, recipe, operations = model.device.identity, model.recipe, list(model.operations())
    storages = Counter(f"{tensor['layout']} {tensor['storage']}" for tensor in facts["tensors"])
    steps = facts["setup"] + [step for signature in facts["signatures"] for step in signature["steps"]]
    on_host = [step for step in steps if step["kind"] not in ("launch", "else", "do", "band", "require")]
    host = [op for step in on_host for op in step.get("ops") or [step["kind"].upper()]]
    return {
        "device": f"{identity.device_name} ({identity.platform_name} {identity.driver_version})",
        "options": f"precision {recipe.precision}, storage {recipe.storage}, tune {recipe.tune}",
        "kernels": f"{len({operation.kernel for operation in operations})} in {len(operations)} launches",
        "binaries": ", ".join(f"{p['format']} {output.size(p['binary_bytes'])}" for p in facts["programs"]),
        "tensors": ", ".join(f"{count} {kind}" for kind, count in storages.items()),
        "memory": ", ".join(f"{kind} {output.size(size)}" for kind, size in facts["memory"].items()),
        "on the host": ", ".join(dict.fromkeys(host)) or "nothing",
    }


def _rows(step: dict[str, Any], tensors: list[dict[str, Any]], with_arguments: bool) -> Iterator[list[str]]:
    indent = "  " * step["depth"]
    if "condition" in step:
        yield [indent + step["kind"], "", "", "", f"the host reads tensor {step['condition']}"]
        return
    if "text" in step:
        yield [indent + step["kind"], "", "", "", step["text"]]
        return
    sizes = ("x".join(map(str, step.get(name, ()))) for name in ("grid", "work_group"))
    what = step["variant" if "kernel" in step else "executor"]
    yield [indent + step.get("kernel", "host"), what, *sizes, output.few(step["ops"], 99 if with_arguments else 4)]
    if with_arguments:
        arguments = step["arguments"]
        refs = [(f"{way} {name}", n) for way in ("reads", "writes") for name, n in arguments[way].items()]
        values = {label: f"tensor {n}, {_tensor(tensors[n])}" for label, n in refs}
        values |= {name: _tensor(item) for name, item in arguments["objects"].items()} | arguments["scalars"]
        yield from (["", "", "", "", f"  {name} = {value}"] for name, value in values.items())


def _tensor(facts: dict[str, Any]) -> str:
    shape = ", ".join(map(str, facts.get("sizes") or facts["shape"]))
    text = f"{facts['type']}[{shape}] {facts['layout']} {facts['storage']}"
    if (quantization := facts["quantization"]) and len(quantization.scales) == 1:
        return f"{text}, scale {quantization.scales[0]:.6g}, zero point {quantization.zero_points[0]}"
    return text
