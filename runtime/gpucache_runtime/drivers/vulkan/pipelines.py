"""A program's pipelines, from its cache if the driver finds them there, and otherwise compiled from its SPIR-V."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p, pointer
from dataclasses import replace

from gpucache_runtime.drivers.vulkan import declarations as vk
from gpucache_runtime.drivers.vulkan.logical import LogicalDevice
from gpucache_schema import push_constants
from gpucache_schema.shaders import Shader, Shaders

_EMPTY_CACHE = 64
"""Bytes. A cache with no pipeline has its header and, from some drivers, a count."""


def pipeline_layout(device: LogicalDevice) -> int:
    """The one that all kernels have."""
    constants = vk.VkPushConstantRange(vk.VK_SHADER_STAGE_COMPUTE_BIT, 0, push_constants.SIZE)
    request = vk.VkPipelineLayoutCreateInfo(pushConstantRangeCount=1, pPushConstantRanges=pointer(constants))
    return device.create(device.api.vkCreatePipelineLayout, request)


class Pipelines:
    def __init__(self, device: LogicalDevice, layout: int, shaders: Shaders) -> None:
        self._device, self.layout, api, data = device, layout, device.api, shaders.pipeline_cache
        request = vk.VkPipelineCacheCreateInfo(
            initialDataSize=len(data), pInitialData=ctypes.cast(c_char_p(data), c_void_p)
        )
        self._cache = device.create(api.vkCreatePipelineCache, request)
        self._compiled = False
        try:
            self.handles = {shader.kernel: self._pipeline(shader, bool(data)) for shader in shaders.shaders}
            self.renewed = replace(shaders, pipeline_cache=self._cache_data()) if self._compiled else None
            """If the driver had to compile: the shaders with the cache as it is now."""
        finally:
            api.vkDestroyPipelineCache(device.handle, self._cache, None)

    def _pipeline(self, shader: Shader, cached: bool) -> int:
        """A driver that cannot refuse to compile is taken to have compiled."""
        device, api = self._device, self._device.api
        code = ctypes.cast(c_char_p(shader.code), POINTER(c_uint32))
        module = device.create(
            api.vkCreateShaderModule, vk.VkShaderModuleCreateInfo(codeSize=len(shader.code), pCode=code)
        )
        stage = vk.VkPipelineShaderStageCreateInfo(stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=module, pName=b"main")
        if shader.full_subgroups:
            stage.flags = vk.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
        try:
            refusing = vk.VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT
            if not (handle := cached and device.may_refuse_compiling and self._create(stage, refusing)):
                self._compiled, handle = True, self._create(stage, 0)
        finally:
            api.vkDestroyShaderModule(device.handle, module, None)
        return device.tie(self, api.vkDestroyPipeline, handle)

    def _create(self, stage: vk.VkPipelineShaderStageCreateInfo, flags: int) -> int:
        """0 if the driver refused."""
        request, handle = vk.VkComputePipelineCreateInfo(flags=flags, stage=stage, layout=self.layout), c_uint64()
        self._device.api.vkCreateComputePipelines(self._device.handle, self._cache, 1, request, None, byref(handle))
        return handle.value

    def _cache_data(self) -> bytes:
        """Empty if the driver keeps nothing there, as lavapipe does."""
        get, size = self._device.api.vkGetPipelineCacheData, c_size_t()
        get(self._device.handle, self._cache, byref(size), None)
        get(self._device.handle, self._cache, byref(size), data := ctypes.create_string_buffer(size.value))
        return data.raw[: size.value] if size.value > _EMPTY_CACHE else b""
