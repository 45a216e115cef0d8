// FOR_EACH is always unrolled, so that the arrays that it indexes stay in registers. A CPU's LOOP never is.
#if GPU
#define FOR_EACH(i, count) UNROLL for (int i = 0; i < count; i++)
#else
#define FOR_EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; i++)
#define LOOP _Pragma("nounroll") for
#endif
