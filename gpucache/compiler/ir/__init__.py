"""The graph of primitives that lies between a model's ops and the kernels."""
