"""The second executor: the same cubins, replayed as CUDA graphs. It needs NVIDIA's driver and no toolkit."""
