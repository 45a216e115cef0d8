// Buffers in Slang. Each is an address, with `[]` for one element and functions for aligned vectors.
#define LOAD(type, n, buffer, at) buffer.JOIN_TOKENS(load, n)(at)
#define STORE(type, n, buffer, at, x) buffer.store(at, x)

struct PlainBuffer<T : __BuiltinArithmeticType> {
  T* elements;

  __subscript(int at) -> T {
    INLINE get { return elements[at]; }
    INLINE [nonmutating] set { elements[at] = newValue; }
  }
  INLINE vector<T, 2> load2(int at) { return loadAligned<8>((vector<T, 2>*)(elements + at)); }
  INLINE vector<T, 4> load4(int at) { return loadAligned<16>((vector<T, 4>*)(elements + at)); }
  INLINE void store(int at, vector<T, 2> x) { storeAligned<8>((vector<T, 2>*)(elements + at), x); }
  INLINE void store(int at, vector<T, 4> x) { storeAligned<16>((vector<T, 4>*)(elements + at), x); }
}

typedef PlainBuffer<int> int_buffer;
typedef PlainBuffer<uint> uint_buffer;
typedef PlainBuffer<float> float_buffer;
typedef PlainBuffer<double> double_buffer;

// Narrow elements are loaded in words. Where a device cannot store less than one, others may be storing the rest.

INLINE void store_bits(uint* words, uint first_bit, uint at, uint mask, uint x) {
  InterlockedAnd(words[at], ~(mask << first_bit));
  InterlockedOr(words[at], (x & mask) << first_bit);
}

INLINE void store_byte(uint* words, uint at, uint x) {
#if BYTE_STORES
  ((uint8_t*)words)[at] = (uint8_t)x;
#else
  store_bits(words, at % 4 * 8, at / 4, 0xff, x);
#endif
}

INLINE void store_short(uint* words, uint at, uint x) {
#if SHORT_STORES
  ((uint16_t*)words)[at] = (uint16_t)x;
#else
  store_bits(words, at % 2 * 16, at / 2, 0xffff, x);
#endif
}

// `Word` is int or uint, and decides whether the elements have a sign.
#define DEFINE_BYTES(name, Word) \
  struct name { \
    uint* words; \
    static INLINE int byte(uint word, uint i) { return (int)((Word)(word << (24 - 8 * i)) >> 24); } \
    __subscript(int at) -> int { \
      INLINE get { return byte(words[(uint)at / 4], (uint)at % 4); } \
      INLINE [nonmutating] set { store_byte(words, at, newValue); } \
    } \
    INLINE int2 load2(int at) { \
      const uint w = words[(uint)at / 4] >> (at & 2) * 8; \
      return int2(byte(w, 0), byte(w, 1)); \
    } \
    INLINE int4 load4(int at) { \
      const uint w = words[(uint)at / 4]; \
      return int4(byte(w, 0), byte(w, 1), byte(w, 2), byte(w, 3)); \
    } \
    INLINE void store(int at, int2 x) { store_short(words, (uint)at / 2, x.x & 0xff | x.y << 8); } \
    INLINE void store(int at, int4 x) { \
      words[(uint)at / 4] = x.x & 0xff | (x.y & 0xff) << 8 | (x.z & 0xff) << 16 | x.w << 24; \
    } \
  }
DEFINE_BYTES(char_buffer, int)
DEFINE_BYTES(uchar_buffer, uint)

// `unpack` makes two elements of a word, and `pack` does the reverse.
#define DEFINE_SHORTS(name, type, unpack, pack) \
  struct name { \
    uint* words; \
    __subscript(int at) -> type { \
      INLINE get { return unpack(words[(uint)at / 2] >> (at & 1) * 16).x; } \
      INLINE [nonmutating] set { store_short(words, at, pack(type##2(newValue, 0))); } \
    } \
    INLINE type##2 load2(int at) { return unpack(words[(uint)at / 2]); } \
    INLINE type##4 load4(int at) { \
      const uint2 w = loadAligned<8>((uint2*)words + (uint)at / 4); \
      return type##4(unpack(w.x), unpack(w.y)); \
    } \
    INLINE void store(int at, type##2 x) { words[(uint)at / 2] = pack(x); } \
    INLINE void store(int at, type##4 x) { \
      storeAligned<8>((uint2*)words + (uint)at / 4, uint2(pack(x.xy), pack(x.zw))); \
    } \
  }

INLINE int2 unpack_shorts(uint word) { return int2(word << 16, word) >> 16; }
INLINE int2 unpack_ushorts(uint word) { return int2(word & 0xffff, word >> 16); }
INLINE uint pack_shorts(int2 x) { return x.x & 0xffff | x.y << 16; }
DEFINE_SHORTS(short_buffer, int, unpack_shorts, pack_shorts)
DEFINE_SHORTS(ushort_buffer, int, unpack_ushorts, pack_shorts)

// Halves in memory

// Vulkan's own packing may round toward zero. In integers, an unwanted 13 bits and more are rounded to even.
INLINE uint half_bits(float x) {
  const uint size = asuint(x) & 0x7fffffff, exponent = size >> 23;
  const uint normal = size - (112 << 23), denormal = size & 0x7fffff | 0x800000;
  const uint bits = exponent > 112 ? normal : denormal, shift = exponent > 112 ? 13 : min(126 - exponent, 25);
  const uint rounded = (bits + (1 << shift - 1) - 1 + (bits >> shift & 1)) >> shift;
  return asuint(x) >> 16 & 0x8000 | (size > 0x7f800000 ? 0x7e00 : min(rounded, 0x7c00));
}

#if HALF_ARITHMETIC
INLINE uint pack_halves(float2 x) { return bit_cast<uint>(half2(x)); }
#else
INLINE uint pack_halves(float2 x) { return half_bits(x.x) | half_bits(x.y) << 16; }
#endif
DEFINE_SHORTS(half_buffer, float, unpackHalf2x16ToFloat, pack_halves)

// Drivers drop a conversion to half whose result is widened again.
INLINE float rounded_to_half(float x) { return unpackHalf2x16ToFloat(half_bits(x)).x; }
INLINE float2 rounded_to_half(float2 x) { return float2(rounded_to_half(x.x), rounded_to_half(x.y)); }
INLINE float4 rounded_to_half(float4 x) { return float4(rounded_to_half(x.xy), rounded_to_half(x.zw)); }

#define ROUND_TO_HALF(n, x) rounded_to_half((VECTOR_OF(float, n))(x))
#define LOAD_HALF(buffer, at) buffer[at]
#define STORE_HALF(buffer, at, x) (buffer[at] = (x))
#define LOAD_HALVES(n, buffer, at) LOAD(half, n, buffer, at)
#define STORE_HALVES(n, buffer, at, x) STORE(half, n, buffer, at, x)
