// A product of a few rows and quantized weights as they are stored, for CPU devices. Vectors run along the depth.
//
// BLOCKWISE  whether a column has several scales
// AHEAD      the bytes from the weights that are read to those that are prefetched
#include "stored_cpu.h"

#define BLOCK_ROWS 1
#define COLUMNS 4

KERNEL {
  LEAVE_IF_IDLE();
  LOCATE_BLOCK();
  float16 source[K / 16];
  FOR_EACH_FACTOR(first_row, 0, K, ((float*)source)[place] = factor);
  LOOP (int n = first_column; n < min(first_column + BLOCK_COLUMNS, N); n += COLUMNS) {
    float16 sums[COLUMNS];
    FOR_EACH(j, COLUMNS) sums[j] = 0;
    LOOP (int k = 0; k < K; k += SPAN) {
      // The hardware would lose track of several short rows.
      FOR_EACH(line, BITS / 4) PREFETCH(ROW_OF_WEIGHTS(n), AHEAD + k * COLUMNS / 8 * BITS + 64 * line);
      FOR_EACH(j, COLUMNS) {
        const int column = N % COLUMNS ? min(n + j, N - 1) : n + j;
        const float16 first = read_span(ROW_OF_WEIGHTS(column), k, 0), second = read_span(ROW_OF_WEIGHTS(column), k, 1);
#if BLOCKWISE
        sums[j] += (first * source[k / 16] + second * source[k / 16 + 1]) * read_scale(column, k);
#else
        sums[j] += first * source[k / 16];
        sums[j] += second * source[k / 16 + 1];
#endif
      }
    }
    float4 totals;
    FOR_EACH(j, COLUMNS) {
      const float4 *quarters = (float4*)&sums[j], four = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
      ((float*)&totals)[j] = (four.x + four.y + four.z + four.w) * (BLOCKWISE ? 1 : read_scale(min(n + j, N - 1), 0));
    }
    write_dst(first_row, n, totals);
  }
}
