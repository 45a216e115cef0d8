"""A device's one queue. Each submission gets the next number on a timeline, which the host can wait for."""

import atexit
import threading
import time
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from ctypes import byref, c_uint64, c_void_p, pointer

from gpucache_runtime.drivers.vulkan import declarations as vk
from gpucache_runtime.drivers.vulkan.commands import Command, record_all
from gpucache_runtime.drivers.vulkan.library import array_of, chained
from gpucache_runtime.drivers.vulkan.logical import LogicalDevice
from gpucache_runtime.errors import DeviceError
from gpucache_runtime.forks import inherited

_SLICE = 200_000_000
"""Nanoseconds of one wait. Between two, Python sees signals."""
_POLLING = 0.002
"""Seconds for which the host polls a card before it sleeps. Waking takes 0.15 ms, as long as a small model's kernels.

Another kind of device shares its cores or its power with the host, which would only slow it.
"""


class Recording:
    """A command buffer, which may be submitted any number of times."""

    def __init__(self, handle: int, commands: Sequence[Command]) -> None:
        self.handle, self.commands = handle, commands


class Timeline:
    def __init__(self, device: LogicalDevice) -> None:
        self._device, self._api, api, family = device, device.api, device.api, device.hardware.queue_family
        self._queue = c_void_p()
        api.vkGetDeviceQueue(device.handle, family, 0, byref(self._queue))
        resettable = vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        pool = vk.VkCommandPoolCreateInfo(flags=resettable, queueFamilyIndex=family)
        self._pool = device.create(api.vkCreateCommandPool, pool)
        kind = vk.VkSemaphoreTypeCreateInfo(semaphoreType=vk.VK_SEMAPHORE_TYPE_TIMELINE)
        self._semaphore = c_uint64(device.create(api.vkCreateSemaphore, chained(vk.VkSemaphoreCreateInfo(), kind)))
        self._signalled = c_uint64()
        self._submission = chained(
            vk.VkSubmitInfo(signalSemaphoreCount=1, pSignalSemaphores=pointer(self._semaphore)),
            vk.VkTimelineSemaphoreSubmitInfo(
                signalSemaphoreValueCount=1, pSignalSemaphoreValues=pointer(self._signalled)
            ),
        )
        self.lock = threading.RLock()
        self.submitted = 0
        self._running: deque[tuple[int, Sequence[Recording]]] = deque()
        self._spare: deque[int] = deque()
        """The command buffers of recordings that have gone."""
        atexit.register(self._drain)

    def record(self, commands: Sequence[Command]) -> Recording:
        reusable = vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
        with self.lock:
            recording = Recording(self._spare.pop() if self._spare else self._new_buffer(), commands)
            self._api.vkBeginCommandBuffer(recording.handle, vk.VkCommandBufferBeginInfo(flags=reusable))
            record_all(self._api, recording.handle, commands)
            self._api.vkEndCommandBuffer(recording.handle)
        weakref.finalize(recording, self._spare.append, recording.handle).atexit = False
        return recording

    def submit(self, recordings: Sequence[Recording]) -> None:
        with self.lock:
            if self._running:
                self.reached()
            self._submission.commandBufferCount = len(recordings)
            self._submission.pCommandBuffers = array_of(c_void_p, *(recording.handle for recording in recordings))
            self._signalled.value = self.submitted + 1
            self._api.vkQueueSubmit(self._queue, 1, self._submission, 0)
            self.submitted += 1
            self._running.append((self.submitted, recordings))

    def reached(self) -> int:
        """The number of the last submission that has finished."""
        self._api.vkGetSemaphoreCounterValue(self._device.handle, self._semaphore, byref(number := c_uint64()))
        self._release(number.value)
        return number.value

    def wait(self, number: int) -> None:
        polling_ends = time.perf_counter() + _POLLING
        while self._device.hardware.discrete and time.perf_counter() < polling_ends:
            if self.reached() >= number:
                return
        request = vk.VkSemaphoreWaitInfo(
            semaphoreCount=1, pSemaphores=pointer(self._semaphore), pValues=array_of(c_uint64, number)
        )
        while self._api.vkWaitSemaphores(self._device.handle, request, _SLICE) == vk.VK_TIMEOUT:
            pass
        self._release(number)

    def _release(self, finished: int) -> None:
        with self.lock:
            while self._running and self._running[0][0] <= finished:
                self._running.popleft()

    def _new_buffer(self) -> int:
        request, handle = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1), c_void_p()
        self._api.vkAllocateCommandBuffers(self._device.handle, request, byref(handle))
        return handle.value or 0

    def _drain(self) -> None:
        """A driver's threads may crash if its library is unloaded under them."""
        if not inherited():
            with suppress(DeviceError):
                self.wait(self.submitted)
