// For kernels with sizes that vary. On a CPU, a division by such a size is a product with its reciprocal.
//
// An integer division may trap, so LLVM leaves one that is under a condition where it is. PoCL's LLVM then vectorises
// the loop around it wrongly: the address of a masked load comes from a first lane that was never computed.
#if defined(cl_khr_fp64) && (defined(__x86_64__) || defined(__aarch64__))
// Exact for all ints that are not negative, as the half keeps the product further from a whole number than its error.
INLINE int index_quotient(int x, int n, bool fixed) { return fixed ? DIV(x, n) : (int)((x + 0.5) * (1.0 / max(n, 1))); }
INLINE int index_remainder(int x, int n, bool fixed) { return fixed ? MOD(x, n) : x - index_quotient(x, n, false) * n; }

#undef DIV
#undef MOD
#define IS_FIXED(n) __builtin_choose_expr(__builtin_constant_p(n), true, false)
#define DIV(x, n) index_quotient(x, n, IS_FIXED(n))
#define MOD(x, n) index_remainder(x, n, IS_FIXED(n))
#endif
