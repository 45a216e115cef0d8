"""NVIDIA's own driver, which replays cubins as CUDA graphs. It needs libcuda and no toolkit."""
