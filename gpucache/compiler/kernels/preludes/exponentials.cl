// dialect_exp, dialect_expm1 and dialect_tanh for a CPU, within a few ulp. Those of PoCL take several times as long.

// Adding it rounds a float to a whole number, which is then in its low bits.
#define ROUNDER 0x1.8p23f

// Taylor's series gives e^r - 1 for an r within half of ln 2. Whole multiples of that are taken off in two parts, and
// come back as two powers of 2, so that the result can overflow and be denormal.
#define DEFINE_EXPONENTIALS(n) \
  INLINE float##n dialect_series##n(float##n r) { \
    const float##n square = r * r, tail = (1.0f / 24 + r * (1.0f / 120)) + square * (1.0f / 720 + r * (1.0f / 5040)); \
    return r + square * ((0.5f + r * (1.0f / 6)) + square * tail); \
  } \
  OVERLOADED float##n dialect_exp(float##n x) { \
    const int##n vanishes = x < -104.0f; \
    const float##n within = vanishes ? 0.0f : x > 89.0f ? 89.0f : x; \
    const float##n rounded = within * M_LOG2E_F + ROUNDER, whole = rounded - ROUNDER; \
    const float##n rest = 1 + dialect_series##n(within - whole * 0x1.63p-1f + whole * 0x1.bd0106p-13f); \
    const int##n biased = as_int##n(rounded) - as_int(ROUNDER) + 2 * 127, first = biased >> 1; \
    return vanishes ? 0.0f : rest * as_float##n(first << 23) * as_float##n((biased - first) << 23); \
  } \
  OVERLOADED float##n dialect_expm1(float##n x) { \
    return fabs(x) < 0.34f ? dialect_series##n(x) : dialect_exp(x) - 1; \
  } \
  OVERLOADED float##n dialect_tanh(float##n x) { \
    const float##n grown = dialect_expm1(2 * (fabs(x) > 10.0f ? 10.0f : fabs(x))); \
    return copysign(grown / (grown + 2), x); \
  }

DEFINE_EXPONENTIALS()
DEFINE_EXPONENTIALS(2)
DEFINE_EXPONENTIALS(4)
DEFINE_EXPONENTIALS(8)
DEFINE_EXPONENTIALS(16)

#undef ROUNDER
#undef DEFINE_EXPONENTIALS
