// A product of halves or of bytes on NVIDIA's matrix units. Both operands stream through tiles of local memory, in
// pieces of 16 bytes along the depth.
//
// ROWS, COLUMNS     the sums that a warp holds
// WARPS_M, WARPS_N  the warps of a group, along the rows and the columns
// SPLIT             the warps that share the depth of each of those
// CHUNK, STAGES     the depth of a tile, and how many tiles take turns
// TILES             at least STAGES, and enough to hold the partial sums of a split depth
// WIDTH             the neighbouring columns that a work item writes
// COPY_SRC          whether the source is copied. Otherwise it is read with read_src
// COPY_WEIGHTS      the same for the second operand, of which read_weights gives GATHER_WEIGHTS at a time
#include "matrix_operands.h"

#define BLOCK_ROWS (ROWS * WARPS_M)
#define BLOCK_COLUMNS (COLUMNS * WARPS_N)
#define PIECES (CHUNK / PIECE)
#define AHEAD (ALL_AT_ONCE ? STAGES : STAGES - 1)
#define FIRST_FETCHES (K_VARIES ? min(AHEAD, CHUNKS) : AHEAD)
#define SPAN (4 * WIDTH)
#define Fragment VECTOR_OF(Sum, 4)
#define Tile OWN(Tile)
#define fetch_rows OWN(fetch_rows)
#define fetch_columns OWN(fetch_columns)

#if K_VARIES
#define ALL_AT_ONCE 0
#else
#define ALL_AT_ONCE (STAGES == CHUNKS)
#endif

#if INTEGER
#define pack(lanes) BITS_AS(uint4, CONVERT_TO(char16, LOAD_PRIVATE(int, 16, lanes, 0)))
#define multiply multiply_bytes
#else
#define pack(lanes) BITS_AS(uint4, pack_half8(LOAD_PRIVATE(float, 8, lanes, 0)))
#define multiply multiply_halves
#endif

#if K_VARIES
// A read is long then, and with a branch around it each would wait for the one before.
#define GATHER_PART(at, count, elements) \
  const int k = min(at, K - count); \
  const VECTOR_OF(Sum, count) part = elements; \
  STORE_PRIVATE(Sum, count, lanes, lane, at < K ? part : (VECTOR_OF(Sum, count))(0))
#else
#define GATHER_PART(at, count, elements) \
  const int k = at; \
  STORE_PRIVATE(Sum, count, lanes, lane, k < K ? elements : (VECTOR_OF(Sum, count))(0))
#endif

// Fills a piece that starts at the depth `first`. `elements` gives `count` of them, from the depth k.
#define GATHER_PIECE(place, first, count, elements) { \
    Sum lanes[PIECE]; \
    UNROLL for (int lane = 0; lane < PIECE; lane += count) { \
      GATHER_PART(first + lane, count, elements); \
    } \
    *place = pack(lanes); \
  }

// The rows of the first operand, and then the columns of the second. The spare piece puts eight in different banks.
typedef uint4 Tile[BLOCK_ROWS + BLOCK_COLUMNS][PIECES + 1];

INLINE void fetch_rows(PARAMETERS, IN_LOCAL Tile* tiles, int batch, int first_row, int chunk) {
  UNROLL for (int base = 0; base < BLOCK_ROWS * PIECES; base += GROUP_SIZE) {
    const int r = DIV(base + local_id(), PIECES), piece = MOD(local_id(), PIECES);
    if (BLOCK_ROWS * PIECES % GROUP_SIZE && r >= BLOCK_ROWS) continue;
    IN_LOCAL uint4* place = &tiles[MOD(chunk, STAGES)][r][piece];
    const int m = min(first_row + r, M - 1), first = chunk * CHUNK + piece * PIECE;
    LOCATE_WINDOW(m);
#if !COPY_SRC
    GATHER_PIECE(place, first, GATHER, read_patch(m, k));
#else
    COPY_ROW_PIECE(place, m, chunk, first);
#endif
  }
}

// Columns are shuffled within each SPAN, so that a work item ends up with the sums of WIDTH neighbours.
INLINE void fetch_columns(PARAMETERS, IN_LOCAL Tile* tiles, int batch, int first_column, int chunk) {
  UNROLL for (int base = 0; base < BLOCK_COLUMNS * PIECES; base += GROUP_SIZE) {
    const int r = DIV(base + local_id(), PIECES), piece = MOD(local_id(), PIECES);
    if (BLOCK_COLUMNS * PIECES % GROUP_SIZE && r >= BLOCK_COLUMNS) continue;
    IN_LOCAL uint4* place = &tiles[MOD(chunk, STAGES)][BLOCK_ROWS + r][piece];
    const int shuffled = (r & -SPAN) + MOD(r >> 1, 4) * WIDTH + MOD(r >> 3, WIDTH / 2) * 2 + (r & 1);
    const int n = min(first_column + shuffled, N - 1), first = chunk * CHUNK + piece * PIECE;
#if COPY_WEIGHTS
    const bool real = K % CHUNK == 0 || first < K;
    copy_async(place, WEIGHTS + (real ? WEIGHTS_AT(n, first) : 0), real);
#else
    GATHER_PIECE(place, first, GATHER_WEIGHTS, read_weights(batch, n, k));
#endif
  }
}

#define FOR_EACH_FRAGMENT UNROLL for (int i = 0; i < ROWS / 16; i++) UNROLL for (int j = 0; j < COLUMNS / 8; j++)

KERNEL {
  LOCAL_MEMORY Tile tiles[TILES];
  LOCATE_BLOCK();
  const int member = MOD(local_id(), 32), warp = DIV(local_id(), 32), part = DIV(warp, WARPS_M * WARPS_N);
  const int warp_row = MOD(DIV(warp, WARPS_N), WARPS_M) * ROWS, warp_column = MOD(warp, WARPS_N) * COLUMNS;
  Fragment sums[ROWS / 16][COLUMNS / 8];
  FOR_EACH_FRAGMENT sums[i][j] = 0;

  // Constant weights are on their way while the kernel before this one still runs.
#if !COPY_WEIGHTS
  WAIT_FOR_INPUTS();
#endif
  for (int next = 0; next < FIRST_FETCHES; next++) fetch_columns(ARGUMENTS, tiles, batch, first_column, next);
#if COPY_WEIGHTS
  WAIT_FOR_INPUTS();
#endif
  LET_NEXT_START();
  for (int next = 0; next < AHEAD; next++) {
    if (next < FIRST_FETCHES) fetch_rows(ARGUMENTS, tiles, batch, first_row, next);
    if (!ALL_AT_ONCE) COMMIT_COPIES();
  }

#if ALL_AT_ONCE
  COMMIT_COPIES();
  AWAIT_COPIES(0);
  LOCAL_BARRIER();
  #pragma unroll
#else
  #pragma unroll 1
#endif
  for (int current = 0; current < CHUNKS; current++) {
#if !ALL_AT_ONCE
    AWAIT_COPIES(AHEAD - 1);
    LOCAL_BARRIER();
    if (current + AHEAD < CHUNKS) {
      fetch_columns(ARGUMENTS, tiles, batch, first_column, current + AHEAD);
      fetch_rows(ARGUMENTS, tiles, batch, first_row, current + AHEAD);
    }
    COMMIT_COPIES();
#endif
    const int stage = MOD(current, STAGES);
    UNROLL for (int base = 0; base < PIECES; base += 2 * SPLIT) {
      const int piece = base + 2 * part;
      uint4 b[COLUMNS / 16];
      UNROLL for (int j = 0; j < COLUMNS / 16; j++) {
        const int r = BLOCK_ROWS + warp_column + j * 16 + (member & 7) + (member >> 4) * 8;
        b[j] = load_fragments(&tiles[stage][r][piece + (member >> 3 & 1)]);
      }
      UNROLL for (int i = 0; i < ROWS / 16; i++) {
        const uint4 a = load_fragments(&tiles[stage][warp_row + i * 16 + (member & 15)][piece + (member >> 4)]);
        UNROLL for (int j = 0; j < COLUMNS / 8; j++) sums[i][j] = multiply(sums[i][j], a, b[j / 2], j & 1);
      }
    }
  }

#if SPLIT > 1
  IN_LOCAL Fragment* partials = (IN_LOCAL Fragment*)tiles + MOD(local_id(), GROUP_SIZE / SPLIT);
  #define PARTIAL(part) partials[((((part) - 1) * (ROWS / 16) + i) * (COLUMNS / 8) + j) * (GROUP_SIZE / SPLIT)]
  LOCAL_BARRIER();
  if (part > 0) FOR_EACH_FRAGMENT PARTIAL(part) = sums[i][j];
  LOCAL_BARRIER();
  if (part > 0) return;
  UNROLL for (int other = 1; other < SPLIT; other++) FOR_EACH_FRAGMENT sums[i][j] += PARTIAL(other);
#endif

  UNROLL for (int j = 0; j < COLUMNS / SPAN; j++) {
    const int n = first_column + warp_column + j * SPAN + (member & 3) * WIDTH;
    if (n >= N) continue;
    // All that the epilogue reads is asked for before anything is stored.
    VECTOR_OF(Result, WIDTH) results[ROWS / 8];
    UNROLL for (int i = 0; i < ROWS / 8; i++) {
      const int m = min(first_row + warp_row + i * 8 + (member >> 2), M - 1);
      Sum lanes[WIDTH];
      UNROLL for (int lane = 0; lane < WIDTH; lane++) {
        const Fragment fragment = sums[i / 2][j * (WIDTH / 2) + lane / 2];
        lanes[lane] = LANE_OF(4, fragment, i % 2 * 2 + lane % 2);
      }
      results[i] = epilogue(batch * M + m, n, centred(LOAD_PRIVATE(Sum, WIDTH, lanes, 0), n));
    }
    UNROLL for (int i = 0; i < ROWS / 8; i++) {
      const int m = first_row + warp_row + i * 8 + (member >> 2);
      if (m < M) store_dst(batch * M + m, n, results[i]);
    }
  }
}
