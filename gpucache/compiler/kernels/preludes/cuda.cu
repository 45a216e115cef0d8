// The kernels' dialect in CUDA C, as NVRTC compiles it without any header.
//
// OVERLAP  whether a kernel may start before the one before it has ended
// HALF     whether results are rounded to halves
#include "common.h"

// CUDA's own float4 has no arithmetic. Within this namespace, which the program's end closes, that name is ours.
namespace kernels {

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define UNROLL_BY(n) PRAGMA_OF(unroll n)
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

// Work items

#define group_id() ((int)blockIdx.x)
#define local_id() ((int)threadIdx.x)

#define UNSHARED __restrict__
#if OVERLAP
// Inputs are not restrict, as loads from those may be moved above the wait.
#define WAIT_FOR_INPUTS() JOIN_TOKENS(BEFORE_WAITING_, IS_EAGER) asm volatile("griddepcontrol.wait;" ::: "memory")
#define START_NEXT_KERNEL() asm volatile("griddepcontrol.launch_dependents;")
// A kernel that is given IS_EAGER as 1 lets the next one start first.
#define BEFORE_WAITING_1 START_NEXT_KERNEL();
#define BEFORE_WAITING_IS_EAGER
#define INPUT
#else
#define WAIT_FOR_INPUTS()
#define INPUT __restrict__
#endif

// Scalars

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long long ulong;
typedef signed char schar;
typedef long long slong;
// A char is unsigned on Arm, and a long has 32 bits on Windows.
#define char schar
#define long slong

struct half {
  ushort bits;
  half() = default;
  INLINE half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  INLINE operator float() const { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x; }
};

#if HALF
// Far more exact than a half, and a quarter of the instructions.
INLINE float dialect_exp(float x) { x *= 1.44269504f; asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#else
INLINE float dialect_exp(float x) { return exp(x); }
#endif
INLINE double dialect_exp(double x) { return exp(x); }
INLINE int clz(int x) { return __clz(x); }
template <typename T> INLINE T select(bool condition, T x, T y) { return condition ? x : y; }

// Vectors

#define LANEWISE(Lane, value) \
  { Vector<Lane, n> result; UNROLL for (int i = 0; i < n; i++) result[i] = value; return result; }
#define OPERATOR(Lane, op) friend INLINE Vector<Lane, n> operator op(Vector x, Vector y) LANEWISE(Lane, x[i] op y[i])
#define UNARY(name) friend INLINE Vector name(Vector x) LANEWISE(T, name(x[i]))
#define BINARY(name) friend INLINE Vector name(Vector x, Vector y) LANEWISE(T, name(x[i], y[i]))

template <typename T, int n> struct alignas(sizeof(T) * n < 16 ? sizeof(T) * n : 16) Vector {
  T lanes[n];

  Vector() = default;
  INLINE Vector(T x) { UNROLL for (int i = 0; i < n; i++) lanes[i] = x; }
  template <typename U>
  INLINE explicit Vector(Vector<U, n> x) { UNROLL for (int i = 0; i < n; i++) lanes[i] = (T)x[i]; }
  INLINE T& operator[](int i) { return lanes[i]; }
  INLINE T operator[](int i) const { return lanes[i]; }
  INLINE void operator+=(Vector x) { *this = *this + x; }
  INLINE Vector operator-() const LANEWISE(T, -lanes[i])
  INLINE Vector operator!() const LANEWISE(T, !lanes[i])

  OPERATOR(T, +) OPERATOR(T, -) OPERATOR(T, *) OPERATOR(T, /) OPERATOR(T, %) OPERATOR(T, <<) OPERATOR(T, >>)
  OPERATOR(T, &) OPERATOR(T, |) OPERATOR(T, ^) OPERATOR(T, &&) OPERATOR(T, ||)
  OPERATOR(bool, <) OPERATOR(bool, <=) OPERATOR(bool, >) OPERATOR(bool, >=) OPERATOR(bool, ==) OPERATOR(bool, !=)
  UNARY(ceil) UNARY(floor) UNARY(rint) UNARY(round) UNARY(fabs) UNARY(clz)
  UNARY(dialect_exp) UNARY(exp) UNARY(expm1) UNARY(log) UNARY(sqrt) UNARY(tanh) UNARY(sin) UNARY(cos)
  BINARY(min) BINARY(max) BINARY(fmin) BINARY(fmax)
  BINARY(atan2) BINARY(copysign) BINARY(fmod) BINARY(hypot) BINARY(pow)
  friend INLINE Vector fma(Vector x, Vector y, Vector z) LANEWISE(T, fma(x[i], y[i], z[i]))
  friend INLINE Vector select(Vector<bool, n> condition, Vector x, Vector y) LANEWISE(T, condition[i] ? x[i] : y[i])
};

#define DEFINE_VECTORS(type) \
  typedef Vector<type, 2> type##2; typedef Vector<type, 4> type##4; \
  typedef Vector<type, 8> type##8; typedef Vector<type, 16> type##16;
DEFINE_VECTORS(bool) DEFINE_VECTORS(half) DEFINE_VECTORS(float) DEFINE_VECTORS(double)
DEFINE_VECTORS(char) DEFINE_VECTORS(short) DEFINE_VECTORS(int) DEFINE_VECTORS(long)
DEFINE_VECTORS(uchar) DEFINE_VECTORS(ushort) DEFINE_VECTORS(uint) DEFINE_VECTORS(ulong)
// What VECTOR_OF makes of the two names that are macros.
DEFINE_VECTORS(schar) DEFINE_VECTORS(slong)

template <typename To, typename From>
INLINE To bits_as(From x) { To result; memcpy(&result, &x, sizeof x); return result; }
#define BITS_AS(type, x) bits_as<type>(x)
#define CONVERT_TO(type, x) ((type)(x))
template <typename T> INLINE T lane_of(T x, int) { return x; }
template <typename T, int n> INLINE T lane_of(Vector<T, n> x, int i) { return x[i]; }
#define LANE_OF(n, vector, i) lane_of(vector, i)

// Memory

#define LOCAL_MEMORY __shared__
#define LOCAL_BARRIER() __syncthreads()
#define ALIGNED_TO(bytes) __attribute__((aligned(bytes)))

#define LOAD(type, n, buffer, at) (*(const VECTOR_OF(type, n)*)((buffer) + (at)))
#define STORE(type, n, buffer, at, x) (*(VECTOR_OF(type, n)*)((buffer) + (at)) = (x))
#define LOAD_LOCAL LOAD
#define STORE_LOCAL STORE

// Private arrays are not aligned for vectors.
template <typename V> INLINE V load_private(const void* lanes) { V x; memcpy(&x, lanes, sizeof x); return x; }
template <typename V> INLINE void store_private(void* lanes, V x) { memcpy(lanes, &x, sizeof x); }
#define LOAD_PRIVATE(type, n, array, at) load_private<VECTOR_OF(type, n)>((array) + (at))
#define STORE_PRIVATE(type, n, array, at, x) store_private<VECTOR_OF(type, n)>((array) + (at), x)

// Halves in memory

INLINE uint pack_pair(float low, float high) {
  uint pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
  pair = half(low).bits | (uint)half(high).bits << 16;
#endif
  return pair;
}

template <int n> INLINE Vector<uint, n / 2> pack_halves(Vector<float, n> x) {
  Vector<uint, n / 2> pairs;
  UNROLL for (int i = 0; i < n / 2; i++) pairs[i] = pack_pair(x[2 * i], x[2 * i + 1]);
  return pairs;
}

#include "native_halves.h"
#define STORE_HALVES(n, buffer, at, x) (*(Vector<uint, n / 2>*)((buffer) + (at)) = pack_halves<n>(x))
