// The kernels' dialect in Slang, for Vulkan. Vectors have at most four lanes, as in SPIR-V.
//
// It is given the device's features: BYTE_STORES, SHORT_STORES, HALF_ARITHMETIC and SPECIAL_VALUES.
#include "common.h"

#define INLINE [ForceInline]
#define UNROLL [unroll]
#define UNROLL_BY(n) [loop]  // A mark, which becomes SPIR-V's PartialCount once Slang is done.
#define INFINITY asfloat(0x7f800000)
#define NAN asfloat(0x7fc00000)

// Work items. A large grid takes several dispatches.

#define ENTRY_POINT(size) [shader("compute")] [numthreads(size, 1, 1)]
#define LAUNCH uint3 group : SV_GroupID, uint3 item : SV_GroupThreadID, uniform int first_group
#define IDS first_group + (int)group.x, (int)item.x
#define group_id() group_number
#define local_id() local_number
#define WAIT_FOR_INPUTS()

// Without these, a driver may take it that there is no infinity and no NaN, and round halves toward zero.
INLINE void set_float_modes() {
#if SPECIAL_VALUES
  spirv_asm { OpCapability SignedZeroInfNanPreserve; OpExecutionMode __entryPoint SignedZeroInfNanPreserve 32 };
#endif
#if HALF_ARITHMETIC
  spirv_asm { OpCapability RoundingModeRTE; OpExecutionMode __entryPoint RoundingModeRTE 16 };
#endif
}

// Types. Narrow integers exist only in memory.

#define DEFINE_TYPE(name, type) typedef type name; typedef vector<type, 2> name##2; typedef vector<type, 4> name##4;
DEFINE_TYPE(char, int) DEFINE_TYPE(uchar, int) DEFINE_TYPE(short, int) DEFINE_TYPE(ushort, int)

// 64 bits that need no feature and no alignment. A kernel that has longs also has a prelude with FROM_WORDS.
struct Words { uint low, high; }
#define FROM_PAIR(pair) FROM_WORDS(long, pair.low, pair.high)
INLINE Words whole_product(uint x, uint y) { return spirv_asm { result:$$Words = OpUMulExtended $x $y }; }

#define BITS_AS(type, x) bit_cast<type>(x)
#define CONVERT_TO(type, x) ((type)(x))
#define LANE_OF(n, vector, i) JOIN_TOKENS(LANE_OF_, n)(vector, i)
#define LANE_OF_1(v, i) (v)
#define LANE_OF_2(v, i) (v)[i]
#define LANE_OF_4(v, i) (v)[i]

// Slang's own leave open what they give beside a NaN.
#define DEFINE_EXTREMES(type) \
  INLINE type lesser(type x, type y) { return spirv_asm { result:$$type = OpExtInst glsl450 NMin $x $y }; } \
  INLINE type greater(type x, type y) { return spirv_asm { result:$$type = OpExtInst glsl450 NMax $x $y }; }
DEFINE_EXTREMES(float) DEFINE_EXTREMES(float2) DEFINE_EXTREMES(float4)
DEFINE_EXTREMES(double) DEFINE_EXTREMES(double2) DEFINE_EXTREMES(double4)
#define fmin lesser
#define fmax greater

// Vulkan may give 0 for any quotient whose divisor is above 2^126.
#define DEFINE_DIVISION(type) \
  INLINE type divided(type x, type y) { \
    const type scale = select(abs(y) > 0x1p126f, type(0.25f), type(1)); \
    return (x * scale) / (y * scale); \
  }
DEFINE_DIVISION(float) DEFINE_DIVISION(float2) DEFINE_DIVISION(float4)

// Local and private arrays hold scalars, so vectors are put together from lanes.

#define LOCAL_MEMORY static groupshared
#define LOCAL_BARRIER() GroupMemoryBarrierWithGroupSync()
#define ALIGNED_TO(bytes)

#define LOAD_PRIVATE(type, n, array, at) VECTOR_OF(type, n)(JOIN_TOKENS(ELEMENTS_, n)(array, at))
#define ELEMENTS_1(array, at) array[at]
#define ELEMENTS_2(array, at) array[at], array[(at) + 1]
#define ELEMENTS_4(array, at) ELEMENTS_2(array, at), array[(at) + 2], array[(at) + 3]
#define STORE_PRIVATE(type, n, array, at, x) do { \
    const VECTOR_OF(type, n) stored = x; \
    JOIN_TOKENS(SET_ELEMENTS_, n)(array, at, stored); \
  } while (false)
#define SET_ELEMENTS_1(array, at, v) array[at] = v
#define SET_ELEMENTS_2(array, at, v) array[at] = v[0]; array[(at) + 1] = v[1]
#define SET_ELEMENTS_4(array, at, v) SET_ELEMENTS_2(array, at, v); array[(at) + 2] = v[2]; array[(at) + 3] = v[3]
#define LOAD_LOCAL LOAD_PRIVATE
#define STORE_LOCAL STORE_PRIVATE

#include "buffers.slang"
