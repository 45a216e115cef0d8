"""NVIDIA's own driver, which replays cubins as CUDA graphs. It needs libcuda, NVRTC to compile, and no toolkit."""
