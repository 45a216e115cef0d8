"""Written by runtime/generate_vulkan.py.

The declarations are those of the Vulkan registry: Copyright The Khronos Group Inc., under Apache-2.0.
"""

from ctypes import POINTER, Structure, c_char, c_char_p, c_void_p
from ctypes import c_float, c_int32, c_size_t, c_uint8, c_uint32, c_uint64


class Typed(Structure):
    """A structure that starts with the number of its type."""

    TYPE = 0

    def __init__(self, **fields):
        super().__init__(self.TYPE, **fields)


class VkCommandBufferAllocateInfo(Typed):
    TYPE = 40
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("commandPool", c_uint64),
        ("level", c_int32),
        ("commandBufferCount", c_uint32),
    )


class VkMemoryAllocateInfo(Typed):
    TYPE = 5
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("allocationSize", c_uint64),
        ("memoryTypeIndex", c_uint32),
    )


class VkCommandBufferBeginInfo(Typed):
    TYPE = 42
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("pInheritanceInfo", c_void_p),
    )


class VkBufferCopy(Structure):
    _fields_ = (
        ("srcOffset", c_uint64),
        ("dstOffset", c_uint64),
        ("size", c_uint64),
    )


class VkMemoryBarrier(Typed):
    TYPE = 46
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("srcAccessMask", c_uint32),
        ("dstAccessMask", c_uint32),
    )


class VkBufferCreateInfo(Typed):
    TYPE = 12
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("size", c_uint64),
        ("usage", c_uint32),
        ("sharingMode", c_int32),
        ("queueFamilyIndexCount", c_uint32),
        ("pQueueFamilyIndices", POINTER(c_uint32)),
    )


class VkCommandPoolCreateInfo(Typed):
    TYPE = 39
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("queueFamilyIndex", c_uint32),
    )


class VkPipelineShaderStageCreateInfo(Typed):
    TYPE = 18
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("stage", c_uint32),
        ("module", c_uint64),
        ("pName", c_char_p),
        ("pSpecializationInfo", c_void_p),
    )


class VkComputePipelineCreateInfo(Typed):
    TYPE = 29
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("stage", VkPipelineShaderStageCreateInfo),
        ("layout", c_uint64),
        ("basePipelineHandle", c_uint64),
        ("basePipelineIndex", c_int32),
    )


class VkDeviceQueueCreateInfo(Typed):
    TYPE = 2
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("queueFamilyIndex", c_uint32),
        ("queueCount", c_uint32),
        ("pQueuePriorities", POINTER(c_float)),
    )


class VkDeviceCreateInfo(Typed):
    TYPE = 3
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("queueCreateInfoCount", c_uint32),
        ("pQueueCreateInfos", POINTER(VkDeviceQueueCreateInfo)),
        ("enabledLayerCount", c_uint32),
        ("ppEnabledLayerNames", POINTER(c_char_p)),
        ("enabledExtensionCount", c_uint32),
        ("ppEnabledExtensionNames", POINTER(c_char_p)),
        ("pEnabledFeatures", c_void_p),
    )


class VkApplicationInfo(Typed):
    TYPE = 0
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("pApplicationName", c_char_p),
        ("applicationVersion", c_uint32),
        ("pEngineName", c_char_p),
        ("engineVersion", c_uint32),
        ("apiVersion", c_uint32),
    )


class VkInstanceCreateInfo(Typed):
    TYPE = 1
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("pApplicationInfo", POINTER(VkApplicationInfo)),
        ("enabledLayerCount", c_uint32),
        ("ppEnabledLayerNames", POINTER(c_char_p)),
        ("enabledExtensionCount", c_uint32),
        ("ppEnabledExtensionNames", POINTER(c_char_p)),
    )


class VkPipelineCacheCreateInfo(Typed):
    TYPE = 17
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("initialDataSize", c_size_t),
        ("pInitialData", c_void_p),
    )


class VkPushConstantRange(Structure):
    _fields_ = (
        ("stageFlags", c_uint32),
        ("offset", c_uint32),
        ("size", c_uint32),
    )


class VkPipelineLayoutCreateInfo(Typed):
    TYPE = 30
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("setLayoutCount", c_uint32),
        ("pSetLayouts", POINTER(c_uint64)),
        ("pushConstantRangeCount", c_uint32),
        ("pPushConstantRanges", POINTER(VkPushConstantRange)),
    )


class VkQueryPoolCreateInfo(Typed):
    TYPE = 11
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("queryType", c_int32),
        ("queryCount", c_uint32),
        ("pipelineStatistics", c_uint32),
    )


class VkSemaphoreCreateInfo(Typed):
    TYPE = 9
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
    )


class VkShaderModuleCreateInfo(Typed):
    TYPE = 16
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("codeSize", c_size_t),
        ("pCode", POINTER(c_uint32)),
    )


class VkExtensionProperties(Structure):
    _fields_ = (
        ("extensionName", c_char * 256),
        ("specVersion", c_uint32),
    )


class VkBufferDeviceAddressInfo(Typed):
    TYPE = 1000244001
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("buffer", c_uint64),
    )


class VkMemoryRequirements(Structure):
    _fields_ = (
        ("size", c_uint64),
        ("alignment", c_uint64),
        ("memoryTypeBits", c_uint32),
    )


class VkCooperativeMatrixPropertiesKHR(Typed):
    TYPE = 1000506001
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("MSize", c_uint32),
        ("NSize", c_uint32),
        ("KSize", c_uint32),
        ("AType", c_int32),
        ("BType", c_int32),
        ("CType", c_int32),
        ("ResultType", c_int32),
        ("saturatingAccumulation", c_uint32),
        ("scope", c_int32),
    )


class VkPhysicalDeviceFeatures(Structure):
    _fields_ = (
        ("robustBufferAccess", c_uint32),
        ("fullDrawIndexUint32", c_uint32),
        ("imageCubeArray", c_uint32),
        ("independentBlend", c_uint32),
        ("geometryShader", c_uint32),
        ("tessellationShader", c_uint32),
        ("sampleRateShading", c_uint32),
        ("dualSrcBlend", c_uint32),
        ("logicOp", c_uint32),
        ("multiDrawIndirect", c_uint32),
        ("drawIndirectFirstInstance", c_uint32),
        ("depthClamp", c_uint32),
        ("depthBiasClamp", c_uint32),
        ("fillModeNonSolid", c_uint32),
        ("depthBounds", c_uint32),
        ("wideLines", c_uint32),
        ("largePoints", c_uint32),
        ("alphaToOne", c_uint32),
        ("multiViewport", c_uint32),
        ("samplerAnisotropy", c_uint32),
        ("textureCompressionETC2", c_uint32),
        ("textureCompressionASTC_LDR", c_uint32),
        ("textureCompressionBC", c_uint32),
        ("occlusionQueryPrecise", c_uint32),
        ("pipelineStatisticsQuery", c_uint32),
        ("vertexPipelineStoresAndAtomics", c_uint32),
        ("fragmentStoresAndAtomics", c_uint32),
        ("shaderTessellationAndGeometryPointSize", c_uint32),
        ("shaderImageGatherExtended", c_uint32),
        ("shaderStorageImageExtendedFormats", c_uint32),
        ("shaderStorageImageMultisample", c_uint32),
        ("shaderStorageImageReadWithoutFormat", c_uint32),
        ("shaderStorageImageWriteWithoutFormat", c_uint32),
        ("shaderUniformBufferArrayDynamicIndexing", c_uint32),
        ("shaderSampledImageArrayDynamicIndexing", c_uint32),
        ("shaderStorageBufferArrayDynamicIndexing", c_uint32),
        ("shaderStorageImageArrayDynamicIndexing", c_uint32),
        ("shaderClipDistance", c_uint32),
        ("shaderCullDistance", c_uint32),
        ("shaderFloat64", c_uint32),
        ("shaderInt64", c_uint32),
        ("shaderInt16", c_uint32),
        ("shaderResourceResidency", c_uint32),
        ("shaderResourceMinLod", c_uint32),
        ("sparseBinding", c_uint32),
        ("sparseResidencyBuffer", c_uint32),
        ("sparseResidencyImage2D", c_uint32),
        ("sparseResidencyImage3D", c_uint32),
        ("sparseResidency2Samples", c_uint32),
        ("sparseResidency4Samples", c_uint32),
        ("sparseResidency8Samples", c_uint32),
        ("sparseResidency16Samples", c_uint32),
        ("sparseResidencyAliased", c_uint32),
        ("variableMultisampleRate", c_uint32),
        ("inheritedQueries", c_uint32),
    )


class VkPhysicalDeviceFeatures2(Typed):
    TYPE = 1000059000
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("features", VkPhysicalDeviceFeatures),
    )


class VkMemoryType(Structure):
    _fields_ = (
        ("propertyFlags", c_uint32),
        ("heapIndex", c_uint32),
    )


class VkMemoryHeap(Structure):
    _fields_ = (
        ("size", c_uint64),
        ("flags", c_uint32),
    )


class VkPhysicalDeviceMemoryProperties(Structure):
    _fields_ = (
        ("memoryTypeCount", c_uint32),
        ("memoryTypes", VkMemoryType * 32),
        ("memoryHeapCount", c_uint32),
        ("memoryHeaps", VkMemoryHeap * 16),
    )


class VkPhysicalDeviceLimits(Structure):
    _fields_ = (
        ("maxImageDimension1D", c_uint32),
        ("maxImageDimension2D", c_uint32),
        ("maxImageDimension3D", c_uint32),
        ("maxImageDimensionCube", c_uint32),
        ("maxImageArrayLayers", c_uint32),
        ("maxTexelBufferElements", c_uint32),
        ("maxUniformBufferRange", c_uint32),
        ("maxStorageBufferRange", c_uint32),
        ("maxPushConstantsSize", c_uint32),
        ("maxMemoryAllocationCount", c_uint32),
        ("maxSamplerAllocationCount", c_uint32),
        ("bufferImageGranularity", c_uint64),
        ("sparseAddressSpaceSize", c_uint64),
        ("maxBoundDescriptorSets", c_uint32),
        ("maxPerStageDescriptorSamplers", c_uint32),
        ("maxPerStageDescriptorUniformBuffers", c_uint32),
        ("maxPerStageDescriptorStorageBuffers", c_uint32),
        ("maxPerStageDescriptorSampledImages", c_uint32),
        ("maxPerStageDescriptorStorageImages", c_uint32),
        ("maxPerStageDescriptorInputAttachments", c_uint32),
        ("maxPerStageResources", c_uint32),
        ("maxDescriptorSetSamplers", c_uint32),
        ("maxDescriptorSetUniformBuffers", c_uint32),
        ("maxDescriptorSetUniformBuffersDynamic", c_uint32),
        ("maxDescriptorSetStorageBuffers", c_uint32),
        ("maxDescriptorSetStorageBuffersDynamic", c_uint32),
        ("maxDescriptorSetSampledImages", c_uint32),
        ("maxDescriptorSetStorageImages", c_uint32),
        ("maxDescriptorSetInputAttachments", c_uint32),
        ("maxVertexInputAttributes", c_uint32),
        ("maxVertexInputBindings", c_uint32),
        ("maxVertexInputAttributeOffset", c_uint32),
        ("maxVertexInputBindingStride", c_uint32),
        ("maxVertexOutputComponents", c_uint32),
        ("maxTessellationGenerationLevel", c_uint32),
        ("maxTessellationPatchSize", c_uint32),
        ("maxTessellationControlPerVertexInputComponents", c_uint32),
        ("maxTessellationControlPerVertexOutputComponents", c_uint32),
        ("maxTessellationControlPerPatchOutputComponents", c_uint32),
        ("maxTessellationControlTotalOutputComponents", c_uint32),
        ("maxTessellationEvaluationInputComponents", c_uint32),
        ("maxTessellationEvaluationOutputComponents", c_uint32),
        ("maxGeometryShaderInvocations", c_uint32),
        ("maxGeometryInputComponents", c_uint32),
        ("maxGeometryOutputComponents", c_uint32),
        ("maxGeometryOutputVertices", c_uint32),
        ("maxGeometryTotalOutputComponents", c_uint32),
        ("maxFragmentInputComponents", c_uint32),
        ("maxFragmentOutputAttachments", c_uint32),
        ("maxFragmentDualSrcAttachments", c_uint32),
        ("maxFragmentCombinedOutputResources", c_uint32),
        ("maxComputeSharedMemorySize", c_uint32),
        ("maxComputeWorkGroupCount", c_uint32 * 3),
        ("maxComputeWorkGroupInvocations", c_uint32),
        ("maxComputeWorkGroupSize", c_uint32 * 3),
        ("subPixelPrecisionBits", c_uint32),
        ("subTexelPrecisionBits", c_uint32),
        ("mipmapPrecisionBits", c_uint32),
        ("maxDrawIndexedIndexValue", c_uint32),
        ("maxDrawIndirectCount", c_uint32),
        ("maxSamplerLodBias", c_float),
        ("maxSamplerAnisotropy", c_float),
        ("maxViewports", c_uint32),
        ("maxViewportDimensions", c_uint32 * 2),
        ("viewportBoundsRange", c_float * 2),
        ("viewportSubPixelBits", c_uint32),
        ("minMemoryMapAlignment", c_size_t),
        ("minTexelBufferOffsetAlignment", c_uint64),
        ("minUniformBufferOffsetAlignment", c_uint64),
        ("minStorageBufferOffsetAlignment", c_uint64),
        ("minTexelOffset", c_int32),
        ("maxTexelOffset", c_uint32),
        ("minTexelGatherOffset", c_int32),
        ("maxTexelGatherOffset", c_uint32),
        ("minInterpolationOffset", c_float),
        ("maxInterpolationOffset", c_float),
        ("subPixelInterpolationOffsetBits", c_uint32),
        ("maxFramebufferWidth", c_uint32),
        ("maxFramebufferHeight", c_uint32),
        ("maxFramebufferLayers", c_uint32),
        ("framebufferColorSampleCounts", c_uint32),
        ("framebufferDepthSampleCounts", c_uint32),
        ("framebufferStencilSampleCounts", c_uint32),
        ("framebufferNoAttachmentsSampleCounts", c_uint32),
        ("maxColorAttachments", c_uint32),
        ("sampledImageColorSampleCounts", c_uint32),
        ("sampledImageIntegerSampleCounts", c_uint32),
        ("sampledImageDepthSampleCounts", c_uint32),
        ("sampledImageStencilSampleCounts", c_uint32),
        ("storageImageSampleCounts", c_uint32),
        ("maxSampleMaskWords", c_uint32),
        ("timestampComputeAndGraphics", c_uint32),
        ("timestampPeriod", c_float),
        ("maxClipDistances", c_uint32),
        ("maxCullDistances", c_uint32),
        ("maxCombinedClipAndCullDistances", c_uint32),
        ("discreteQueuePriorities", c_uint32),
        ("pointSizeRange", c_float * 2),
        ("lineWidthRange", c_float * 2),
        ("pointSizeGranularity", c_float),
        ("lineWidthGranularity", c_float),
        ("strictLines", c_uint32),
        ("standardSampleLocations", c_uint32),
        ("optimalBufferCopyOffsetAlignment", c_uint64),
        ("optimalBufferCopyRowPitchAlignment", c_uint64),
        ("nonCoherentAtomSize", c_uint64),
    )


class VkPhysicalDeviceSparseProperties(Structure):
    _fields_ = (
        ("residencyStandard2DBlockShape", c_uint32),
        ("residencyStandard2DMultisampleBlockShape", c_uint32),
        ("residencyStandard3DBlockShape", c_uint32),
        ("residencyAlignedMipSize", c_uint32),
        ("residencyNonResidentStrict", c_uint32),
    )


class VkPhysicalDeviceProperties(Structure):
    _fields_ = (
        ("apiVersion", c_uint32),
        ("driverVersion", c_uint32),
        ("vendorID", c_uint32),
        ("deviceID", c_uint32),
        ("deviceType", c_int32),
        ("deviceName", c_char * 256),
        ("pipelineCacheUUID", c_uint8 * 16),
        ("limits", VkPhysicalDeviceLimits),
        ("sparseProperties", VkPhysicalDeviceSparseProperties),
    )


class VkPhysicalDeviceProperties2(Typed):
    TYPE = 1000059001
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("properties", VkPhysicalDeviceProperties),
    )


class VkExtent3D(Structure):
    _fields_ = (
        ("width", c_uint32),
        ("height", c_uint32),
        ("depth", c_uint32),
    )


class VkQueueFamilyProperties(Structure):
    _fields_ = (
        ("queueFlags", c_uint32),
        ("queueCount", c_uint32),
        ("timestampValidBits", c_uint32),
        ("minImageTransferGranularity", VkExtent3D),
    )


class VkSubmitInfo(Typed):
    TYPE = 4
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("waitSemaphoreCount", c_uint32),
        ("pWaitSemaphores", POINTER(c_uint64)),
        ("pWaitDstStageMask", POINTER(c_uint32)),
        ("commandBufferCount", c_uint32),
        ("pCommandBuffers", POINTER(c_void_p)),
        ("signalSemaphoreCount", c_uint32),
        ("pSignalSemaphores", POINTER(c_uint64)),
    )


class VkSemaphoreWaitInfo(Typed):
    TYPE = 1000207004
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("semaphoreCount", c_uint32),
        ("pSemaphores", POINTER(c_uint64)),
        ("pValues", POINTER(c_uint64)),
    )


class VkMemoryAllocateFlagsInfo(Typed):
    TYPE = 1000060000
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("flags", c_uint32),
        ("deviceMask", c_uint32),
    )


class VkPhysicalDeviceCooperativeMatrixFeaturesKHR(Typed):
    TYPE = 1000506000
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("cooperativeMatrix", c_uint32),
        ("cooperativeMatrixRobustBufferAccess", c_uint32),
    )


class VkPhysicalDevicePipelineCreationCacheControlFeatures(Typed):
    TYPE = 1000297000
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("pipelineCreationCacheControl", c_uint32),
    )


class VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM(Typed):
    TYPE = 1000497001
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("shaderCoreMask", c_uint64),
        ("shaderCoreCount", c_uint32),
        ("shaderWarpsPerCore", c_uint32),
    )


class VkPhysicalDeviceShaderCoreProperties2AMD(Typed):
    TYPE = 1000227000
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("shaderCoreFeatures", c_uint32),
        ("activeComputeUnitCount", c_uint32),
    )


class VkPhysicalDeviceShaderSMBuiltinsPropertiesNV(Typed):
    TYPE = 1000154001
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("shaderSMCount", c_uint32),
        ("shaderWarpsPerSM", c_uint32),
    )


class VkPhysicalDeviceVulkan11Features(Typed):
    TYPE = 49
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("storageBuffer16BitAccess", c_uint32),
        ("uniformAndStorageBuffer16BitAccess", c_uint32),
        ("storagePushConstant16", c_uint32),
        ("storageInputOutput16", c_uint32),
        ("multiview", c_uint32),
        ("multiviewGeometryShader", c_uint32),
        ("multiviewTessellationShader", c_uint32),
        ("variablePointersStorageBuffer", c_uint32),
        ("variablePointers", c_uint32),
        ("protectedMemory", c_uint32),
        ("samplerYcbcrConversion", c_uint32),
        ("shaderDrawParameters", c_uint32),
    )


class VkPhysicalDeviceVulkan11Properties(Typed):
    TYPE = 50
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("deviceUUID", c_uint8 * 16),
        ("driverUUID", c_uint8 * 16),
        ("deviceLUID", c_uint8 * 8),
        ("deviceNodeMask", c_uint32),
        ("deviceLUIDValid", c_uint32),
        ("subgroupSize", c_uint32),
        ("subgroupSupportedStages", c_uint32),
        ("subgroupSupportedOperations", c_uint32),
        ("subgroupQuadOperationsInAllStages", c_uint32),
        ("pointClippingBehavior", c_int32),
        ("maxMultiviewViewCount", c_uint32),
        ("maxMultiviewInstanceIndex", c_uint32),
        ("protectedNoFault", c_uint32),
        ("maxPerSetDescriptors", c_uint32),
        ("maxMemoryAllocationSize", c_uint64),
    )


class VkPhysicalDeviceVulkan12Features(Typed):
    TYPE = 51
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("samplerMirrorClampToEdge", c_uint32),
        ("drawIndirectCount", c_uint32),
        ("storageBuffer8BitAccess", c_uint32),
        ("uniformAndStorageBuffer8BitAccess", c_uint32),
        ("storagePushConstant8", c_uint32),
        ("shaderBufferInt64Atomics", c_uint32),
        ("shaderSharedInt64Atomics", c_uint32),
        ("shaderFloat16", c_uint32),
        ("shaderInt8", c_uint32),
        ("descriptorIndexing", c_uint32),
        ("shaderInputAttachmentArrayDynamicIndexing", c_uint32),
        ("shaderUniformTexelBufferArrayDynamicIndexing", c_uint32),
        ("shaderStorageTexelBufferArrayDynamicIndexing", c_uint32),
        ("shaderUniformBufferArrayNonUniformIndexing", c_uint32),
        ("shaderSampledImageArrayNonUniformIndexing", c_uint32),
        ("shaderStorageBufferArrayNonUniformIndexing", c_uint32),
        ("shaderStorageImageArrayNonUniformIndexing", c_uint32),
        ("shaderInputAttachmentArrayNonUniformIndexing", c_uint32),
        ("shaderUniformTexelBufferArrayNonUniformIndexing", c_uint32),
        ("shaderStorageTexelBufferArrayNonUniformIndexing", c_uint32),
        ("descriptorBindingUniformBufferUpdateAfterBind", c_uint32),
        ("descriptorBindingSampledImageUpdateAfterBind", c_uint32),
        ("descriptorBindingStorageImageUpdateAfterBind", c_uint32),
        ("descriptorBindingStorageBufferUpdateAfterBind", c_uint32),
        ("descriptorBindingUniformTexelBufferUpdateAfterBind", c_uint32),
        ("descriptorBindingStorageTexelBufferUpdateAfterBind", c_uint32),
        ("descriptorBindingUpdateUnusedWhilePending", c_uint32),
        ("descriptorBindingPartiallyBound", c_uint32),
        ("descriptorBindingVariableDescriptorCount", c_uint32),
        ("runtimeDescriptorArray", c_uint32),
        ("samplerFilterMinmax", c_uint32),
        ("scalarBlockLayout", c_uint32),
        ("imagelessFramebuffer", c_uint32),
        ("uniformBufferStandardLayout", c_uint32),
        ("shaderSubgroupExtendedTypes", c_uint32),
        ("separateDepthStencilLayouts", c_uint32),
        ("hostQueryReset", c_uint32),
        ("timelineSemaphore", c_uint32),
        ("bufferDeviceAddress", c_uint32),
        ("bufferDeviceAddressCaptureReplay", c_uint32),
        ("bufferDeviceAddressMultiDevice", c_uint32),
        ("vulkanMemoryModel", c_uint32),
        ("vulkanMemoryModelDeviceScope", c_uint32),
        ("vulkanMemoryModelAvailabilityVisibilityChains", c_uint32),
        ("shaderOutputViewportIndex", c_uint32),
        ("shaderOutputLayer", c_uint32),
        ("subgroupBroadcastDynamicId", c_uint32),
    )


class VkConformanceVersion(Structure):
    _fields_ = (
        ("major", c_uint8),
        ("minor", c_uint8),
        ("subminor", c_uint8),
        ("patch", c_uint8),
    )


class VkPhysicalDeviceVulkan12Properties(Typed):
    TYPE = 52
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("driverID", c_int32),
        ("driverName", c_char * 256),
        ("driverInfo", c_char * 256),
        ("conformanceVersion", VkConformanceVersion),
        ("denormBehaviorIndependence", c_int32),
        ("roundingModeIndependence", c_int32),
        ("shaderSignedZeroInfNanPreserveFloat16", c_uint32),
        ("shaderSignedZeroInfNanPreserveFloat32", c_uint32),
        ("shaderSignedZeroInfNanPreserveFloat64", c_uint32),
        ("shaderDenormPreserveFloat16", c_uint32),
        ("shaderDenormPreserveFloat32", c_uint32),
        ("shaderDenormPreserveFloat64", c_uint32),
        ("shaderDenormFlushToZeroFloat16", c_uint32),
        ("shaderDenormFlushToZeroFloat32", c_uint32),
        ("shaderDenormFlushToZeroFloat64", c_uint32),
        ("shaderRoundingModeRTEFloat16", c_uint32),
        ("shaderRoundingModeRTEFloat32", c_uint32),
        ("shaderRoundingModeRTEFloat64", c_uint32),
        ("shaderRoundingModeRTZFloat16", c_uint32),
        ("shaderRoundingModeRTZFloat32", c_uint32),
        ("shaderRoundingModeRTZFloat64", c_uint32),
        ("maxUpdateAfterBindDescriptorsInAllPools", c_uint32),
        ("shaderUniformBufferArrayNonUniformIndexingNative", c_uint32),
        ("shaderSampledImageArrayNonUniformIndexingNative", c_uint32),
        ("shaderStorageBufferArrayNonUniformIndexingNative", c_uint32),
        ("shaderStorageImageArrayNonUniformIndexingNative", c_uint32),
        ("shaderInputAttachmentArrayNonUniformIndexingNative", c_uint32),
        ("robustBufferAccessUpdateAfterBind", c_uint32),
        ("quadDivergentImplicitLod", c_uint32),
        ("maxPerStageDescriptorUpdateAfterBindSamplers", c_uint32),
        ("maxPerStageDescriptorUpdateAfterBindUniformBuffers", c_uint32),
        ("maxPerStageDescriptorUpdateAfterBindStorageBuffers", c_uint32),
        ("maxPerStageDescriptorUpdateAfterBindSampledImages", c_uint32),
        ("maxPerStageDescriptorUpdateAfterBindStorageImages", c_uint32),
        ("maxPerStageDescriptorUpdateAfterBindInputAttachments", c_uint32),
        ("maxPerStageUpdateAfterBindResources", c_uint32),
        ("maxDescriptorSetUpdateAfterBindSamplers", c_uint32),
        ("maxDescriptorSetUpdateAfterBindUniformBuffers", c_uint32),
        ("maxDescriptorSetUpdateAfterBindUniformBuffersDynamic", c_uint32),
        ("maxDescriptorSetUpdateAfterBindStorageBuffers", c_uint32),
        ("maxDescriptorSetUpdateAfterBindStorageBuffersDynamic", c_uint32),
        ("maxDescriptorSetUpdateAfterBindSampledImages", c_uint32),
        ("maxDescriptorSetUpdateAfterBindStorageImages", c_uint32),
        ("maxDescriptorSetUpdateAfterBindInputAttachments", c_uint32),
        ("supportedDepthResolveModes", c_uint32),
        ("supportedStencilResolveModes", c_uint32),
        ("independentResolveNone", c_uint32),
        ("independentResolve", c_uint32),
        ("filterMinmaxSingleComponentFormats", c_uint32),
        ("filterMinmaxImageComponentMapping", c_uint32),
        ("maxTimelineSemaphoreValueDifference", c_uint64),
        ("framebufferIntegerColorSampleCounts", c_uint32),
    )


class VkPhysicalDeviceVulkan13Features(Typed):
    TYPE = 53
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("robustImageAccess", c_uint32),
        ("inlineUniformBlock", c_uint32),
        ("descriptorBindingInlineUniformBlockUpdateAfterBind", c_uint32),
        ("pipelineCreationCacheControl", c_uint32),
        ("privateData", c_uint32),
        ("shaderDemoteToHelperInvocation", c_uint32),
        ("shaderTerminateInvocation", c_uint32),
        ("subgroupSizeControl", c_uint32),
        ("computeFullSubgroups", c_uint32),
        ("synchronization2", c_uint32),
        ("textureCompressionASTC_HDR", c_uint32),
        ("shaderZeroInitializeWorkgroupMemory", c_uint32),
        ("dynamicRendering", c_uint32),
        ("shaderIntegerDotProduct", c_uint32),
        ("maintenance4", c_uint32),
    )


class VkPhysicalDeviceVulkan13Properties(Typed):
    TYPE = 54
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("minSubgroupSize", c_uint32),
        ("maxSubgroupSize", c_uint32),
        ("maxComputeWorkgroupSubgroups", c_uint32),
        ("requiredSubgroupSizeStages", c_uint32),
        ("maxInlineUniformBlockSize", c_uint32),
        ("maxPerStageDescriptorInlineUniformBlocks", c_uint32),
        ("maxPerStageDescriptorUpdateAfterBindInlineUniformBlocks", c_uint32),
        ("maxDescriptorSetInlineUniformBlocks", c_uint32),
        ("maxDescriptorSetUpdateAfterBindInlineUniformBlocks", c_uint32),
        ("maxInlineUniformTotalSize", c_uint32),
        ("integerDotProduct8BitUnsignedAccelerated", c_uint32),
        ("integerDotProduct8BitSignedAccelerated", c_uint32),
        ("integerDotProduct8BitMixedSignednessAccelerated", c_uint32),
        ("integerDotProduct4x8BitPackedUnsignedAccelerated", c_uint32),
        ("integerDotProduct4x8BitPackedSignedAccelerated", c_uint32),
        ("integerDotProduct4x8BitPackedMixedSignednessAccelerated", c_uint32),
        ("integerDotProduct16BitUnsignedAccelerated", c_uint32),
        ("integerDotProduct16BitSignedAccelerated", c_uint32),
        ("integerDotProduct16BitMixedSignednessAccelerated", c_uint32),
        ("integerDotProduct32BitUnsignedAccelerated", c_uint32),
        ("integerDotProduct32BitSignedAccelerated", c_uint32),
        ("integerDotProduct32BitMixedSignednessAccelerated", c_uint32),
        ("integerDotProduct64BitUnsignedAccelerated", c_uint32),
        ("integerDotProduct64BitSignedAccelerated", c_uint32),
        ("integerDotProduct64BitMixedSignednessAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating8BitUnsignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating8BitSignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating8BitMixedSignednessAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating4x8BitPackedUnsignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating4x8BitPackedSignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating4x8BitPackedMixedSignednessAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating16BitUnsignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating16BitSignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating16BitMixedSignednessAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating32BitUnsignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating32BitSignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating32BitMixedSignednessAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating64BitUnsignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating64BitSignedAccelerated", c_uint32),
        ("integerDotProductAccumulatingSaturating64BitMixedSignednessAccelerated", c_uint32),
        ("storageTexelBufferOffsetAlignmentBytes", c_uint64),
        ("storageTexelBufferOffsetSingleTexelAlignment", c_uint32),
        ("uniformTexelBufferOffsetAlignmentBytes", c_uint64),
        ("uniformTexelBufferOffsetSingleTexelAlignment", c_uint32),
        ("maxBufferSize", c_uint64),
    )


class VkSemaphoreTypeCreateInfo(Typed):
    TYPE = 1000207002
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("semaphoreType", c_int32),
        ("initialValue", c_uint64),
    )


class VkTimelineSemaphoreSubmitInfo(Typed):
    TYPE = 1000207003
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("waitSemaphoreValueCount", c_uint32),
        ("pWaitSemaphoreValues", POINTER(c_uint64)),
        ("signalSemaphoreValueCount", c_uint32),
        ("pSignalSemaphoreValues", POINTER(c_uint64)),
    )


VK_ACCESS_HOST_READ_BIT = 8192
VK_ACCESS_SHADER_READ_BIT = 32
VK_ACCESS_SHADER_WRITE_BIT = 64
VK_ACCESS_TRANSFER_READ_BIT = 2048
VK_ACCESS_TRANSFER_WRITE_BIT = 4096
VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT = 131072
VK_BUFFER_USAGE_STORAGE_BUFFER_BIT = 32
VK_BUFFER_USAGE_TRANSFER_DST_BIT = 2
VK_BUFFER_USAGE_TRANSFER_SRC_BIT = 1
VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT = 4
VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT = 2
VK_COMPONENT_TYPE_FLOAT16_KHR = 0
VK_COMPONENT_TYPE_FLOAT32_KHR = 1
VK_DRIVER_ID_NVIDIA_PROPRIETARY = 4
VK_ERROR_DEVICE_LOST = -4
VK_ERROR_OUT_OF_DEVICE_MEMORY = -2
VK_ERROR_OUT_OF_HOST_MEMORY = -1
VK_ERROR_TOO_MANY_OBJECTS = -10
VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT = 2
VK_MEMORY_HEAP_DEVICE_LOCAL_BIT = 1
VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT = 1
VK_MEMORY_PROPERTY_HOST_CACHED_BIT = 8
VK_MEMORY_PROPERTY_HOST_COHERENT_BIT = 4
VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT = 2
VK_PHYSICAL_DEVICE_TYPE_CPU = 4
VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU = 2
VK_PIPELINE_BIND_POINT_COMPUTE = 1
VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT = 256
VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT = 2
VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT = 8192
VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT = 2048
VK_PIPELINE_STAGE_HOST_BIT = 16384
VK_PIPELINE_STAGE_TRANSFER_BIT = 4096
VK_QUERY_RESULT_64_BIT = 1
VK_QUERY_RESULT_WAIT_BIT = 2
VK_QUERY_TYPE_TIMESTAMP = 2
VK_QUEUE_COMPUTE_BIT = 2
VK_SCOPE_SUBGROUP_KHR = 3
VK_SEMAPHORE_TYPE_TIMELINE = 1
VK_SHADER_STAGE_COMPUTE_BIT = 32
VK_TIMEOUT = 2


ERRORS = {
    -1: "VK_ERROR_OUT_OF_HOST_MEMORY",
    -2: "VK_ERROR_OUT_OF_DEVICE_MEMORY",
    -3: "VK_ERROR_INITIALIZATION_FAILED",
    -4: "VK_ERROR_DEVICE_LOST",
    -5: "VK_ERROR_MEMORY_MAP_FAILED",
    -6: "VK_ERROR_LAYER_NOT_PRESENT",
    -7: "VK_ERROR_EXTENSION_NOT_PRESENT",
    -8: "VK_ERROR_FEATURE_NOT_PRESENT",
    -9: "VK_ERROR_INCOMPATIBLE_DRIVER",
    -10: "VK_ERROR_TOO_MANY_OBJECTS",
    -11: "VK_ERROR_FORMAT_NOT_SUPPORTED",
    -12: "VK_ERROR_FRAGMENTED_POOL",
    -13: "VK_ERROR_UNKNOWN",
    -1000011001: "VK_ERROR_VALIDATION_FAILED",
    -1000069000: "VK_ERROR_OUT_OF_POOL_MEMORY",
    -1000072003: "VK_ERROR_INVALID_EXTERNAL_HANDLE",
    -1000257000: "VK_ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS",
    -1000161000: "VK_ERROR_FRAGMENTATION",
    -1000174001: "VK_ERROR_NOT_PERMITTED",
    -1000000000: "VK_ERROR_SURFACE_LOST_KHR",
    -1000000001: "VK_ERROR_NATIVE_WINDOW_IN_USE_KHR",
    -1000001004: "VK_ERROR_OUT_OF_DATE_KHR",
    -1000003001: "VK_ERROR_INCOMPATIBLE_DISPLAY_KHR",
    -1000012000: "VK_ERROR_INVALID_SHADER_NV",
    -1000023000: "VK_ERROR_IMAGE_USAGE_NOT_SUPPORTED_KHR",
    -1000023001: "VK_ERROR_VIDEO_PICTURE_LAYOUT_NOT_SUPPORTED_KHR",
    -1000023002: "VK_ERROR_VIDEO_PROFILE_OPERATION_NOT_SUPPORTED_KHR",
    -1000023003: "VK_ERROR_VIDEO_PROFILE_FORMAT_NOT_SUPPORTED_KHR",
    -1000023004: "VK_ERROR_VIDEO_PROFILE_CODEC_NOT_SUPPORTED_KHR",
    -1000023005: "VK_ERROR_VIDEO_STD_VERSION_NOT_SUPPORTED_KHR",
    -1000158000: "VK_ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT",
    -1000208000: "VK_ERROR_PRESENT_TIMING_QUEUE_FULL_EXT",
    -1000255000: "VK_ERROR_FULL_SCREEN_EXCLUSIVE_MODE_LOST_EXT",
    -1000299000: "VK_ERROR_INVALID_VIDEO_STD_PARAMETERS_KHR",
    -1000338000: "VK_ERROR_COMPRESSION_EXHAUSTED_EXT",
    -1000483000: "VK_ERROR_NOT_ENOUGH_SPACE_KHR",
}


FUNCTIONS: dict = {
    "vkAllocateCommandBuffers": (c_int32, c_void_p, POINTER(VkCommandBufferAllocateInfo), POINTER(c_void_p)),
    "vkAllocateMemory": (c_int32, c_void_p, POINTER(VkMemoryAllocateInfo), c_void_p, POINTER(c_uint64)),
    "vkBeginCommandBuffer": (c_int32, c_void_p, POINTER(VkCommandBufferBeginInfo)),
    "vkBindBufferMemory": (c_int32, c_void_p, c_uint64, c_uint64, c_uint64),
    "vkCmdBindPipeline": (None, c_void_p, c_int32, c_uint64),
    "vkCmdCopyBuffer": (None, c_void_p, c_uint64, c_uint64, c_uint32, POINTER(VkBufferCopy)),
    "vkCmdDispatch": (None, c_void_p, c_uint32, c_uint32, c_uint32),
    "vkCmdFillBuffer": (None, c_void_p, c_uint64, c_uint64, c_uint64, c_uint32),
    "vkCmdPipelineBarrier": (None, c_void_p, c_uint32, c_uint32, c_uint32, c_uint32, POINTER(VkMemoryBarrier), c_uint32, c_void_p, c_uint32, c_void_p),
    "vkCmdPushConstants": (None, c_void_p, c_uint64, c_uint32, c_uint32, c_uint32, c_void_p),
    "vkCmdResetQueryPool": (None, c_void_p, c_uint64, c_uint32, c_uint32),
    "vkCmdWriteTimestamp": (None, c_void_p, c_uint32, c_uint64, c_uint32),
    "vkCreateBuffer": (c_int32, c_void_p, POINTER(VkBufferCreateInfo), c_void_p, POINTER(c_uint64)),
    "vkCreateCommandPool": (c_int32, c_void_p, POINTER(VkCommandPoolCreateInfo), c_void_p, POINTER(c_uint64)),
    "vkCreateComputePipelines": (c_int32, c_void_p, c_uint64, c_uint32, POINTER(VkComputePipelineCreateInfo), c_void_p, POINTER(c_uint64)),
    "vkCreateDevice": (c_int32, c_void_p, POINTER(VkDeviceCreateInfo), c_void_p, POINTER(c_void_p)),
    "vkCreateInstance": (c_int32, POINTER(VkInstanceCreateInfo), c_void_p, POINTER(c_void_p)),
    "vkCreatePipelineCache": (c_int32, c_void_p, POINTER(VkPipelineCacheCreateInfo), c_void_p, POINTER(c_uint64)),
    "vkCreatePipelineLayout": (c_int32, c_void_p, POINTER(VkPipelineLayoutCreateInfo), c_void_p, POINTER(c_uint64)),
    "vkCreateQueryPool": (c_int32, c_void_p, POINTER(VkQueryPoolCreateInfo), c_void_p, POINTER(c_uint64)),
    "vkCreateSemaphore": (c_int32, c_void_p, POINTER(VkSemaphoreCreateInfo), c_void_p, POINTER(c_uint64)),
    "vkCreateShaderModule": (c_int32, c_void_p, POINTER(VkShaderModuleCreateInfo), c_void_p, POINTER(c_uint64)),
    "vkDestroyBuffer": (None, c_void_p, c_uint64, c_void_p),
    "vkDestroyPipeline": (None, c_void_p, c_uint64, c_void_p),
    "vkDestroyPipelineCache": (None, c_void_p, c_uint64, c_void_p),
    "vkDestroyQueryPool": (None, c_void_p, c_uint64, c_void_p),
    "vkDestroyShaderModule": (None, c_void_p, c_uint64, c_void_p),
    "vkEndCommandBuffer": (c_int32, c_void_p),
    "vkEnumerateDeviceExtensionProperties": (c_int32, c_void_p, c_char_p, POINTER(c_uint32), POINTER(VkExtensionProperties)),
    "vkEnumeratePhysicalDevices": (c_int32, c_void_p, POINTER(c_uint32), POINTER(c_void_p)),
    "vkFreeMemory": (None, c_void_p, c_uint64, c_void_p),
    "vkGetBufferDeviceAddress": (c_uint64, c_void_p, POINTER(VkBufferDeviceAddressInfo)),
    "vkGetBufferMemoryRequirements": (None, c_void_p, c_uint64, POINTER(VkMemoryRequirements)),
    "vkGetDeviceProcAddr": (c_void_p, c_void_p, c_char_p),
    "vkGetDeviceQueue": (None, c_void_p, c_uint32, c_uint32, POINTER(c_void_p)),
    "vkGetInstanceProcAddr": (c_void_p, c_void_p, c_char_p),
    "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR": (c_int32, c_void_p, POINTER(c_uint32), POINTER(VkCooperativeMatrixPropertiesKHR)),
    "vkGetPhysicalDeviceFeatures2": (None, c_void_p, POINTER(VkPhysicalDeviceFeatures2)),
    "vkGetPhysicalDeviceMemoryProperties": (None, c_void_p, POINTER(VkPhysicalDeviceMemoryProperties)),
    "vkGetPhysicalDeviceProperties": (None, c_void_p, POINTER(VkPhysicalDeviceProperties)),
    "vkGetPhysicalDeviceProperties2": (None, c_void_p, POINTER(VkPhysicalDeviceProperties2)),
    "vkGetPhysicalDeviceQueueFamilyProperties": (None, c_void_p, POINTER(c_uint32), POINTER(VkQueueFamilyProperties)),
    "vkGetPipelineCacheData": (c_int32, c_void_p, c_uint64, POINTER(c_size_t), c_void_p),
    "vkGetQueryPoolResults": (c_int32, c_void_p, c_uint64, c_uint32, c_uint32, c_size_t, c_void_p, c_uint64, c_uint32),
    "vkGetSemaphoreCounterValue": (c_int32, c_void_p, c_uint64, POINTER(c_uint64)),
    "vkMapMemory": (c_int32, c_void_p, c_uint64, c_uint64, c_uint64, c_uint32, c_void_p),
    "vkQueueSubmit": (c_int32, c_void_p, c_uint32, POINTER(VkSubmitInfo), c_uint64),
    "vkWaitSemaphores": (c_int32, c_void_p, POINTER(VkSemaphoreWaitInfo), c_uint64),
}
