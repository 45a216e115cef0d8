// A product for CPU devices. A work item gathers a block of rows into a tile, computing whatever was fused into them.
// It then passes over the tile once for each panel of columns.
//
// ROWS, VECTORS, WIDTH  the sums in registers: each row has that many vectors of that many columns
// TILE_ROWS, TILE_DEPTH the size of the tile, which lies on the stack. It has no rows if not even one fits
// Factor, Weights       the type of the tile's elements, and that of a vector of weights
// UNIT                  the depth that one step multiplies. It is more than 1 with either of these:
// PAIRS                   bytes are multiplied as pairs of shorts, which is one instruction on x86
// DOTS                    there are hardly any columns, so a vector holds partial sums of one
// COMPUTED              whether reading the source takes more than a load
// FEW_CHANNELS          whether they never fill a vector
// STRETCH               with few channels, the vector width for copying a whole row of the window. Otherwise 0
// PANEL_BYTES           of one panel in the buffer WEIGHTS, if they are worth prefetching. Otherwise 0
#include "loops.h"
#include "prefetch.h"
#include "product.h"

#define PANEL (VECTORS * WIDTH)
#define STEPS ((K + UNIT - 1) / UNIT)
#define PASS_ROWS (TILE_ROWS ? TILE_ROWS : ROWS)
#define IN_TILE(type, n, pointer) VECTOR_AT(__private, VECTOR_OF(type, n), pointer)
#define gather_row OWN(gather_row)

#if TILE_ROWS
INLINE void gather_row(PARAMETERS, Factor* row, int batch, int m) {
  LOCATE_WINDOW(m);
  for (int k = K; k < STEPS * UNIT; k++) row[k] = 0;
#if STRETCH
  #define RUN (WINDOW_WIDTH * CHANNELS)
  const int corner = ((image * SRC_HEIGHT + top) * SRC_WIDTH + left) * CHANNELS;
  if (top >= 0 && top + (WINDOW_HEIGHT - 1) * DILATION_Y < SRC_HEIGHT &&
      left >= 0 && left + WINDOW_WIDTH <= SRC_WIDTH) {
    for (int y = 0; y < WINDOW_HEIGHT; y++) {
      for (int start = 0; start < RUN; start += STRETCH) {
        const int k = min(start, RUN - STRETCH);
        IN_TILE(Factor, STRETCH, row + y * RUN + k) = read_stretch(corner + y * DILATION_Y * SRC_WIDTH * CHANNELS + k);
      }
    }
    return;
  }
#endif
  #pragma nounroll
  for (int tap = 0; tap < (POINTWISE ? 1 : K / CHANNELS); tap++) {
#if FEW_CHANNELS && !K_VARIES && !COMPUTED
    #pragma unroll
#else
    #pragma nounroll
#endif
    for (int start = 0; start < CHANNELS; start += GATHER) {
      const int channel = !K_VARIES && CHANNELS % GATHER ? min(start, CHANNELS - GATHER) : start;
      IN_TILE(Factor, GATHER, row + tap * CHANNELS + channel) = read_tap(m, tap, channel);
    }
  }
}
#endif

// read_row(r, k) gives a Step of one row, and multiply(a, b) its products with a vector of Weights.
#if PAIRS
#define Sums VECTOR_OF(int, WIDTH)
#define Step int
#define read_row(r, k) IN_TILE(int, 1, tile[r] + 2 * (k))
#elif DOTS
#define Sums VECTOR_OF(Sum, UNIT)
#define Step Sums
#define read_row(r, k) ((Sums*)tile[r])[k]
#else
#define Sums VECTOR_OF(Sum, WIDTH)
#define Step Sum
#if TILE_ROWS
#define read_row(r, k) tile[r][k]
#else
#define read_row(r, k) read_patch(base, k)
#endif
#endif

#if PAIRS && WIDTH == 8 && defined(__AVX2__)
#define multiply(a, b) __builtin_ia32_pmaddwd256(as_short16((int8)(a)), b)
#elif PAIRS
#define multiply(a, b) ((a << 16 >> 16) * (BITS_AS(Sums, b) << 16 >> 16) + (a >> 16) * (BITS_AS(Sums, b) >> 16))
#else
#define multiply(a, b) (a * b)
#endif

// While one panel is multiplied, the next is fetched into the cache a few bytes at each step.
#define PREFETCH_STEP ((PANEL_BYTES - 1) / (STEPS * ((PASS_ROWS + ROWS - 1) / ROWS)) + 1)

KERNEL {
  LEAVE_IF_IDLE();
  WAIT_FOR_INPUTS();
#if TILE_ROWS
  Factor tile[TILE_ROWS][TILE_DEPTH] ALIGNED_TO(128);
#endif
  LOCATE_BLOCK();
  const int last_row = min(first_row + BLOCK_ROWS, M), last_column = min(first_column + BLOCK_COLUMNS, N);
  for (int base = first_row; base < last_row; base += PASS_ROWS) {
    const int count = min(PASS_ROWS, last_row - base);
#if TILE_ROWS
    #pragma nounroll
    for (int r = 0; r < count; r++) gather_row(ARGUMENTS, tile[r], batch, base + r);
    for (int r = count; M % ROWS && r % ROWS; r++) {
      for (int k = 0; k < STEPS * UNIT; k++) tile[r][k] = 0;
    }
#else
    LOCATE_WINDOW(base);
#endif

    #pragma nounroll
    for (int n = first_column; n < last_column; n += PANEL) {
      #pragma nounroll
      for (int r = 0; r < count; r += ROWS) {
        Sums sums[ROWS][VECTORS];
        FOR_EACH(i, ROWS) FOR_EACH(j, VECTORS) sums[i][j] = 0;
        #pragma unroll 2
        for (int k = 0; k < STEPS; k++) {
#if PANEL_BYTES
          PREFETCH(WEIGHTS, (DIV(n, PANEL) + 1) * (size_t)PANEL_BYTES + (DIV(r, ROWS) * STEPS + k) * PREFETCH_STEP);
#endif
          Weights b[VECTORS];
          FOR_EACH(j, VECTORS) b[j] = read_weights(k, n, j * WIDTH);
          FOR_EACH(i, ROWS) {
            const Step a = read_row(r + i, k);
            FOR_EACH(j, VECTORS) sums[i][j] += multiply(a, b[j]);
          }
        }

        // One copy of the epilogue serves the whole block. It indexes another array, so that `sums` stays in registers.
        Sums finished[ROWS][VECTORS];
        FOR_EACH(i, ROWS) FOR_EACH(j, VECTORS) finished[i][j] = sums[i][j];
        #pragma nounroll
        for (int i = 0; i < min(ROWS, count - r); i++) {
#if VECTORS <= 3 && N_FACTOR % WIDTH == 0
          #pragma unroll
#else
          #pragma nounroll
#endif
          for (int j = 0; j < VECTORS; j++) {
#if DOTS
            Sum total = finished[i][j].s0;
            FOR_EACH(lane, UNIT - 1) total += LANE_OF(UNIT, finished[i][j], lane + 1);
#else
            const Sums total = finished[i][j];
#endif
            const int column = n + j * WIDTH;
            if (N_FACTOR % PANEL == 0 || column < N) write_dst(batch * M + base + r + i, column, total);
          }
        }
      }
    }
  }
}
