// NVIDIA's matrix instructions, for sm_80 and later. Addresses in local memory are 32-bit offsets.
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))
#define COMMIT_COPIES() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(pending) __asm__ volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")

// Starts copying 16 bytes, or zeros.
INLINE void copy_async(__local uint4* to, __global const void* from, bool real) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(real ? 16 : 0) : "memory");
}

// Four matrices of 8 rows by 16 bytes. Each work item of the warp names one row.
INLINE uint4 load_fragments(__local uint4* row) {
  uint a, b, c, d;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 { %0, %1, %2, %3 }, [%4];"
                   : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(LOCAL_ADDRESS(row)) : "memory");
  return (uint4)(a, b, c, d);
}

// Each adds 16 rows times 8 columns, 32 bytes deep.
INLINE float4 multiply_halves(float4 sums, uint4 a, uint2 b) {
  float x = sums.x, y = sums.y, z = sums.z, w = sums.w;
  __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                   "{ %0, %1, %2, %3 }, { %4, %5, %6, %7 }, { %8, %9 }, { %0, %1, %2, %3 };"
                   : "+f"(x), "+f"(y), "+f"(z), "+f"(w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return (float4)(x, y, z, w);
}

INLINE int4 multiply_bytes(int4 sums, uint4 a, uint2 b) {
  int x = sums.x, y = sums.y, z = sums.z, w = sums.w;
  __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
                   "{ %0, %1, %2, %3 }, { %4, %5, %6, %7 }, { %8, %9 }, { %0, %1, %2, %3 };"
                   : "+r"(x), "+r"(y), "+r"(z), "+r"(w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return (int4)(x, y, z, w);
}
