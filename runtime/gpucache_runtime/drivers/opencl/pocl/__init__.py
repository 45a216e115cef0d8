"""What PoCL, the OpenCL driver for CPUs, needs beyond the standard."""
