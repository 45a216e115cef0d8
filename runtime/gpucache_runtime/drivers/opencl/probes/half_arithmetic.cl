#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__kernel void half_arithmetic(__global float* data) {
  __local half8 shared[2];
  shared[get_local_id(0)] = (half8)((half)data[0]);
  barrier(CLK_LOCAL_MEM_FENCE);
  data[0] = (float)(shared[0] * shared[1] + (half)data[1] * shared[0]).s1;
}
