"""What every driver takes from the file, and how two drivers share one device."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpucache_runtime import DeviceError, Session
from gpucache_runtime.drivers import registry
from gpucache_runtime.memory import plan_pools
from gpucache_schema import Language, Program
from support.handmade import HOST, SHAPE, WEIGHTS, Draft, launch
from support.nvidia import needs_nvrtc

X = np.arange(256, dtype=np.float32).reshape(SHAPE)
REVERSE_OPENCL = """
__kernel void reverse(__global const float* x, __global float* y, __local float* shared) {
  shared[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  y[get_global_id(0)] = shared[7 - get_local_id(0)];
}"""
REVERSE_CUDA = """
extern "C" __global__ void reverse(const float* x, float* y) {
  extern __shared__ float shared[];
  shared[3000 * threadIdx.x] = x[blockIdx.x * 8 + threadIdx.x];
  __syncthreads();
  y[blockIdx.x * 8 + threadIdx.x] = shared[3000 * (7 - threadIdx.x)];
}"""


def reverses_in_eights(card, program, local_memory):
    draft = Draft(card)
    draft.signature("", lambda x, y: (replace(launch("reverse", x, y), local_memory=local_memory),))
    with Session(replace(draft.finish(), programs=(program,)), card) as session:
        assert_array_equal(session.run("", [X])[0].reshape(-1, 8), X.reshape(-1, 8)[:, ::-1])
        return session.executor


def test_a_launch_gets_its_local_memory(card):
    assert reverses_in_eights(card, Program(REVERSE_OPENCL), 32) == "opencl"


@needs_nvrtc
def test_a_launch_under_cuda_gets_more_local_memory_than_a_kernel_may_declare(card):
    if not card.is_nvidia:
        pytest.skip("needs an NVIDIA GPU")
    assert reverses_in_eights(card, Program(REVERSE_CUDA, language=Language.CUDA_C), 96_000) == "cuda"


def test_the_registry_knows_its_drivers_by_their_names():
    assert sorted(registry.drivers()) == sorted(registry.NAMES)


def test_kernels_of_another_language_are_refused(buffers, card):
    programs = tuple(replace(program.without_binary(), language=Language.SLANG) for program in buffers.programs)
    with pytest.raises(DeviceError, match="not OpenCL C"):
        Session(replace(buffers, programs=programs), card, host=HOST, executor="opencl")


def test_objects_lie_as_far_apart_as_the_file_says(buffers, card, executor):
    model = replace(buffers, padding=16, object_alignment=8192)
    (pool,) = plan_pools(model, card.info.limits)
    assert list(pool.offsets.values()) == [0, 8192]
    with Session(model, host=HOST, executor=executor) as session:
        assert_array_equal(session.run("affine", [X])[0], 3 * (2 * X + WEIGHTS) + 1)
