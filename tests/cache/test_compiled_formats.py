"""What a release compiled opens everywhere, hits on the device that made it, and is rebuilt on others of its kind."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gpucache
from gpucache_runtime import Device, find_device
from gpucache_runtime.drivers.registry import drivers
from gpucache_runtime.targets import FILE_FORMAT, absent_device, find_target
from gpucache_schema import FORMAT_VERSION, CompiledModel, decode, encode
from gpucache_schema.device import lacking_features
from support import kinds
from support.graphs import opencl_device
from support.litert import fault, invoke, reference
from support.varying import resized

COMPILED = Path(__file__).parents[1] / "golden" / "compiled"
FOLDERS, FILES = sorted(COMPILED.iterdir()), sorted(COMPILED.glob("*/*.gpum"))


class Golden:
    """One model of a folder, in a copy of that."""

    def __init__(self, gpum):
        self.gpum, self.source, self.kind = gpum, gpum.with_suffix(".tflite"), gpum.stem
        self.cached = {"cache": gpum.with_name("cache.db"), **kinds.OPTIONS[self.kind]}
        model = decode(gpum.read_bytes(), CompiledModel)
        self.made_for = model.device
        [self.driver] = (each for each in drivers().values() if each.language is model.programs[0].language)
        # Only a GPU is taken through Vulkan without being named.
        self.device = "vulkan" if self.driver.name == "vulkan" else None

    @property
    def architecture(self):
        """What its machine code needs. Release 0.1 recorded no features."""
        recorded = self.made_for.identity.host_architecture
        is_machine_code = self.driver.name == "opencl" and not self.made_for.limits.gpu
        return f"{recorded}+avx2+avx512f" if is_machine_code and "+" not in recorded else recorded

    def device_today(self):
        """The one that made it, as its driver now describes it. It need not be here."""
        info, identity = self.made_for, self.made_for.identity
        if self.driver.name == "cuda":
            return find_target(identity.device_name)
        if self.driver.name == "vulkan":
            without_limits = replace(identity, device_version=identity.device_version.partition(", ")[0])
            return absent_device(self.driver, replace(info, identity=without_limits))
        with_features = replace(identity, host_architecture=self.architecture)
        return Device(opencl_device().handle, replace(info, identity=with_features))

    def devices(self):
        """Those here that are of the kind that made it."""
        seen = (device for device in gpucache.devices() if device.driver is self.driver)
        if self.device:
            return [device for device in seen if device.info.limits.gpu == self.made_for.limits.gpu]
        of_this_kind = find_device().is_nvidia if self.made_for.limits.gpu else find_device().is_pocl_cpu
        return [find_device().through(self.driver)] if of_this_kind and any(seen) else []

    def was_made_here(self):
        theirs = self.made_for.identity
        for ours in (device.target.identity for device in self.devices()):
            if replace(ours, host_architecture=theirs.host_architecture) == theirs:
                if lacking := lacking_features(self.architecture, ours.host_architecture):
                    pytest.skip(f"its machine code needs {sorted(lacking)}")
                return True
        return False

    def runs_rightly(self, model):
        rng, expected = np.random.default_rng(0), self._reference()
        for scale, rows in ((0.3, 2), (2, 300), (1, 38)):
            shapes = [(rows, 4)] if self.kind == "ranges" else [port.descriptor.shape for port in model.inputs.values()]
            feeds = [rng.uniform(0.1, scale, shape).astype(np.float32) for shape in shapes]
            faults = [fault(*pair) for pair in zip(model.run(*feeds).values(), expected(*feeds), strict=True)]
            assert faults and not any(faults)

    def _reference(self):
        def square_of_total(x):
            so_far.append(x)
            return [sum(so_far) ** 2]

        data, so_far = self.source.read_bytes(), []
        formulas = {
            "control": lambda x: [x * 2 ** np.ceil(np.log2(100 / x.sum())) * (1 if x.sum() < 2 else -1)],
            "custom": lambda x: [3 * x[:, ::-1] ** 2],
            "ranges": lambda x: resized(data, [x]),
            "carry": square_of_total,
        }
        if self.kind in formulas:
            return formulas[self.kind]
        litert = reference(data)
        return lambda *feeds: invoke(litert, feeds)


def each_of(files):
    return pytest.mark.parametrize("golden", files, ids=lambda file: f"{file.parent.name}-{file.stem}", indirect=True)


@pytest.fixture
def golden(request, tmp_path):
    return Golden(shutil.copytree(request.param.parent, tmp_path / "golden") / request.param.name)


def test_every_driver_has_files_of_the_present_format():
    made = {Golden(file).driver.name for file in COMPILED.glob(f"format{FORMAT_VERSION}-*/ranges.gpum")}
    assert made == set(drivers())
    assert COMPILED.with_name(f"targets{FILE_FORMAT}").is_dir()


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_files_open_whole(folder, tmp_path):
    for data in map(Path.read_bytes, folder.glob("*.gpum")):
        assert encode(decode(data, CompiledModel)) == data
    cache = gpucache.Cache(shutil.copy(folder / "cache.db", tmp_path))
    assert cache.check() == []
    names = sorted(name for entry in cache.entries() for name in entry.names)
    assert names == sorted(file.stem for file in folder.glob("*.gpum"))
    newer = {"ranges", "carry"} if folder.name.startswith("format1-") else set()
    impossible = set(kinds.ONLY_IN_OPENCL) if folder.name.endswith("-lavapipe") else set()
    assert names == sorted(kinds.OPTIONS.keys() - newer - impossible)


@each_of(FILES)
def test_an_entry_is_found_by_the_key_that_its_device_has_today(golden):
    assert gpucache.explain(golden.source, device=golden.device_today(), compile=False, **golden.cached).hit


@pytest.mark.parametrize("device", ["h100", "lavapipe"])
def test_a_target_file_still_leads_to_the_entries_of_its_device(device, tmp_path):
    golden = Golden(shutil.copytree(COMPILED / f"format2-{device}", tmp_path / "golden") / "state.gpum")
    target = COMPILED.with_name("targets1") / f"{device}.json"
    assert gpucache.explain(golden.source, target=target, compile=False, **golden.cached).hit


@each_of(FILES)
def test_an_entry_hits_on_the_device_that_made_it(golden):
    if not golden.was_made_here():
        pytest.skip("it was made on another device or driver")
    routes = {"source": golden.source, **golden.cached}, {"name": golden.kind, **golden.cached}, {"source": golden.gpum}
    for options in routes:
        with gpucache.load(compile=False, device=golden.device, **options) as model:
            assert model.report.hit and not model.report.compiled_kernels
            golden.runs_rightly(model)


@each_of(FILES)
def test_a_file_is_rebuilt_on_another_device_of_its_kind(golden):
    if golden.driver.name == "cuda":
        pytest.skip("CUDA's kernels are written for one architecture")
    if golden.was_made_here() or not golden.devices():
        pytest.skip("it was made on this device, or on one of another kind")
    with gpucache.load(golden.gpum, device=golden.device) as model:
        assert model.report.origin == "rebuilt"
        golden.runs_rightly(model)


@each_of([file for file in FILES if file.stem == "state"])
def test_a_variable_tensor_is_found(golden):
    """Format 1 has only its name."""
    if not golden.devices() or (golden.driver.name == "cuda" and not golden.was_made_here()):
        pytest.skip("it was made on a device of another kind")
    litert, interpreter = reference(golden.source.read_bytes()), gpucache.Interpreter(golden.gpum, device=golden.device)
    interpreter.allocate_tensors()
    state = litert._get_ops_details()[1]["inputs"][4]
    for each in (litert, interpreter):
        each.set_tensor(state, np.float32([[3, 2, 1]]))
        invoke(each, [np.float32([[1, 2]])])
    assert fault(interpreter.get_tensor(state), litert.get_tensor(state)) == ""
