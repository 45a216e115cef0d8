#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
__kernel void image_3d_writes(__write_only image3d_t image) { write_imagef(image, (int4)(0), (float4)(0)); }
