// A product of a few rows and quantized weights as they are stored, for any GPU. Its time is that of reading those, so
// a work item asks for all of its weights at once, in pieces of 16 bytes, and while earlier kernels still run.
//
// N, K, BITS    the weights' columns and depth, and the bits of each
// MATRICES      of weights: 1, or 2 whose sums are `joined`
// LANES         the work items that share the depth of each of their columns: a multiple of 4
// COLUMNS       of a work item
// SETS          of such work items in a group, which has one row of the source
// STAGED        whether the group first brings that row into local memory. Neighbouring lanes need parts far apart
// WIDTH         the columns that a work item writes
// IN_SHORTS     whether the source may be rounded, and NVIDIA's integer instructions used
// ZERO          an argument, whose value the compiler does not know
// read_weights  gives four words, from the number of the first
// NORMALISING   whether the source is multiplied by read_gains, and the sums by the norm_factor of its squares' sum
#include "loops.h"

#define BLOCK_COLUMNS (SETS * COLUMNS)
#define COLUMN_BLOCKS ((N + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS)
#define PER_WORD (32 / BITS)
#define PIECES (K / (4 * PER_WORD))
#define STEPS ((PIECES + LANES - 1) / LANES)
#define FOR_EACH_SUM FOR_EACH(matrix, MATRICES) FOR_EACH(j, COLUMNS)

#include "gemv_pieces.h"

// FAN_IN work items each add up some vectors of `count` partial sums, and then one adds up their totals.
#define FAN_IN 8
#define SUM_OF(four) ((LANE_OF(4, four, 0) + LANE_OF(4, four, 1)) + (LANE_OF(4, four, 2) + LANE_OF(4, four, 3)))
#define ADD_UP(totals, partials, count, own) { \
    float4 total = 0; \
    FOR_EACH(i, (count / 4 + FAN_IN - 1) / FAN_IN) { \
      if (count / 4 % FAN_IN == 0 || i * FAN_IN + own < count / 4) \
        total += LOAD_LOCAL(float, 4, partials, 4 * (i * FAN_IN + own)); \
    } \
    totals[own] = SUM_OF(total); \
  }
#define TOTAL_OF(totals) SUM_OF((LOAD_LOCAL(float, 4, totals, 0) + LOAD_LOCAL(float, 4, totals, 4)))

// Sets `to` to one vector of factors from the source. If it `counts`, its squares are added up.
#if NORMALISING
#define READ_FACTORS(to, place, counts) \
  const float4 elements = read_src(row, 4 * (place)); \
  to = elements * read_gains(4 * (place)); \
  FOR_EACH(i, 4) squares += (counts) ? LANE_OF(4, elements, i) * LANE_OF(4, elements, i) : 0.0f
#else
#define READ_FACTORS(to, place, counts) to = read_src(row, 4 * (place))
#endif
// So that neighbouring lanes read different banks.
#define SWIZZLED(place) ((place) ^ ((place) >> 3 & (PER_WORD - 1)))

KERNEL {
  LOCAL_MEMORY float partials[MATRICES * BLOCK_COLUMNS][LANES] ALIGNED_TO(16);
  LOCAL_MEMORY float totals[MATRICES * BLOCK_COLUMNS][FAN_IN] ALIGNED_TO(16);
#if NORMALISING
  LOCAL_MEMORY float partial_squares[GROUP_SIZE] ALIGNED_TO(16);
  LOCAL_MEMORY float total_squares[FAN_IN] ALIGNED_TO(16);
#endif
#if STAGED
  LOCAL_MEMORY float4 source[K / 4];
#endif
  const int row = DIV(group_id(), COLUMN_BLOCKS), first_column = MOD(group_id(), COLUMN_BLOCKS) * BLOCK_COLUMNS;
  const int lane = MOD(local_id(), LANES), own_column = DIV(local_id(), LANES) * COLUMNS;
  uint4 pieces[STEPS][MATRICES][COLUMNS];
  float scales[STEPS][MATRICES][COLUMNS], sums[MATRICES][COLUMNS], squares = 0;
  FOR_EACH(step, STEPS) FOR_EACH_SUM {
    const int n = min(first_column + own_column + j, N - 1), piece = min(step * LANES + lane, PIECES - 1);
    pieces[step][matrix][j] = read_weights(matrix, 4 * (n * PIECES + piece));
    scales[step][matrix][j] = read_scale(matrix, n, piece * 4 * PER_WORD);
  }
  WAIT_FOR_INPUTS();

#if STAGED
  FOR_EACH(turn, (K / 4 + GROUP_SIZE - 1) / GROUP_SIZE) {
    const int place = turn * GROUP_SIZE + local_id();
    const bool real = K / 4 % GROUP_SIZE == 0 || place < K / 4;
    float4 factors;
    READ_FACTORS(factors, real ? place : 0, real);
    if (real) source[SWIZZLED(place)] = factors;
  }
  LOCAL_BARRIER();
#endif
  FOR_EACH_SUM sums[matrix][j] = 0;
  FOR_EACH(step, STEPS) {
    const int piece = step * LANES + lane;
    const bool real = PIECES % LANES == 0 || piece < PIECES;
    float4 factors[PER_WORD];
    FOR_EACH(part, PER_WORD) {
      const int place = min(piece, PIECES - 1) * PER_WORD + part;
#if STAGED
      factors[part] = source[SWIZZLED(place)];
#else
      READ_FACTORS(factors[part], place, real && own_column == 0);
#endif
    }
    PREPARE_FACTORS();
    FOR_EACH_SUM {
      Products products = 0;
      ADD_PRODUCTS(products, pieces[step][matrix][j]);
      if (real) sums[matrix][j] += products * (UNIT * scales[step][matrix][j]);
    }
  }

  FOR_EACH_SUM partials[matrix * BLOCK_COLUMNS + own_column + j][lane] = sums[matrix][j];
#if NORMALISING
  partial_squares[local_id()] = squares;
#endif
  LOCAL_BARRIER();
  FOR_EACH(turn, (MATRICES * BLOCK_COLUMNS * FAN_IN + GROUP_SIZE - 1) / GROUP_SIZE) {
    const int place = turn * GROUP_SIZE + local_id(), sum = DIV(place, FAN_IN), own = MOD(place, FAN_IN);
    if (sum < MATRICES * BLOCK_COLUMNS) ADD_UP(totals[sum], partials[sum], LANES, own);
  }
#if NORMALISING
  FOR_EACH(turn, (FAN_IN + GROUP_SIZE - 1) / GROUP_SIZE) {
    const int own = (turn + 1) * GROUP_SIZE - 1 - local_id();
    if (own < FAN_IN) ADD_UP(total_squares, partial_squares, GROUP_SIZE, own);
  }
#endif
  LOCAL_BARRIER();

  const int column = WIDTH * local_id();
  if (column >= BLOCK_COLUMNS || first_column + column >= N) return;
#if NORMALISING
  const float factor = norm_factor(TOTAL_OF(total_squares));
#else
  const float factor = 1;
#endif
  float results[MATRICES][WIDTH];
  FOR_EACH(matrix, MATRICES) FOR_EACH(j, WIDTH) {
    results[matrix][j] = TOTAL_OF(totals[matrix * BLOCK_COLUMNS + column + j]) * factor;
  }
  write_dst(row, first_column + column,
            joined(LOAD_PRIVATE(float, WIDTH, results[0], 0), LOAD_PRIVATE(float, WIDTH, results[MATRICES - 1], 0)));
}
