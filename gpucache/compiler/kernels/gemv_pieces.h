// How gemv_gpu.c multiplies a piece of weights by the `factors` of the source, which are PER_WORD vectors.
//
// PREPARE_FACTORS  comes once for all the pieces that meet those factors
// ADD_PRODUCTS     adds up the products of one piece, in a float or in an int
// UNIT             what 1 in that sum stands for
#if IN_SHORTS
// The factors are rounded to 16 bits of their length, which is finer than halves, and holds up to about 1e18. Then one
// instruction takes two weights. Adding ROUNDING leaves the nearest integer in a float's low bits.
#define Products int
#define LARGEST 32760.0f
#define ROUNDING 12582912.0f
#define PREPARE_FACTORS() \
  float length_squared = 1e-36f; \
  FOR_EACH(part, PER_WORD) FOR_EACH(i, 4) \
    length_squared += LANE_OF(4, factors[part], i) * LANE_OF(4, factors[part], i); \
  const float inverse = quick_rsqrt(length_squared)
#define SHORT(i) BITS_AS(uint, LANE_OF(4, factors[(i) / 4], (i) % 4) * (inverse * LARGEST) + ROUNDING)
#define ADD_BYTES(sum, bytes, first, step) \
  sum = add_shorts_times_bytes(sum, SHORT(first), SHORT(first + step), SHORT(first + 2 * step), \
                               SHORT(first + 3 * step), bytes)
#define UNIT (length_squared * inverse * (1 / LARGEST / (1 << (8 - BITS))))
#if BITS == 8
#define ADD_PRODUCTS(sum, piece) FOR_EACH(word, 4) ADD_BYTES(sum, LANE_OF(4, piece, word), 4 * word, 1)
#else
#define ADD_PRODUCTS(sum, piece) \
  FOR_EACH(word, 4) FOR_EACH(odd, 2) \
    ADD_BYTES(sum, LANE_OF(4, piece, word) << (4 - 4 * odd) & 0xf0f0f0f0, 8 * word + odd, 2)
#endif

#else
// Converting an integer is slow. But the bits of one, left where they lie in a float of a suitable exponent, add its
// value to that float's. Masking them and setting the others is one instruction, if it has only one constant.
#define Products float
#define SIGN (1 << (BITS - 1))
#define OTHER_BITS(shift) (ZERO + ((150U - (shift)) << 23 | SIGN << (shift)))
#define AMONG_16(bits, shift) \
  (BITS_AS(float, ((bits) & (2U * SIGN - 1) << (shift)) ^ OTHER_BITS(shift)) - ((1 << (23 - (shift))) + SIGN))
#define WEIGHT(word, i) AMONG_16((word) >> ((i) * BITS & 16), (i) * BITS & 15)
#define PREPARE_FACTORS()
#define ADD_PRODUCTS(sum, piece) \
  FOR_EACH(i, 4 * PER_WORD) \
    sum += LANE_OF(4, factors[i / 4], i % 4) * WEIGHT(LANE_OF(4, piece, i / PER_WORD), i % PER_WORD)
#define UNIT 1.0f
#endif
