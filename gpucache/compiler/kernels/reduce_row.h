// One reduction of reduce_rows.c, which includes this once for each.
//
// Total, IDENTITY, combine  the reduction
// result, rounded           where its result goes, and what makes that the same as a stored one
// partials                  as in across_lanes.h
#define Totals VECTOR_OF(Total, WIDTH)

{
  Totals totals = IDENTITY;
#if MAX_LENGTH <= 8 * LANES * WIDTH
  UNROLL
#endif
  for (int base = 0; base < LENGTH - LENGTH % WIDTH; base += LANES * WIDTH) {
    const int column = base + lane * WIDTH;
    if (column < LENGTH) totals = combine(totals, read_src(row, column));
  }
#if SHIFTS_TAIL
  // Of the last vector, only the new lanes count.
  const Totals with_last = combine(totals, read_src(row, LAST_COLUMN));
  #define total_of_lane(i) ((i) < WIDTH - LENGTH % WIDTH ? LANE_OF(WIDTH, totals, i) : LANE_OF(WIDTH, with_last, i))
#else
  #define total_of_lane(i) LANE_OF(WIDTH, totals, i)
#endif
  Total total = total_of_lane(0);
  UNROLL_BY(WIDTH) for (int i = 1; i < WIDTH; i++) total = combine(total, total_of_lane(i));
#if HAS_TAIL
  for (int column = LENGTH - LENGTH % WIDTH; column < LENGTH; column++) {
    total = combine(total, read_element(row, column));
  }
#endif
#if LANES > 1
  #include "across_lanes.h"
#endif
  result = rounded(total);
}
