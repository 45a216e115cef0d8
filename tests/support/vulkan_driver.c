// A Vulkan driver that passes another one off as a different device. That one, at the path REAL, does the work.
//
// The words in VULKAN_POSES_AS say how, and are read at each call:
//   minimum     Vulkan's least limits, and none of the optional features
//   card        a discrete GPU, whose own memory the host cannot map
//   integrated  a GPU that shares the host's memory
//   caching     one whose pipeline cache holds something, and spares it compiling
//   forgetful   as that, but it never finds a pipeline there
//   updated     the next version of the driver
//   old         Vulkan 1.1
//   lost, full  every submission, or every allocation, fails
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define COOPERATIVE_MATRIX_FEATURES 1000506000
#define CACHE_SIZE 100

static PFN_vkGetInstanceProcAddr find_in_instance;
static PFN_vkGetDeviceProcAddr find_in_device;
static int cache_was_filled;

static int poses_as(const char* word) { return getenv("VULKAN_POSES_AS") && strstr(getenv("VULKAN_POSES_AS"), word); }

#define WRAP(result, name, ...) static PFN_vk##name real##name; static result name(__VA_ARGS__)
#define FOR_CHAIN(link, first) for (VkBaseOutStructure* link = (first)->pNext; link; link = link->pNext)
#define IS(link, type) ((link)->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type)

static void change_properties(VkPhysicalDeviceProperties* properties) {
  VkPhysicalDeviceLimits* limits = &properties->limits;
  if (poses_as("card")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (poses_as("integrated")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (poses_as("card") || poses_as("integrated")) strcpy(properties->deviceName, "Stand-in");
  if (poses_as("updated")) properties->driverVersion++, properties->pipelineCacheUUID[0]++;
  if (poses_as("old")) properties->apiVersion = VK_API_VERSION_1_1;
  if (!poses_as("minimum")) return;
  limits->maxComputeWorkGroupInvocations = 128;
  limits->maxComputeWorkGroupSize[0] = limits->maxComputeWorkGroupSize[1] = 128;
  for (int axis = 0; axis < 3; axis++) limits->maxComputeWorkGroupCount[axis] = 65535;
  limits->maxComputeSharedMemorySize = 16384;
  limits->maxPerStageDescriptorStorageBuffers = 4;
  limits->maxStorageBufferRange = 1 << 27;
  limits->maxPushConstantsSize = 128;
  limits->maxMemoryAllocationCount = 4096;
  limits->minStorageBufferOffsetAlignment = 256;
}

WRAP(void, GetPhysicalDeviceProperties, VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  realGetPhysicalDeviceProperties(device, properties);
  change_properties(properties);
}

WRAP(void, GetPhysicalDeviceProperties2, VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
  realGetPhysicalDeviceProperties2(device, all);
  change_properties(&all->properties);
  if (poses_as("minimum")) FOR_CHAIN(link, all) {
    if (IS(link, VULKAN_1_1_PROPERTIES)) ((VkPhysicalDeviceVulkan11Properties*)link)->maxMemoryAllocationSize = 1 << 30;
    if (IS(link, VULKAN_1_2_PROPERTIES)) {
      VkPhysicalDeviceVulkan12Properties* floats = (void*)link;
      floats->shaderSignedZeroInfNanPreserveFloat32 = floats->shaderRoundingModeRTEFloat16 = 0;
    }
  }
}

WRAP(void, GetPhysicalDeviceFeatures2, VkPhysicalDevice device, VkPhysicalDeviceFeatures2* all) {
  realGetPhysicalDeviceFeatures2(device, all);
  if (!poses_as("minimum")) return;
  all->features = (VkPhysicalDeviceFeatures){.robustBufferAccess = 1};
  FOR_CHAIN(link, all) {
    if (IS(link, VULKAN_1_1_FEATURES)) ((VkPhysicalDeviceVulkan11Features*)link)->storageBuffer16BitAccess = 0;
    if (IS(link, VULKAN_1_2_FEATURES)) {
      VkPhysicalDeviceVulkan12Features* narrow = (void*)link;
      narrow->shaderInt8 = narrow->storageBuffer8BitAccess = narrow->shaderFloat16 = 0;
    }
    if (link->sType == COOPERATIVE_MATRIX_FEATURES) *(VkBool32*)(link + 1) = 0;
  }
}

// A card has two types of memory, which are both the real driver's one.

static void change_memory(VkPhysicalDeviceMemoryProperties* memory) {
  if (!poses_as("card")) return;
  memory->memoryTypeCount = 2;
  memory->memoryTypes[1] = memory->memoryTypes[0];
  memory->memoryTypes[0].propertyFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  memory->memoryTypes[1].propertyFlags &= ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
}

WRAP(void, GetPhysicalDeviceMemoryProperties, VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
  realGetPhysicalDeviceMemoryProperties(device, memory);
  change_memory(memory);
}

WRAP(void, GetPhysicalDeviceMemoryProperties2, VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties2* memory) {
  realGetPhysicalDeviceMemoryProperties2(device, memory);
  change_memory(&memory->memoryProperties);
}

WRAP(void, GetBufferMemoryRequirements, VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  realGetBufferMemoryRequirements(device, buffer, needs);
  if (poses_as("card")) needs->memoryTypeBits = 3;
}

WRAP(VkResult, AllocateMemory, VkDevice device, const VkMemoryAllocateInfo* request, const VkAllocationCallbacks* host,
     VkDeviceMemory* memory) {
  VkMemoryAllocateInfo real = *request;
  real.memoryTypeIndex = 0;
  return poses_as("full") ? VK_ERROR_OUT_OF_DEVICE_MEMORY : realAllocateMemory(device, &real, host, memory);
}

WRAP(VkResult, QueueSubmit, VkQueue queue, uint32_t count, const VkSubmitInfo* submissions, VkFence fence) {
  return poses_as("lost") ? VK_ERROR_DEVICE_LOST : realQueueSubmit(queue, count, submissions, fence);
}

// Pipeline caches

WRAP(VkResult, CreatePipelineCache, VkDevice device, const VkPipelineCacheCreateInfo* request,
     const VkAllocationCallbacks* host, VkPipelineCache* cache) {
  cache_was_filled = request->initialDataSize == CACHE_SIZE;
  return realCreatePipelineCache(device, request, host, cache);
}

WRAP(VkResult, GetPipelineCacheData, VkDevice device, VkPipelineCache cache, size_t* size, void* data) {
  const VkResult result = realGetPipelineCacheData(device, cache, size, data);
  if (poses_as("caching") || poses_as("forgetful")) *size = CACHE_SIZE;
  return result;
}

WRAP(VkResult, CreateComputePipelines, VkDevice device, VkPipelineCache cache, uint32_t count,
     const VkComputePipelineCreateInfo* request, const VkAllocationCallbacks* host, VkPipeline* pipeline) {
  VkComputePipelineCreateInfo real = *request;
  if (poses_as("caching") && cache_was_filled) real.flags &= ~VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT;
  return realCreateComputePipelines(device, cache, count, &real, host, pipeline);
}

// What the loader calls

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* name);

static PFN_vkVoidFunction wrapped(const char* name, PFN_vkVoidFunction real) {
#define OFFER(function) \
  if (real && (!strcmp(name, "vk" #function) || !strcmp(name, "vk" #function "KHR"))) \
    return real##function = (PFN_vk##function)real, (PFN_vkVoidFunction)function;
  OFFER(GetPhysicalDeviceProperties) OFFER(GetPhysicalDeviceProperties2) OFFER(GetPhysicalDeviceFeatures2)
  OFFER(GetPhysicalDeviceMemoryProperties) OFFER(GetPhysicalDeviceMemoryProperties2) OFFER(GetBufferMemoryRequirements)
  OFFER(AllocateMemory) OFFER(QueueSubmit) OFFER(CreatePipelineCache) OFFER(GetPipelineCacheData)
  OFFER(CreateComputePipelines)
  if (strcmp(name, "vkGetDeviceProcAddr")) return real;
  find_in_device = (PFN_vkGetDeviceProcAddr)real;
  return (PFN_vkVoidFunction)GetDeviceProcAddr;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* name) {
  return wrapped(name, find_in_device(device, name));
}

static void* from_real_driver(const char* name) { return dlsym(dlopen(REAL, RTLD_NOW), name); }

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  find_in_instance = from_real_driver("vk_icdGetInstanceProcAddr");
  if (*version > 5) *version = 5;
  return ((VkResult (*)(uint32_t*))from_real_driver("vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
  return wrapped(name, find_in_instance(instance, name));
}

PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char* name) {
  return ((PFN_vkGetInstanceProcAddr)from_real_driver("vk_icdGetPhysicalDeviceProcAddr"))(instance, name);
}
