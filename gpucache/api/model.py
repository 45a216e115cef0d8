"""A loaded model."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from numpy.typing import NDArray

from gpucache.api.carried import CarriedTensors
from gpucache.api.report import Report
from gpucache.errors import OptionError
from gpucache_runtime import Device, DeviceTensor, InputError, Session
from gpucache_schema import CompiledModel, Port


class Model:
    """One signature of a model, ready to run. Threads may share it. `close` frees its device memory.

    An input is a NumPy array, a DeviceTensor, another library's array on the card (DLPack or the CUDA array interface),
    or a pyopencl Buffer, Image or Array.
    """

    def __init__(self, session: Session, report: Report, signature: str | None = None) -> None:
        self.session, self.report = session, report
        signatures = {found.key: found for found in session.model.signatures}
        if signature and signature not in signatures:
            raise OptionError(f"the model has no signature {signature!r}; it has {list(signatures)}")
        chosen = signatures[signature] if signature else session.model.signatures[0]
        loaded = [chosen] if signature else signatures.values()
        self._ports = {each.key: (_by_name(each.inputs), _by_name(each.outputs)) for each in loaded}
        self.signature = chosen.key
        self.inputs, self.outputs = self._ports[chosen.key]

    @property
    def signatures(self) -> Mapping[str, "Model"]:
        """Each signature that was loaded, by its key. They share their weights, their state and `close`."""
        return _Signatures(self)

    @property
    def carried(self) -> CarriedTensors:
        return CarriedTensors(self.session)

    @property
    def compiled(self) -> CompiledModel:
        return self.session.model

    @property
    def device(self) -> Device:
        return self.session.device

    def run(self, /, *inputs: Any, **named: Any) -> dict[str, NDArray[Any]]:
        """Run on inputs given in order, by name or as one dict. Returns new arrays, by output name."""
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            named, inputs = {**inputs[0], **named}, inputs[1:]
        results = self.session.run(self.signature, _arrange(self.inputs, inputs, named, "input"))
        return dict(zip(self.outputs, results, strict=True))

    def enqueue(self, /, *inputs: Any, outputs: Any = None) -> dict[str, DeviceTensor]:
        """Start a run without waiting, on inputs given in order or as one dict. The outputs stay on the device.

        They go into `outputs` (a dict, a list, or the only one), else into bound memory, else into the model's own,
        which its next run on the same thread overwrites.
        """
        given = _spread(self.inputs, inputs[0] if len(inputs) == 1 and isinstance(inputs[0], Mapping) else inputs)
        results = self.session.enqueue(self.signature, given, _spread(self.outputs, outputs, "output"))
        return dict(zip(self.outputs, results, strict=True))

    def bind(self, *, inputs: Mapping[str, Any] | None = None, outputs: Mapping[str, Any] | None = None) -> None:
        """Use device memory for the named ports in every later run that is not given another. None undoes it."""
        positions = _positions(self.inputs, inputs, "input"), _positions(self.outputs, outputs, "output")
        self.session.bind(self.signature, *positions)

    def wait(self) -> None:
        """Until every enqueued run has finished."""
        self.session.wait()

    def reset_variables(self) -> None:
        """Variable tensors get their first values again, and carried tensors are zeros."""
        self.session.reset_variables()

    def close(self) -> None:
        self.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Model {list(self.inputs)} -> {list(self.outputs)} on {self.device}>"


class _Signatures(Mapping[str, Model]):
    """It makes a Model when one is asked for. Holding them would be a cycle, which keeps device memory in use."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __getitem__(self, key: str) -> Model:
        if key not in self._model._ports:
            raise _NoSignature(f"the model has no signature {key!r}; it has {list(self)}")
        model = copy.copy(self._model)
        model.signature, (model.inputs, model.outputs) = key, model._ports[key]
        return model

    def __iter__(self) -> Iterator[str]:
        return iter(self._model._ports)

    def __len__(self) -> int:
        return len(self._model._ports)

    def __repr__(self) -> str:
        return f"<Signatures {list(self)}>"


class _NoSignature(OptionError, KeyError):
    __str__ = Exception.__str__  # That of KeyError adds quotes.


def _by_name(ports: Sequence[Port]) -> dict[str, Port]:
    return {port.name: port for port in ports}


def _positions(ports: dict[str, Port], named: Mapping[str, Any] | None, kind: str) -> dict[int, Any]:
    names = list(ports)
    if unknown := [name for name in named or () if name not in ports]:
        raise InputError(f"the model has no {kind} {unknown[0]!r}; its {kind}s are {names}")
    return {names.index(name): value for name, value in (named or {}).items()}


def _arrange(ports: dict[str, Port], ordered: Sequence[Any], named: Mapping[str, Any], kind: str) -> list[Any]:
    """One value for each port, with None for those that were not given."""
    if len(ordered) > len(ports):
        raise InputError(f"the model has {len(ports)} {kind}s, {list(ports)}, but was given {len(ordered)}")
    values = [*ordered, *[None] * (len(ports) - len(ordered))]
    if named:
        for position, value in _positions(ports, named, kind).items():
            if position < len(ordered):
                raise InputError(f"the {kind} {list(ports)[position]!r} was given twice")
            values[position] = value
    return values


def _spread(ports: dict[str, Port], given: Any, kind: str = "input") -> list[Any]:
    if isinstance(given, Mapping):
        return _arrange(ports, (), given, kind)
    return _arrange(ports, given if isinstance(given, list | tuple) else [] if given is None else [given], {}, kind)
