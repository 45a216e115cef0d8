"""For each driver that is slow to start outside Python, a function that does it and never fails. The fastest is first.

Its argument says whether the load is to run on that driver. If not, starting it may still help another, or the choice
among them. It returns whether it found a GPU.
"""

from gpucache_runtime.drivers.cuda import starting as cuda
from gpucache_runtime.drivers.vulkan import starting as vulkan

STARTERS = {"cuda": cuda.start, "vulkan": vulkan.start}
