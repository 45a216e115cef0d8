// For kernels with integers of 64 bits, on a device without shaderInt64. Each is two words, and gives the same results.
#define FROM_WORDS(type, low, high) type(low, high)

// `High` is int or uint, and decides whether there is a sign.
#define DEFINE_LONG(T, High, Other) \
  struct T { \
    uint low, high; \
    INLINE __init() { low = high = 0; } \
    INLINE __init(uint low, uint high) { this.low = low; this.high = high; } \
    INLINE __implicit_conversion(100) __init(int x) { low = x; high = x >> 31; } \
    INLINE __init(uint x) { low = x; high = 0; } \
    INLINE __init(bool x) { low = x ? 1 : 0; high = 0; } \
    INLINE __init(Other x) { low = x.low; high = x.high; } \
    INLINE __init(float x) { this = with_sign(T(truncated(abs(x))), x < 0); } \
    property bool negative { INLINE get { return (High)high < 0; } } \
  }; \
  INLINE T operator+(T x, T y) { \
    const uint low = x.low + y.low; \
    return T(low, x.high + y.high + (uint)(low < x.low)); \
  } \
  INLINE T operator-(T x, T y) { return T(x.low - y.low, x.high - y.high - (uint)(x.low < y.low)); } \
  INLINE __prefix T operator-(T x) { return T(0) - x; } \
  INLINE T operator*(T x, T y) { \
    const Words lows = whole_product(x.low, y.low); \
    return T(lows.low, lows.high + x.low * y.high + x.high * y.low); \
  } \
  INLINE T operator&(T x, T y) { return T(x.low & y.low, x.high & y.high); } \
  INLINE T operator|(T x, T y) { return T(x.low | y.low, x.high | y.high); } \
  INLINE T operator^(T x, T y) { return T(x.low ^ y.low, x.high ^ y.high); } \
  INLINE T operator<<(T x, T y) { \
    const uint n = y.low & 31, low = x.low << n; \
    return (y.low & 32) != 0 ? T(0, low) : T(low, x.high << n | x.low >> 1 >> 31 - n); \
  } \
  INLINE T operator>>(T x, T y) { \
    const uint n = y.low & 31, high = (High)x.high >> n; \
    return (y.low & 32) != 0 ? T(high, x.negative ? ~0U : 0) : T(x.low >> n | x.high << 1 << 31 - n, high); \
  } \
  INLINE bool operator<(T x, T y) { return x.high == y.high ? x.low < y.low : (High)x.high < (High)y.high; } \
  INLINE bool operator==(T x, T y) { return (x.low ^ y.low | x.high ^ y.high) == 0; } \
  INLINE bool operator>(T x, T y) { return y < x; } \
  INLINE bool operator<=(T x, T y) { return !(y < x); } \
  INLINE bool operator>=(T x, T y) { return !(x < y); } \
  INLINE bool operator!=(T x, T y) { return !(x == y); } \
  INLINE T min(T x, T y) { return x < y ? x : y; } \
  INLINE T max(T x, T y) { return x < y ? y : x; } \
  INLINE T with_sign(T x, bool negative) { return negative ? -x : x; } \
  INLINE ulong magnitude(T x) { return ulong(with_sign(x, x.negative)); } \
  INLINE T operator/(T x, T y) { \
    return with_sign(T(quotient(magnitude(x), magnitude(y))), x.negative != y.negative); \
  } \
  INLINE T operator%(T x, T y) { return x - x / y * y; } \
  INLINE void operator+=(inout T x, T y) { x = x + y; } \
  extension int { INLINE __init(T x) { this = (int)x.low; } } \
  extension uint { INLINE __init(T x) { this = x.low; } } \
  extension float { INLINE __init(T x) { this = nearest_float(magnitude(x)) * (x.negative ? -1 : 1); } }

DEFINE_LONG(long, int, ulong)
DEFINE_LONG(ulong, uint, long)

ulong quotient(ulong x, ulong y) {
  ulong rest = 0;
  for (int bit = 0; bit < 64; bit++) {
    const bool carried = rest.high >> 31 != 0;
    rest = rest << 1 | x >> 63;
    x = x << 1;
    if (carried || rest >= y) { rest = rest - y; x.low |= 1; }
  }
  return x;
}

INLINE ulong truncated(float size) {
  const int shift = (asint(size) >> 23) - 150;
  const ulong digits = asint(size) & 0x7fffff | 0x800000;
  return shift >= 0 ? digits << shift : digits >> min(-shift, 63);
}

// The bits that a word has no room for only decide ties, so one stands for them all.
INLINE float nearest_float(ulong x) {
  const int shift = (int)firstbithigh(x.high) + 1;
  const ulong kept = x >> shift;
  return (float)(kept.low | (uint)(kept << shift != x)) * asfloat(127 + shift << 23);
}

// Vectors

#define LANEWISE(R, n, value) \
  { R##n result; [ForceUnroll] for (int i = 0; i < n; i++) result[i] = value; return result; }
#define LONG_OPERATOR(R, T, n, op) INLINE R##n operator op(T##n x, T##n y) LANEWISE(R, n, x[i] op y[i])
#define LONG_CONVERSIONS(T, n, U) \
  extension T##n { INLINE __init(U##n x) { [ForceUnroll] for (int i = 0; i < n; i++) lanes[i] = T(x[i]); } } \
  extension U##n { INLINE __init(T##n x) { [ForceUnroll] for (int i = 0; i < n; i++) this[i] = U(x[i]); } }

#define DEFINE_LONGS(T, n) \
  struct T##n { \
    T lanes[n]; \
    INLINE __init() { this = T##n(T()); } \
    INLINE __implicit_conversion(200) __init(T x) { [ForceUnroll] for (int i = 0; i < n; i++) lanes[i] = x; } \
    INLINE __implicit_conversion(300) __init(int x) { this = T##n(T(x)); } \
    INLINE __init(bool##n x) { [ForceUnroll] for (int i = 0; i < n; i++) lanes[i] = T(x[i]); } \
    INLINE __init(JOIN_TOKENS(LANES_, n)(T)) { lanes = { JOIN_TOKENS(LANES_, n)() }; } \
    __subscript(int i) -> T { INLINE get { return lanes[i]; } INLINE set { lanes[i] = newValue; } } \
  }; \
  LONG_CONVERSIONS(T, n, int) LONG_CONVERSIONS(T, n, uint) LONG_CONVERSIONS(T, n, float) \
  LONG_OPERATOR(T, T, n, +) LONG_OPERATOR(T, T, n, -) LONG_OPERATOR(T, T, n, *) LONG_OPERATOR(T, T, n, /) \
  LONG_OPERATOR(T, T, n, %) LONG_OPERATOR(T, T, n, &) LONG_OPERATOR(T, T, n, |) LONG_OPERATOR(T, T, n, ^) \
  LONG_OPERATOR(T, T, n, <<) LONG_OPERATOR(T, T, n, >>) \
  LONG_OPERATOR(bool, T, n, <) LONG_OPERATOR(bool, T, n, <=) LONG_OPERATOR(bool, T, n, ==) \
  LONG_OPERATOR(bool, T, n, >) LONG_OPERATOR(bool, T, n, >=) LONG_OPERATOR(bool, T, n, !=) \
  INLINE __prefix T##n operator-(T##n x) LANEWISE(T, n, -x[i]) \
  INLINE void operator+=(inout T##n x, T##n y) { x = x + y; } \
  INLINE T##n min(T##n x, T##n y) LANEWISE(T, n, min(x[i], y[i])) \
  INLINE T##n max(T##n x, T##n y) LANEWISE(T, n, max(x[i], y[i])) \
  INLINE T##n select(bool##n condition, T##n x, T##n y) LANEWISE(T, n, condition[i] ? x[i] : y[i])
#define LANES_2(T) T x, T y
#define LANES_4(T) T x, T y, T z, T w

DEFINE_LONGS(long, 2) DEFINE_LONGS(ulong, 2) LONG_CONVERSIONS(long, 2, ulong)
DEFINE_LONGS(long, 4) DEFINE_LONGS(ulong, 4) LONG_CONVERSIONS(long, 4, ulong)

#define DEFINE_LONG_BUFFER(T) \
  struct T##_buffer { \
    uint2* pairs; \
    __subscript(int at) -> T { \
      INLINE get { const uint2 pair = loadAligned<8>(pairs + at); return T(pair.x, pair.y); } \
      INLINE [nonmutating] set { storeAligned<8>(pairs + at, uint2(newValue.low, newValue.high)); } \
    } \
    INLINE T##2 load2(int at) LANEWISE(T, 2, this[at + i]) \
    INLINE T##4 load4(int at) LANEWISE(T, 4, this[at + i]) \
    INLINE void store(int at, T##2 x) { SET_ELEMENTS_2(this, at, x); } \
    INLINE void store(int at, T##4 x) { SET_ELEMENTS_4(this, at, x); } \
  }
DEFINE_LONG_BUFFER(long)
DEFINE_LONG_BUFFER(ulong)
