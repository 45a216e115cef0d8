// What mma.h and gemm_mma.c need beyond the dialect, in CUDA C.
#define IN_LOCAL
#define IN_GLOBAL
#define LOCAL_ADDRESS(pointer) ((uint)__cvta_generic_to_shared(pointer))
#define pack_half4 pack_halves
#define pack_half8 pack_halves
#define unpack_half4(bits) ((float4)BITS_AS(half4, bits))
#define VECTOR_FROM(type, x, y, z, w) vector_from<type>(x, y, z, w)

template <typename T> INLINE Vector<T, 4> vector_from(T x, T y, T z, T w) {
  Vector<T, 4> vector;
  vector[0] = x, vector[1] = y, vector[2] = z, vector[3] = w;
  return vector;
}

#include "mma.h"
