// A product with quantized weights as they are stored, for CPU devices. Vectors run along the rows, and weights are
// read one at a time. For each CHUNK of the depth the source is transposed, and STEP columns at a time are widened.
//
// WIDTH    the elements in a vector
// VECTORS  of rows in a set. The registers hold their sums for STEP columns
// SETS     in a block, whose BLOCK_COLUMNS are a multiple of STEP and of 8
#include "stored_cpu.h"

#define SET (VECTORS * WIDTH)
#define BLOCK_ROWS (SETS * SET)
#define Lanes VECTOR_OF(float, WIDTH)
#define ELEMENTS(vectors) ((float*)(vectors))

KERNEL {
  LEAVE_IF_IDLE();
  LOCATE_BLOCK();
  Lanes tile[SETS][CHUNK][VECTORS], totals[SETS][BLOCK_COLUMNS][VECTORS];
  float16 weights[STEP][CHUNK / 16];
  const int rows = min(BLOCK_ROWS, M - first_row), sets = DIV(rows + SET - 1, SET);
  const int columns = min(BLOCK_COLUMNS, N - first_column);
  LOOP (int set = 0; set < sets; set++) {
    LOOP (int c = 0; c < BLOCK_COLUMNS; c++) FOR_EACH(j, VECTORS) totals[set][c][j] = 0;
  }

  LOOP (int first = 0; first < K; first += CHUNK) {
    LOOP (int r = 0; r < sets * SET; r++) {
      FOR_EACH_FACTOR(min(first_row + r, M - 1), first, CHUNK,
                      ELEMENTS(tile[DIV(r, SET)][place])[MOD(r, SET)] = factor);
    }
    LOOP (int c = 0; c < columns; c += STEP) {
      LOOP (int i = 0; i < STEP; i++) {
        const int n = min(first_column + c + i, N - 1);
        FOR_EACH(line, (CHUNK / 8 * BITS + 63) / 64) PREFETCH(ROW_OF_WEIGHTS(n + STEP), first / 8 * BITS + 64 * line);
        FOR_EACH(k, CHUNK / 16) {
          weights[i][k] = read_span(ROW_OF_WEIGHTS(n), first + k / 2 * SPAN, k % 2) * read_scale(n, first + 16 * k);
        }
      }
      LOOP (int set = 0; set < sets; set++) {
        Lanes sums[STEP][VECTORS];
        FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) sums[i][j] = totals[set][c + i][j];
        #pragma unroll 2
        for (int k = 0; k < CHUNK; k++) {
          FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) sums[i][j] += ELEMENTS(weights[i])[k] * tile[set][k][j];
        }
        FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) totals[set][c + i][j] = sums[i][j];
      }
    }
  }

  LOOP (int r = 0; r < rows; r++) {
    LOOP (int c = 0; c < columns; c += 8) {
      float8 results;
      FOR_EACH(lane, 8) ELEMENTS(&results)[lane] = ELEMENTS(totals[DIV(r, SET)][c + lane])[MOD(r, SET)];
      write_dst(first_row + r, first_column + c, results);
    }
  }
}
