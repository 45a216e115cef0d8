// dialect_sin and dialect_cos for PoCL on a CPU. In a vector of its own sines, one large lane spoils the small ones
// beside it.

// Below this, the products of the reduction are exact.
#define SMALL_ANGLE 8192.0f

// The sine of x plus a number of quarter turns, for an x that is not negative. Taylor's series, within an eighth of a
// turn. A quarter turn is taken off in three parts of 8, 11 and 24 bits.
#define DEFINE_SINES(n, every) \
  INLINE float##n turned_sine##n(float##n x, int quarters) { \
    const int##n turns = convert_int##n(x * M_2_PI_F + 0.5f); \
    const float##n q = convert_float##n(turns), r = x - q * 0x1.92p0f - q * 0x1.fb4p-12f - q * 0x1.4442d2p-24f; \
    const float##n z = r * r; \
    const float##n sine = r + r * z * (-1.0f / 6 + z * (1.0f / 120 + z * (-1.0f / 5040 + z * (1.0f / 362880)))); \
    const float##n tail = 1.0f / 24 + z * (-1.0f / 720 + z * (1.0f / 40320 + z * (-1.0f / 3628800))); \
    const float##n result = ((turns + quarters) & 1) == 0 ? sine : 1 + z * (z * tail - 0.5f); \
    return ((turns + quarters) & 2) == 0 ? result : -result; \
  } \
  OVERLOADED float##n dialect_sin(float##n x) { \
    if (every(fabs(x) < SMALL_ANGLE)) return turned_sine##n(fabs(x), 0) * copysign(1.0f, x); \
    LANE_BY_LANE(sin); \
  } \
  OVERLOADED float##n dialect_cos(float##n x) { \
    if (every(fabs(x) < SMALL_ANGLE)) return turned_sine##n(fabs(x), 1); \
    LANE_BY_LANE(cos); \
  }

#define LANE_BY_LANE(function) \
  _Pragma("clang loop vectorize(disable) unroll(disable)") \
  for (int lane = 0; lane < sizeof(x) / 4; lane++) ((float*)&x)[lane] = function(((float*)&x)[lane]); \
  return x

DEFINE_SINES(, )
DEFINE_SINES(2, all)
DEFINE_SINES(4, all)
DEFINE_SINES(8, all)
DEFINE_SINES(16, all)

#undef SMALL_ANGLE
#undef DEFINE_SINES
#undef LANE_BY_LANE
