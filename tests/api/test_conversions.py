import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpucache
from gpucache import DeviceTensor
from gpucache_runtime.tensors import with_storage
from gpucache_schema import Storage

X = np.random.default_rng(0).integers(-500, 500, (2, 2, 3, 5, 3)).astype(np.float32) / 4
TOUR = [
    ("texture_2d", np.float32),
    ("texture_3d", np.float16),
    ("image_buffer", np.float16),
    ("texture_array", np.float32),
    ("buffer", np.float16),
    ("single_texture_2d", np.float32),
    ("auto", np.float32),
]


@pytest.mark.slow
def test_a_tensor_goes_through_every_storage_and_again_with_nothing_compiled():
    for may_compile in (True, False):
        tensor = DeviceTensor.of(X)
        for storage, dtype in TOUR:
            tensor = gpucache.convert(tensor, storage=storage, dtype=dtype, compile=may_compile)
            assert tensor.descriptor.storage is Storage.__members__.get(storage.upper(), Storage.BUFFER)
            # The bytes are compared, so the padding must be zeros too.
            assert tensor.to_descriptor() == tensor.descriptor.with_array(X.astype(dtype))


def test_nothing_runs_when_the_layouts_agree(cache_path):
    tensor = DeviceTensor.of(X, storage="texture_2d")
    assert gpucache.convert(tensor, storage="texture_2d", dtype=np.float32) is tensor
    assert not cache_path.exists()


def test_a_loaded_converter_is_one_kernel():
    source = DeviceTensor.of(np.arange(-60, 60, dtype=np.int8).reshape(2, 2, 3, 10), storage="texture_2d")
    result = DeviceTensor(with_storage(source.descriptor, "texture_array"))
    with gpucache.load_converter(source.descriptor, result.descriptor) as converter:
        converter.bind(outputs={"dst": result})
        assert len(converter.session.profile("", [source], 1)) == 1
    assert_array_equal(result.download(), source.download(), strict=True)


def test_an_impossible_conversion_is_refused():
    wide = DeviceTensor.of(np.zeros((1, 2, 2, 8), np.float32))
    with pytest.raises(gpucache.InputError, match="more than four channels"):
        gpucache.convert(wide, storage="single_texture_2d")
    with pytest.raises(gpucache.InputError, match="storage is one of"):
        gpucache.convert(wide, storage="texture")
    with pytest.raises(gpucache.InputError, match="shapes differ"):
        gpucache.load_converter(wide.descriptor, DeviceTensor.of(X).descriptor)
