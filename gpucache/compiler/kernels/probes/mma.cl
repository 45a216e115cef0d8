#define INLINE static inline
{% include "mma.cl" %}

__kernel void probe(__global uint4* data) {
  __local uint4 tile[32];
  copy_async(&tile[get_local_id(0)], data, true);
  COMMIT_COPIES();
  AWAIT_COPIES(0);
  const uint4 a = load_fragments(&tile[get_local_id(0)]);
  *data = as_uint4(multiply_int(as_int4(multiply_float(0, a, a.lo)), a, a.hi));
}
