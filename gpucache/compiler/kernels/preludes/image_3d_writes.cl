// For kernels that write 3-D images.
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
