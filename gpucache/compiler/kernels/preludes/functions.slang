// C's functions where Slang has none, or where Vulkan allows its own to be far off: a sine by 2^-11, an arc tangent by
// 4096 ulp, and anything outside a small domain. These are within a few ulp.

#define PI 3.14159265f

INLINE bool has_sign(float x) { return asint(x) < 0; }
INLINE bool is_odd(float x) { return x == trunc(x) && x / 2 != trunc(x / 2); }

// No driver may reorder it with the arithmetic around it.
INLINE float difference(float x, float y) {
  return spirv_asm { %d:$$float = OpFSub $x $y; OpDecorate %d NoContraction; result:$$float = OpCopyObject %d };
}

// The product of two such numbers is exact, and so are those with what they leave.
INLINE float upper_digits(float x) { return asfloat(asint(x) & ~0xfff); }

// Vulkan's own may round the product. This one is exact where z takes most of that away, as in a remainder.
INLINE float dialect_fma(float x, float y, float z) {
  const float2 upper = float2(upper_digits(x), upper_digits(y));
  const float2 lower = float2(difference(x, upper.x), difference(y, upper.y));
  const float rough = difference(difference(z, -upper.x * upper.y), -upper.x * lower.y);
  const float fine = difference(difference(rough, -lower.x * upper.y), -lower.x * lower.y);
  return abs(fine) < INFINITY ? fine : x * y + z;
}

INLINE int dialect_clz(int x) { return 31 - (int)firstbithigh((uint)x); }
INLINE float dialect_round(float x) { return trunc(x) + copysign(abs(x - trunc(x)) >= 0.5f ? 1.0f : 0.0f, x); }

INLINE float dialect_hypot(float x, float y) {
  const float large = max(abs(x), abs(y));
  const float scale = large > 0x1p60f ? 0x1p-70f : large < 0x1p-60f ? 0x1p70f : 1.0f;
  const float2 sides = float2(x, y) * scale;
  return isinf(x) || isinf(y) ? INFINITY : sqrt(dot(sides, sides)) * (1 / scale);
}

// Exact, by long division of the digits.
float dialect_fmod(float x, float y) {
  const uint size = asuint(abs(x)), modulus = asuint(abs(y)), divisor = modulus & 0x7fffff | 0x800000;
  if (size >= 0x7f800000 || modulus > 0x7f800000 || modulus < 0x800000) return NAN;
  if (size < modulus) return x;
  uint rest = (size & 0x7fffff | 0x800000) % divisor;
  for (int steps = (size >> 23) - (modulus >> 23); steps > 0; steps -= 8) rest = (rest << min(steps, 8)) % divisor;
  return copysign(rest * 0x1p-23f * asfloat(modulus & 0x7f800000), x);
}

// Exponentials and logarithms

// e^r - 1, for an r within half of ln 2.
INLINE float exponential_series(float r) {
  const float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
  return r + r * r * (0.5f + r * (1.0f / 6 + r * tail));
}

// Whole multiples of ln 2 are taken off in two parts, and come back as two powers of 2, so that it can overflow.
INLINE float dialect_exp(float x) {
  const float within = x < -104 ? -104 : x > 89 ? 89 : x;
  const float whole = rint(within * 1.44269504f);
  const float reduced = difference(difference(within, whole * 0x1.63p-1f), whole * -0x1.bd0106p-13f);
  const float rest = 1 + exponential_series(reduced);
  const int first = (int)whole >> 1;
  return difference(rest * asfloat(first + 127 << 23), 0) * asfloat((int)whole - first + 127 << 23);
}

INLINE float dialect_expm1(float x) { return abs(x) < 0.34f ? exponential_series(x) : dialect_exp(x) - 1; }

INLINE float dialect_tanh(float x) {
  const float grown = dialect_expm1(2 * (abs(x) > 10 ? 10 : abs(x)));
  return abs(x) > 10 ? copysign(1.0f, x) : copysign(grown / (grown + 2), x);
}

// Of a normal number, as a power of 2 and the natural logarithm of a factor near 1.
INLINE float2 split_logarithm(float x) {
  const int power = asint(x) - 0x3f3504f3 >> 23;
  const float factor = asfloat(asint(x) - (power << 23)), s = (factor - 1) / (factor + 1), z = s * s;
  return float2(power, 2 * s + 2 * s * z * (1.0f / 3 + z * (1.0f / 5 + z * (1.0f / 7 + z * (1.0f / 9)))));
}

INLINE float dialect_log(float x) {
  const float2 parts = split_logarithm(x);
  return x == 0 ? -INFINITY : x < 0 ? NAN : x < INFINITY ? parts.x * 0.693147181f + parts.y : x;
}

// The exponent's upper digits times the power of 2 are exact, and their whole part never reaches exp2.
INLINE float dialect_pow(float x, float y) {
  const float2 parts = split_logarithm(abs(x));
  const float upper = upper_digits(y);
  const float whole = rint(upper * parts.x);
  const float rest = difference(upper * parts.x, whole) + (difference(y, upper) * parts.x + y * parts.y * 1.44269504f);
  const bool ordinary = x != 0 && abs(x) < INFINITY && abs(whole) < 126 && abs(y) < INFINITY;
  float size = ordinary ? exp2(rest) * asfloat((int)whole + 127 << 23) : exp(y * dialect_log(abs(x)));
  if (y == 0 || x == 1 || (x == -1 && !isnan(y))) size = 1;
  return x < 0 && x > -INFINITY && y != trunc(y) ? NAN : has_sign(x) && is_odd(y) ? -size : size;
}

// Angles

// The sine of an angle within an eighth of a turn, plus a number of quarter turns.
INLINE float turned_sine(float r, uint quarters) {
  const float z = r * r;
  const float sine = r + r * z * (-1.0f / 6 + z * (1.0f / 120 + z * (-1.0f / 5040 + z * (1.0f / 362880))));
  const float tail = 1.0f / 24 + z * (-1.0f / 720 + z * (1.0f / 40320 + z * (-1.0f / 3628800)));
  const float result = (quarters & 1) == 0 ? sine : 1 + z * (z * tail - 0.5f);
  return (quarters & 2) == 0 ? result : -result;
}

// The bits of 1 / (2 pi), after a word of zeros.
static const uint TURNS_OF_A_RADIAN[7] = { 0, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410 };

// Whole turns are dropped in integers, which no driver reorders. What is left of a turn has 64 bits.
INLINE float reduced_sine(float size, uint quarters) {
  if (size < PI / 4) return turned_sine(size, quarters);
  const uint digits = asuint(size) & 0x7fffff | 0x800000, first = min(asuint(size) >> 23, 254) - 118, n = first % 32;
  const uint word = first / 32;
  const uint3 bits = uint3(TURNS_OF_A_RADIAN[word], TURNS_OF_A_RADIAN[word + 1], TURNS_OF_A_RADIAN[word + 2]);
  const uint2 window = bits.xy << n | bits.yz >> 1 >> 31 - n;
  const Words product = whole_product(digits, window.y);
  const uint high = digits * window.x + product.high, nearest = high + (1 << 29) >> 30;
  const float rest = ((int)(high - (nearest << 30)) + product.low * 0x1p-32f) * (0x1p-31f * PI);
  return size < INFINITY ? turned_sine(rest, quarters + nearest) : NAN;
}

INLINE float dialect_sin(float x) { return reduced_sine(abs(x), has_sign(x) ? 2 : 0); }
INLINE float dialect_cos(float x) { return reduced_sine(abs(x), 1); }

INLINE float sine_of_half_turns(float x, uint quarters) {
  const float nearest = rint(2 * x);
  return turned_sine((x - nearest / 2) * PI, quarters + (int)(nearest - 4 * floor(nearest / 4)));
}

INLINE float dialect_sinpi(float x) { return sine_of_half_turns(x, 0); }
INLINE float dialect_cospi(float x) { return sine_of_half_turns(x, 1); }

INLINE float dialect_atan2(float y, float x) {
  const float longer = max(abs(x), abs(y));
  const float2 sides = float2(min(abs(x), abs(y)), longer) * (longer > 0x1p100f ? 0.125f : 1.0f);
  const float slope = sides.y == 0 ? 0 : sides.x == sides.y ? 1 : sides.x / sides.y;
  const bool steep = slope > 0.41421356f;
  const float t = steep ? (slope - 1) / (slope + 1) : slope, z = t * t;
  const float tail = 1.0f / 9 + z * (-1.0f / 11 + z * (1.0f / 13 + z * (-1.0f / 15 + z * (1.0f / 17))));
  float angle = t + t * z * (-1.0f / 3 + z * (1.0f / 5 + z * (-1.0f / 7 + z * tail))) + (steep ? PI / 4 : 0);
  angle = abs(y) > abs(x) ? PI / 2 - angle : angle;
  return isnan(x) || isnan(y) ? NAN : copysign(has_sign(x) ? PI - angle : angle, y);
}

// Vectors

#define UNARY(type, name) \
  INLINE type##2 name(type##2 x) { return type##2(name(x.x), name(x.y)); } \
  INLINE type##4 name(type##4 x) { return type##4(name(x.xy), name(x.zw)); }
#define BINARY(name) \
  INLINE float2 name(float2 x, float2 y) { return float2(name(x.x, y.x), name(x.y, y.y)); } \
  INLINE float4 name(float4 x, float4 y) { return float4(name(x.xy, y.xy), name(x.zw, y.zw)); }

UNARY(int, dialect_clz) UNARY(float, dialect_round) UNARY(float, dialect_expm1) UNARY(float, dialect_tanh)
UNARY(float, dialect_log) UNARY(float, dialect_sin) UNARY(float, dialect_cos) UNARY(float, dialect_sinpi)
UNARY(float, dialect_cospi) UNARY(float, dialect_exp)
BINARY(dialect_hypot) BINARY(dialect_fmod) BINARY(dialect_pow) BINARY(dialect_atan2)
INLINE float2 dialect_fma(float2 x, float2 y, float2 z) {
  return float2(dialect_fma(x.x, y.x, z.x), dialect_fma(x.y, y.y, z.y));
}
INLINE float4 dialect_fma(float4 x, float4 y, float4 z) {
  return float4(dialect_fma(x.xy, y.xy, z.xy), dialect_fma(x.zw, y.zw, z.zw));
}

#undef PI
#undef UNARY
#undef BINARY
