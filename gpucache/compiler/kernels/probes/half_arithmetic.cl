#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__kernel void probe(__global float4* data) {
  const half4 value = convert_half4(data[0]);
  data[0] = convert_float4(value * value + (half)data[1].x * value);
}
