// What Hopper adds to mma.h: products by warpgroups, the bulk copy engine (TMA), memory barriers and clusters.
// A warpgroup is four warps. Addresses in local memory are 32-bit offsets.
#define WARPGROUP 128

// The launch says how large it is.
extern __shared__ ALIGNED_TO(1024) uint4 dynamic_memory[];

#define GIVE_UP_REGISTERS(left) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(left))
#define TAKE_REGISTERS(total) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(total))

// Numbered barriers, for some of a group's work items. LOCAL_BARRIER is number 0.

INLINE void meet_at(int number, int items) { asm volatile("bar.sync %0, %1;" :: "r"(number), "r"(items) : "memory"); }
INLINE void pass_by(int number, int items) { asm volatile("bar.arrive %0, %1;" :: "r"(number), "r"(items) : "memory"); }

// Memory barriers, of 8 bytes each. A phase ends when all have arrived, and all the bytes that are expected.

INLINE void set_up_barrier(uint barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(barrier), "r"(arrivals) : "memory");
}

INLINE void arrive(uint barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(barrier) : "memory");
}

// Once this work item's copy_async have finished.
INLINE void arrive_after_copies(uint barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" :: "r"(barrier) : "memory");
}

// Only the parity of the phase counts, and phase -1 has ended from the start.
INLINE void await_phase(uint barrier, int phase) {
  asm volatile("{ .reg .pred over; again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1; @!over bra again; }"
               :: "r"(barrier), "r"(phase & 1) : "memory");
}

// Starts a copy, and arrives at the barrier, which then expects its bytes.
INLINE void copy_bulk(uint4* to, const void* from, int bytes, uint barrier) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(bytes), "r"(barrier) : "memory");
}

// Between ordinary writes to local memory, and the copy engine or the matrix units.
#define PUBLISH_TO_ASYNC_UNITS() asm volatile("fence.proxy.async.shared::cta;" ::: "memory")

// Products. They read their operands from local memory, and run on while the warpgroup does.

#define BEGIN_PRODUCTS() asm volatile("wgmma.fence.sync.aligned;" ::: "memory")
#define COMMIT_PRODUCTS() asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory")
#define AWAIT_PRODUCTS(pending) asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(pending) : "memory")

// The compiler does not know that a sum changes until AWAIT_PRODUCTS. After this it reads no earlier value.
INLINE void settle(float& sum) { asm volatile("" : "+f"(sum) :: "memory"); }
INLINE void settle(int& sum) { asm volatile("" : "+r"(sum) :: "memory"); }

// Of rows of 128 bytes from a multiple of 1024, where piece p of row r lies at p ^ r % 8. Adding 1 moves it by a piece.
INLINE ulong describe_tile(uint4* tile) {
  const ulong swizzled = 1ULL << 62, eight_rows = 1024 / 16;
  return swizzled | eight_rows << 32 | eight_rows << 16 | (LOCAL_ADDRESS(tile) & 0x3ffff) / 16;
}

// These two multiply 64 rows by 64 columns, 16 halves deep.
#define SQUARE_PRODUCT \
  "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 { %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, " \
  "%14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31 }, "
#define FOUR_SUMS(j) "+f"(sums[j][0]), "+f"(sums[j][1]), "+f"(sums[j][2]), "+f"(sums[j][3])
#define SQUARE_SUMS \
  FOUR_SUMS(0), FOUR_SUMS(1), FOUR_SUMS(2), FOUR_SUMS(3), FOUR_SUMS(4), FOUR_SUMS(5), FOUR_SUMS(6), FOUR_SUMS(7)

// Without `adding`, the sums start from 0.
INLINE void multiply_tiles(float4* sums, ulong rows, ulong columns, bool adding) {
  asm volatile("{ .reg .pred adding; setp.ne.b32 adding, %34, 0; " SQUARE_PRODUCT "%32, %33, adding, 1, 1, 0, 0; }"
               : SQUARE_SUMS : "l"(rows), "l"(columns), "r"((int)adding));
}

// The rows are in registers, as mma.h has them. The tile is transposed: it has a row for each step of the depth.
INLINE void multiply_registers(float4* sums, uint4 rows, ulong tile) {
  asm volatile(SQUARE_PRODUCT "{ %32, %33, %34, %35 }, %36, 1, 1, 1, 1;"
               : SQUARE_SUMS : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "l"(tile));
}

// Clusters: groups that run together, and read each other's local memory

#define CLUSTER_BARRIER() asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory")

INLINE uint4 load_from_group(int rank, uint4* place) {
  uint there, a, b, c, d;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(there) : "r"(LOCAL_ADDRESS(place)), "r"(rank));
  asm volatile("ld.shared::cluster.v4.b32 { %0, %1, %2, %3 }, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(there));
  return VECTOR_FROM(uint, a, b, c, d);
}

// Quantized weights

// As copy_async, and what follows in memory is fetched into the cache.
INLINE void copy_ahead(uint4* to, const void* from) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" :: "r"(LOCAL_ADDRESS(to)), "l"(from) : "memory");
}

// A small number in the low bits of the half 1024, whose bits are 0x6400, adds its value to that.
INLINE uint less_offset(uint pair, uint offset) {
  asm("sub.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(offset));
  return pair;
}

// Each gives one of the word's pairs of neighbours.
INLINE uint halves_of_bytes(uint word, int pair) {
  return less_offset(__byte_perm(word ^ 0x80808080, 0x64, 0x4140 + 0x202 * pair), 0x64806480);
}
INLINE uint halves_of_nibbles(uint word, int pair) {
  return less_offset(__byte_perm(word, word >> 4, 0x400 + 0x101 * pair) & 0xf000f ^ 0x64086408, 0x64086408);
}

INLINE uint multiply_pairs(uint x, uint y) {
  asm("mul.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
  return x;
}
