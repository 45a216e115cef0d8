"""Vulkan, through the system's loader alone. Kernels reach memory by its address, so no descriptor's limit applies."""
