// The kernels' dialect in OpenCL C 1.2.
//
// GPU      whether the device is one
// PTX      whether it takes inline PTX
// OVERLAP  whether a kernel may start before the one before it has ended
#include "common.h"

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#if GPU
#define FLAT
#define UNROLL _Pragma("unroll")
#else
// PoCL leaves even vloadn and min as calls where its library was built for another processor, unless told otherwise.
#define FLAT __attribute__((flatten))
#define UNROLL
#endif
#define INLINE static inline __attribute__((always_inline)) FLAT
#define UNROLL_BY(n) PRAGMA_OF(unroll n)

// Work items

#if PTX
// CUDA does not set the registers from which get_group_id reads.
INLINE int group_id(void) { int id; __asm__("mov.u32 %0, %%ctaid.x;" : "=r"(id)); return id; }
INLINE int local_id(void) { int id; __asm__("mov.u32 %0, %%tid.x;" : "=r"(id)); return id; }
#else
// A routine is given IS_ROUTINE as 1, and takes its group as a parameter.
#define group_id() JOIN_TOKENS(GROUP_ID_, IS_ROUTINE)
#define GROUP_ID_1 routine_group
#define GROUP_ID_IS_ROUTINE ((int)get_group_id(0))
#define local_id() ((int)get_local_id(0))
#endif

#define UNSHARED restrict
#if OVERLAP
// Inputs are not restrict, as loads from those may be moved above the wait.
#define WAIT_FOR_INPUTS() __asm__ volatile("griddepcontrol.wait;" ::: "memory")
#define INPUT
#else
#define WAIT_FOR_INPUTS()
#define INPUT restrict
#endif

// Memory

#define LOCAL_MEMORY __local
#define LOCAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ALIGNED_TO(bytes) __attribute__((aligned(bytes)))

#if GPU
// One instruction, where vloadn would make no use of the alignment.
#define VECTOR_AT(space, type, pointer) (*(space type*)(pointer))
#else
// Vectors start anywhere. PoCL's vloadn would do, but moves narrow integers one by one.
#define VECTOR_AT(space, type, pointer) \
  (((space struct __attribute__((packed, may_alias)) { type value; }*)(pointer))->value)
#endif
#define LOAD(type, n, buffer, at) VECTOR_AT(__global const, VECTOR_OF(type, n), (buffer) + (at))
#define STORE(type, n, buffer, at, x) (VECTOR_AT(__global, VECTOR_OF(type, n), (buffer) + (at)) = (x))
#define LOAD_LOCAL(type, n, array, at) VECTOR_AT(__local, VECTOR_OF(type, n), (array) + (at))
#define STORE_LOCAL(type, n, array, at, x) (VECTOR_AT(__local, VECTOR_OF(type, n), (array) + (at)) = (x))
#define LOAD_PRIVATE(type, n, array, at) VLOAD_OF_WIDTH(n)(0, (array) + (at))
#define STORE_PRIVATE(type, n, array, at, x) VSTORE_OF_WIDTH(n)(x, 0, (array) + (at))
#define VLOAD_OF_WIDTH(n) vload##n
#define VSTORE_OF_WIDTH(n) vstore##n
#define vload1(offset, pointer) (*(pointer))
#define vstore1(x, offset, pointer) (*(pointer) = (x))

// Vectors

#define BITS_AS(type, x) JOIN_TOKENS(as_, type)(x)
#define LANE_OF(n, vector, i) JOIN_TOKENS(LANE_OF_, n)(vector, i)
#define LANE_OF_1(v, i) (v)
#define LANE_OF_2(v, i) ((i) & 1 ? (v).y : (v).x)
#define LANE_OF_4(v, i) ((i) & 2 ? ((i) & 1 ? (v).w : (v).z) : LANE_OF_2(v, i))

#if !GPU && defined(__clang__)
// PoCL's conversions move narrow integers one by one, too.
#define CONVERT_TO(type, x) __builtin_convertvector(x, type)
#define LANE_OF_8(v, i) (v)[i]
#define LANE_OF_16(v, i) (v)[i]
#else
#define CONVERT_TO(type, x) JOIN_TOKENS(convert_, type)(x)
#define LANE_OF_8(v, i) ((i) & 4 ? LANE_OF_4((v).hi, i) : LANE_OF_4((v).lo, i))
#define LANE_OF_16(v, i) ((i) & 8 ? LANE_OF_8((v).hi, i) : LANE_OF_8((v).lo, i))
#endif

// Halves in memory, which need no half arithmetic

#define DEFINE_HALF_PACKING(n) \
  INLINE ushort##n pack_half##n(float##n x) { \
    ushort##n bits; \
    vstore_half##n(x, 0, (__private half*)&bits); \
    return bits; \
  } \
  INLINE float##n unpack_half##n(ushort##n bits) { return vload_half##n(0, (__private half*)&bits); }

DEFINE_HALF_PACKING()
DEFINE_HALF_PACKING(2)
DEFINE_HALF_PACKING(4)
#if !GPU && defined(__F16C__) && defined(__AVX2__)
INLINE ushort8 pack_half8(float8 x) { return as_ushort8(__builtin_ia32_vcvtps2ph256(x, 0)); }
INLINE float8 unpack_half8(ushort8 bits) { return __builtin_ia32_vcvtph2ps256(as_short8(bits)); }
INLINE ushort16 pack_half16(float16 x) { return (ushort16)(pack_half8(x.lo), pack_half8(x.hi)); }
INLINE float16 unpack_half16(ushort16 bits) { return (float16)(unpack_half8(bits.lo), unpack_half8(bits.hi)); }
#else
DEFINE_HALF_PACKING(8)
DEFINE_HALF_PACKING(16)
#endif

#define ROUND_TO_HALF(n, x) VECTOR_OF(unpack_half, n)(VECTOR_OF(pack_half, n)(x))
#define LOAD_HALF(buffer, at) vload_half(0, (buffer) + (at))
#define STORE_HALF(buffer, at, x) vstore_half(x, 0, (buffer) + (at))
#define LOAD_HALVES(n, buffer, at) unpack_half##n(LOAD(ushort, n, (__global const ushort*)(buffer), at))
#define STORE_HALVES(n, buffer, at, x) STORE(ushort, n, (__global ushort*)(buffer), at, pack_half##n(x))

// Functions of floats

#if defined(__x86_64__) || defined(__aarch64__)
// Users' code comes after this, so no macro of these two files outlasts them.
#define OVERLOADED INLINE __attribute__((overloadable))
#include "sines.cl"
#include "exponentials.cl"
#undef OVERLOADED
#else
#define dialect_sin(x) sin(x)
#define dialect_cos(x) cos(x)
#define dialect_exp(x) exp(x)
#define dialect_expm1(x) expm1(x)
#define dialect_tanh(x) tanh(x)
#endif
