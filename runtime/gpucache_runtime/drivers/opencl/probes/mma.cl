// The matrix instructions of sm_80, and the copies that feed them.
__kernel void mma(__global uint4* data) {
  __local uint4 tile[32];
  const uint place = (uint)(size_t)&tile[get_local_id(0)];
  uint a, b, c, d;
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;" :: "r"(place), "l"(data) : "memory");
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 { %0, %1, %2, %3 }, [%4];"
                   : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(place) : "memory");
  __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
                   "{ %0, %1, %2, %3 }, { %4, %4, %4, %4 }, { %4, %4 }, { %0, %1, %2, %3 };"
                   : "+r"(a), "+r"(b), "+r"(c), "+r"(d) : "r"(place));
  *data = (uint4)(a, b, c, d);
}
