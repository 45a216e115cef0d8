// The kernels' dialect in Slang. Vectors have at most four lanes, as in SPIR-V.
#include "common.h"

#define INLINE [ForceInline]
#define UNROLL [unroll]
#define UNROLL_BY(n) [unroll(n)]
#define INFINITY asfloat(0x7f800000)
#define NAN asfloat(0x7fc00000)

// Work items. Both ids are parameters of the kernel.

#define group_id() ((int)group_index.x)
#define local_id() ((int)local_index.x)
#define WAIT_FOR_INPUTS()

// Types

#define DEFINE_TYPE(name, type) typedef type name; typedef vector<type, 2> name##2; typedef vector<type, 4> name##4;
DEFINE_TYPE(char, int8_t) DEFINE_TYPE(short, int16_t) DEFINE_TYPE(long, int64_t)
DEFINE_TYPE(uchar, uint8_t) DEFINE_TYPE(ushort, uint16_t) DEFINE_TYPE(ulong, uint64_t)

#define BITS_AS(type, x) bit_cast<type>(x)
#define CONVERT_TO(type, x) ((type)(x))
#define LANE_OF(n, vector, i) JOIN_TOKENS(LANE_OF_, n)(vector, i)
#define LANE_OF_1(v, i) (v)
#define LANE_OF_2(v, i) (v)[i]
#define LANE_OF_4(v, i) (v)[i]

// C's functions, where Slang has none or means something else

#define DEFINE_C_FUNCTIONS(n) \
  INLINE int##n dialect_clz(int##n x) { return 31 - (int##n)firstbithigh((uint##n)x); } \
  INLINE float##n dialect_round(float##n x) { return trunc(x) + select(abs(x - trunc(x)) >= 0.5f, (float##n)sign(x), 0.0f); } \
  INLINE float##n dialect_hypot(float##n x, float##n y) { return sqrt(x * x + y * y); } \
  INLINE float##n dialect_expm1(float##n x) { return select(abs(x) < 0.01f, x + x * x * (0.5f + x / 6), exp(x) - 1); } \
  INLINE float##n dialect_pow(float##n x, float##n y) { \
    const float##n factor = select(y != trunc(y), NAN, select(y / 2 != trunc(y / 2), -1.0f, 1.0f)); \
    return select(y == 0, 1.0f, pow(abs(x), y) * select(x < 0, factor, 1.0f)); \
  }
DEFINE_C_FUNCTIONS() DEFINE_C_FUNCTIONS(2) DEFINE_C_FUNCTIONS(4)

// Memory. A buffer is an array of scalars, so vectors are put together from lanes everywhere.

#define LOCAL_MEMORY static groupshared
#define LOCAL_BARRIER() GroupMemoryBarrierWithGroupSync()
#define ALIGNED_TO(bytes)

#define LOAD(type, n, array, at) VECTOR_OF(type, n)(JOIN_TOKENS(ELEMENTS_, n)(array, at))
#define ELEMENTS_1(array, at) array[at]
#define ELEMENTS_2(array, at) array[at], array[(at) + 1]
#define ELEMENTS_4(array, at) ELEMENTS_2(array, at), ELEMENTS_2(array, (at) + 2)
#define STORE(type, n, array, at, x) do { \
    const VECTOR_OF(type, n) stored = x; \
    UNROLL for (int element = 0; element < n; element++) array[(at) + element] = LANE_OF(n, stored, element); \
  } while (false)
#define LOAD_LOCAL LOAD
#define STORE_LOCAL STORE
#define LOAD_PRIVATE LOAD
#define STORE_PRIVATE STORE

// Halves in memory

#include "native_halves.h"
#define STORE_HALVES(n, buffer, at, x) STORE(half, n, buffer, at, (half##n)(x))
