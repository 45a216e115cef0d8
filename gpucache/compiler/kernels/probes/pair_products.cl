#ifndef __AVX2__
#error
#endif
__kernel void probe(__global short* data) {
  vstore16(as_short16(__builtin_ia32_pmaddwd256(vload16(0, data), vload16(1, data))), 0, data);
}
