// A product for any GPU.
//
// ROWS, WIDTH           the sums that a work item holds in registers
// THREADS_M, THREADS_N  the work items of a group, along the rows and the columns
// SPLIT                 the work items that share the depth of each of those
// STEP                  the depth that a work item reads at once
// CHUNK                 the depth that the group first gathers into local memory, so that whatever was fused into the
//                       rows is computed once. 0 for none
// BY_COLUMNS            whether the weights come from read_column, a STEP at a time, and not from read_weights
// GATHERS_COLUMNS       whether the group gathers a CHUNK of those too, so that each is widened once
// Factor, widened       the type that is multiplied and summed, and its conversion to Sum
// add_product           adds a Factor times a vector of them to another
#include "product.h"

#define BLOCK_ROWS (ROWS * THREADS_M)
#define BLOCK_COLUMNS (WIDTH * THREADS_N)
#define Factors VECTOR_OF(Factor, WIDTH)
#if CHUNK
#define DEPTH CHUNK
#define RAGGED (CHUNK % (SPLIT * STEP) || K_FACTOR % CHUNK)
#else
#define DEPTH K
#define RAGGED (K_FACTOR % (SPLIT * STEP))
#endif

KERNEL {
  WAIT_FOR_INPUTS();
#if CHUNK
  // Rows are a little longer than they need be, so that they start in different banks.
  LOCAL_MEMORY Factor tile[BLOCK_ROWS][CHUNK + 4] ALIGNED_TO(32);
#endif
#if GATHERS_COLUMNS
  LOCAL_MEMORY Factor columns[WIDTH][THREADS_N][CHUNK + 4] ALIGNED_TO(32);
#endif
#if SPLIT > 1
  LOCAL_MEMORY Factors partials[SPLIT][BLOCK_ROWS * THREADS_N];
#endif
  LOCATE_BLOCK();
  const int tx = MOD(local_id(), THREADS_N), ty = MOD(DIV(local_id(), THREADS_N), THREADS_M);
  const int part = DIV(local_id(), THREADS_M * THREADS_N);
  const int n = min(first_column + tx * WIDTH, (N - 1) / WIDTH * WIDTH);
  Factors sums[ROWS];
  const Factor zero = 0;
  UNROLL for (int i = 0; i < ROWS; i++) sums[i] = zero;

  for (int start = 0; start < K; start += DEPTH) {
#if CHUNK
    #define PIECES (BLOCK_ROWS * CHUNK / GATHER)
    if (CHUNK < K) LOCAL_BARRIER();
    UNROLL_BY(GATHERS_IN_FLIGHT) for (int base = 0; base < PIECES; base += GROUP_SIZE) {
      const int piece = base + local_id();
      const int r = DIV(piece, CHUNK / GATHER), offset = MOD(piece, CHUNK / GATHER) * GATHER;
      const int m = min(first_row + r, M - 1), k = K_FACTOR % CHUNK ? min(start + offset, K - GATHER) : start + offset;
      LOCATE_WINDOW(m);
      if (PIECES % GROUP_SIZE == 0 || piece < PIECES) STORE_LOCAL(Factor, GATHER, tile[r], offset, read_patch(m, k));
    }
#if GATHERS_COLUMNS
    #define COLUMN_PIECES (BLOCK_COLUMNS * CHUNK / STEP)
    UNROLL_BY(8) for (int base = 0; base < COLUMN_PIECES; base += GROUP_SIZE) {
      const int piece = base + local_id(), c = DIV(piece, CHUNK / STEP), offset = MOD(piece, CHUNK / STEP) * STEP;
      const int column = min(first_column + c, N - 1);
      const int k = K_FACTOR % CHUNK ? min(start + offset, K - STEP) : start + offset;
      if (COLUMN_PIECES % GROUP_SIZE == 0 || piece < COLUMN_PIECES) {
        STORE_LOCAL(Factor, STEP, columns[MOD(c, WIDTH)][DIV(c, WIDTH)], offset, read_column(k, column));
      }
    }
#endif
    LOCAL_BARRIER();
#endif
    UNROLL_BY(STEPS_IN_FLIGHT) for (int base = 0; base < DEPTH; base += SPLIT * STEP) {
      const int offset = base + part * STEP, k = start + offset;
#if RAGGED
      if (offset >= DEPTH || k >= K) continue;
#endif
      Factors b[STEP];
#if BY_COLUMNS
      Factor lanes[STEP][WIDTH];
      UNROLL for (int i = 0; i < WIDTH; i++) {
#if GATHERS_COLUMNS
        const VECTOR_OF(Factor, STEP) column = LOAD_LOCAL(Factor, STEP, columns[i][tx], offset);
#else
        const VECTOR_OF(Factor, STEP) column = read_column(k, min(n + i, N - 1));
#endif
        UNROLL for (int j = 0; j < STEP; j++) lanes[j][i] = LANE_OF(STEP, column, j);
      }
      UNROLL for (int j = 0; j < STEP; j++) b[j] = LOAD_PRIVATE(Factor, WIDTH, lanes[j], 0);
#else
      UNROLL for (int j = 0; j < STEP; j++) b[j] = read_weights(k + j, 0, n);
#endif
      UNROLL for (int i = 0; i < ROWS; i++) {
#if CHUNK
        const VECTOR_OF(Factor, STEP) a = LOAD_LOCAL(Factor, STEP, tile[ty + i * THREADS_M], offset);
#else
        const int m = min(first_row + ty + i * THREADS_M, M - 1);
        LOCATE_WINDOW(m);
        const VECTOR_OF(Factor, STEP) a = read_patch(m, k);
#endif
        UNROLL for (int j = 0; j < STEP; j++) add_product(sums[i], LANE_OF(STEP, a, j), b[j]);
      }
    }
  }

#if SPLIT > 1
  UNROLL for (int i = 0; i < ROWS; i++) partials[part][(ty + i * THREADS_M) * THREADS_N + tx] = sums[i];
  LOCAL_BARRIER();
  for (int base = 0; base < BLOCK_ROWS * THREADS_N; base += GROUP_SIZE) {
    const int place = base + local_id();
    const int m = first_row + DIV(place, THREADS_N), column = first_column + MOD(place, THREADS_N) * WIDTH;
    if (place >= BLOCK_ROWS * THREADS_N || m >= M || column >= N) return;
    VECTOR_OF(Sum, WIDTH) total = 0;
    UNROLL_BY(PARTS_IN_FLIGHT) for (int other = 0; other < SPLIT; other++) total += widened(partials[other][place]);
    write_dst(batch * M + m, column, total);
  }
#else
  if (first_column + tx * WIDTH >= N) return;
  // All that the epilogue reads is asked for before anything is stored.
  VECTOR_OF(Result, WIDTH) results[ROWS];
  UNROLL for (int i = 0; i < ROWS; i++) {
    const int m = min(first_row + ty + i * THREADS_M, M - 1);
    results[i] = epilogue(batch * M + m, n, widened(sums[i]));
  }
  UNROLL for (int i = 0; i < ROWS; i++) {
    const int m = first_row + ty + i * THREADS_M;
    if (m < M) store_dst(batch * M + m, n, results[i]);
  }
#endif
}
