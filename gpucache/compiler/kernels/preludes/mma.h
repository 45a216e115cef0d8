// NVIDIA's matrix instructions, for sm_80 and later. Addresses in local memory are 32-bit offsets.
#define COMMIT_COPIES() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")

// Starts copying 16 bytes, or zeros.
INLINE void copy_async(IN_LOCAL uint4* to, IN_GLOBAL const void* from, bool real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(real ? 16 : 0) : "memory");
}

// Four matrices of 8 rows by 16 bytes. Each work item of the warp names one row.
INLINE uint4 load_fragments(IN_LOCAL uint4* row) {
  uint a, b, c, d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 { %0, %1, %2, %3 }, [%4];"
                   : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(LOCAL_ADDRESS(row)) : "memory");
  return VECTOR_FROM(uint, a, b, c, d);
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
