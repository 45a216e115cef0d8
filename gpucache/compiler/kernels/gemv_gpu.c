// A product of a few rows and quantized weights as they are stored, for any GPU. Its time is that of reading those, so
// a work item asks for all of its weights at once, in pieces of 16 bytes, and while earlier kernels still run.
//
// LANES    the work items that share the depth of each of their columns
// COLUMNS  of a work item
// SETS     of such work items in a group, which has one row of the source
#include "product.h"

#define BLOCK_ROWS 1
#define BLOCK_COLUMNS (SETS * COLUMNS)
#define PER_WORD (32 / BITS)
#define PIECES (K / (4 * PER_WORD))
#define STEPS ((PIECES + LANES - 1) / LANES)
#define FAN_IN 8
#define FOR_EACH(i, count) UNROLL for (int i = 0; i < count; i++)

// Converting an integer is slow. But the bits of one, left where they lie in a float of a suitable exponent, add its
// value to that float's.
#define SIGN (1 << (BITS - 1))
#define AMONG_16(bits, shift) \
  (BITS_AS(float, ((bits) & (2U * SIGN - 1) << (shift)) ^ ((150U - (shift)) << 23 | SIGN << (shift))) - ((1 << (23 - (shift))) + SIGN))
#define WEIGHT(word, i) AMONG_16((word) >> ((i) * BITS & 16), (i) * BITS & 15)

KERNEL {
  LOCAL_MEMORY float partials[BLOCK_COLUMNS][LANES | 1], totals[BLOCK_COLUMNS][FAN_IN + 1];
  LOCATE_BLOCK();
  const int lane = MOD(local_id(), LANES), own_column = DIV(local_id(), LANES) * COLUMNS;
  uint4 pieces[STEPS][COLUMNS];
  float scales[STEPS][COLUMNS], sums[COLUMNS];
  FOR_EACH(step, STEPS) FOR_EACH(j, COLUMNS) {
    const int n = min(first_column + own_column + j, N - 1), piece = min(step * LANES + lane, PIECES - 1);
    pieces[step][j] = LOAD(uint, 4, WEIGHTS, 4 * (n * PIECES + piece));
    scales[step][j] = read_scale(n, piece * 4 * PER_WORD);
  }
  WAIT_FOR_INPUTS();

  FOR_EACH(j, COLUMNS) sums[j] = 0;
  FOR_EACH(step, STEPS) {
    const int piece = step * LANES + lane;
    float products[COLUMNS];
    FOR_EACH(j, COLUMNS) products[j] = 0;
    FOR_EACH(part, PER_WORD) {
      const float4 factors = read_src(first_row, 4 * (min(piece, PIECES - 1) * PER_WORD + part));
      FOR_EACH(j, COLUMNS) FOR_EACH(i, 4) {
        const uint word = LANE_OF(4, pieces[step][j], 4 * part / PER_WORD);
        products[j] += LANE_OF(4, factors, i) * WEIGHT(word, 4 * part % PER_WORD + i);
      }
    }
    FOR_EACH(j, COLUMNS) if (PIECES % LANES == 0 || piece < PIECES) sums[j] += products[j] * scales[step][j];
  }

  FOR_EACH(j, COLUMNS) partials[own_column + j][lane] = sums[j];
  LOCAL_BARRIER();
  for (int place = local_id(); place < BLOCK_COLUMNS * FAN_IN; place += GROUP_SIZE) {
    const int column = DIV(place, FAN_IN), first = MOD(place, FAN_IN);
    float total = 0;
    UNROLL for (int base = 0; base < LANES; base += FAN_IN) {
      if (LANES % FAN_IN == 0 || base + first < LANES) total += partials[column][base + first];
    }
    totals[column][first] = total;
  }
  LOCAL_BARRIER();
  const int column = 4 * local_id();
  if (column >= BLOCK_COLUMNS || first_column + column >= N) return;
  float results[4];
  FOR_EACH(j, 4) {
    results[j] = 0;
    FOR_EACH(i, FAN_IN) results[j] += totals[column + j][i];
  }
  write_dst(first_row, first_column + column, LOAD_PRIVATE(float, 4, results, 0));
}
