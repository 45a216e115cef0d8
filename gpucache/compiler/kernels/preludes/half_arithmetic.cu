// For kernels that multiply in half precision, two lanes to an instruction.
#define DEFINE_HALF_CONVERSIONS(n) \
  INLINE half##n to_half##n(float##n x) { return (half##n)x; } \
  INLINE float##n from_half##n(half##n x) { return (float##n)x; }

DEFINE_HALF_CONVERSIONS(2)
DEFINE_HALF_CONVERSIONS(4)
DEFINE_HALF_CONVERSIONS(8)

template <int n> INLINE void add_half_product(Vector<half, n>& sums, half x, Vector<half, n> y) {
  typedef Vector<uint, n / 2> Pairs;
  Pairs totals = bits_as<Pairs>(sums), factors = bits_as<Pairs>(y);
  const uint twice = bits_as<uint>(half2(x));
  UNROLL for (int i = 0; i < n / 2; i++) {
    asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(totals[i]) : "r"(twice), "r"(factors[i]));
  }
  sums = bits_as<Vector<half, n>>(totals);
}
