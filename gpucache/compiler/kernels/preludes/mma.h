// NVIDIA's matrix instructions, for sm_80 and later. Addresses in local memory are 32-bit offsets.
#define COMMIT_COPIES() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")

// Starts copying 16 bytes, or zeros.
INLINE void copy_async(IN_LOCAL uint4* to, IN_GLOBAL const void* from, bool real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(real ? 16 : 0) : "memory");
}

// Four matrices of 8 rows by 16 bytes. Each work item of the warp names one row.
#define DEFINE_LOAD(name, instruction) \
  INLINE uint4 name(IN_LOCAL uint4* row) { \
    uint a, b, c, d; \
    asm volatile(instruction " { %0, %1, %2, %3 }, [%4];" \
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(LOCAL_ADDRESS(row)) : "memory"); \
    return VECTOR_FROM(uint, a, b, c, d); \
  }

DEFINE_LOAD(load_fragments, "ldmatrix.sync.aligned.m8n8.x4.shared.b16")
DEFINE_LOAD(load_transposed_fragments, "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16")

// The x of the warp's work item whose number differs from this one's in those bits.
INLINE float swap_in_warp(float x, int bits) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(bits));
  return x;
}

// Four neighbouring work items each have a row of a matrix, and get a column. `member` is its number in the warp.
INLINE uint4 transposed_among_four(uint4 row, int member) {
  uint lanes[4];
  STORE_PRIVATE(uint, 4, lanes, 0, row);
  UNROLL for (int bit = 1; bit <= 2; bit++) UNROLL for (int i = 0; i < 4; i++) {
    if (i & bit) continue;
    const uint taken = BITS_AS(uint, swap_in_warp(BITS_AS(float, member & bit ? lanes[i] : lanes[i + bit]), bit));
    lanes[i] = member & bit ? taken : lanes[i];
    lanes[i + bit] = member & bit ? lanes[i + bit] : taken;
  }
  return LOAD_PRIVATE(uint, 4, lanes, 0);
}

// Within two ulp, and 0 in place of a denormal.
INLINE float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

INLINE float quick_rsqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The shorts are the low halves of a, b, c and d. All are signed.
INLINE int add_shorts_times_bytes(int sum, uint a, uint b, uint c, uint d, uint bytes) {
  asm("prmt.b32 %0, %0, %1, 0x5410;" : "+r"(a) : "r"(b));
  asm("prmt.b32 %0, %0, %1, 0x5410;" : "+r"(c) : "r"(d));
  asm("dp2a.lo.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(bytes));
  asm("dp2a.hi.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(c), "r"(bytes));
  return sum;
}

// Each adds 16 rows times 8 columns, 32 bytes deep. `b` holds two such sets of columns, and `second` picks one.
#define DEFINE_MULTIPLY(name, type, constraint, instruction) \
  INLINE type##4 name(type##4 sums, uint4 a, uint4 b, bool second) { \
    type x = LANE_OF(4, sums, 0), y = LANE_OF(4, sums, 1), z = LANE_OF(4, sums, 2), w = LANE_OF(4, sums, 3); \
    asm volatile(instruction " { %0, %1, %2, %3 }, { %4, %5, %6, %7 }, { %8, %9 }, { %0, %1, %2, %3 };" \
                     : constraint(x), constraint(y), constraint(z), constraint(w) \
                     : "r"(LANE_OF(4, a, 0)), "r"(LANE_OF(4, a, 1)), "r"(LANE_OF(4, a, 2)), "r"(LANE_OF(4, a, 3)), \
                       "r"(LANE_OF(4, b, 2 * second)), "r"(LANE_OF(4, b, 2 * second + 1))); \
    return VECTOR_FROM(type, x, y, z, w); \
  }

DEFINE_MULTIPLY(multiply_halves, float, "+f", "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32")
DEFINE_MULTIPLY(multiply_bytes, int, "+r", "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32")
