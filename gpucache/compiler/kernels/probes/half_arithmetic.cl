#define INLINE static inline
{% include "half.cl" %}

__kernel void probe(__global float8* data) {
  __local half8 shared[2];
  shared[get_local_id(0)] = to_half8(data[0]);
  barrier(CLK_LOCAL_MEM_FENCE);
  data[0] = from_half8(shared[0] * shared[1] + (half)data[1].s0 * shared[0]);
}
