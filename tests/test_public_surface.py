"""A public name has to keep working for ever, so adding or removing one is a decision that is made here."""

import importlib
from importlib.resources import files

import pytest

PUBLIC = {
    "gpucache": """
        Arena Cache CacheError CacheMiss CacheWarning CustomOp DecodeError DeviceError DeviceTensor Dim Error InputError
        Interpreter Model ModelError OptionError Report UnsupportedError convert devices explain keygen load
        load_converter precompile read_tokenizer""",
    "gpucache.interpreter": "Delegate Interpreter OpResolverType SignatureRunner install load_delegate",
    "gpucache.compiled_model": """
        CompiledModel CpuKernelMode CpuOptions Environment EnvironmentOptions GpuOptions HardwareAccelerator Options
        TensorBuffer""",
    "gpucache_runtime": """
        Arena BinaryRefused BuildError Device DeviceError DeviceMemoryError DeviceSpec DeviceTensor HostExecutor
        InputError LaunchLimitError Session devices find_device open_gpum warm_up""",
    "gpucache_schema": """
        FORMAT_VERSION Arguments Band BinaryFormat Branch Carry Catalog CompiledModel Count DataObject DataType
        DecodeError
        DeviceIdentity DeviceInfo DeviceLimits Error FloatScalar HostStep InputShape IntScalar Language Layout Lifetime
        Loop NewerFormatError Operation Payload Port Program Quantization Range Recipe Region Require Signature Size
        SizeKind SourceTensor Step Storage Tensor TensorDescriptor TensorRef decode encode""",
    "gpucache_tools": "",
}


@pytest.mark.parametrize("package", PUBLIC)
def test_a_package_exports_exactly_its_public_names(package):
    module = importlib.import_module(package)
    assert sorted(module.__all__) == sorted(PUBLIC[package].split())
    assert all(hasattr(module, name) for name in module.__all__)
    assert files(package.partition(".")[0]).joinpath("py.typed").is_file()


def test_every_public_error_is_a_gpucache_error():
    from gpucache import Error

    exported = [getattr(importlib.import_module(p), name) for p, names in PUBLIC.items() for name in names.split()]
    errors = [x for x in exported if isinstance(x, type) and issubclass(x, Exception) and not issubclass(x, Warning)]
    assert len(errors) > 10
    assert all(issubclass(error, Error) for error in errors)
