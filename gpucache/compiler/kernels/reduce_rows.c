// Reductions along contiguous rows, one after another, and then either each row's one result or all its elements.
//
// ROWS, LENGTH        of the source
// MAX_LENGTH          the bound of LENGTH, which may vary
// WIDTH, STORE_WIDTH  the elements in a vector that is read, and in one that is written
// SHIFTS_TAIL         whether a row's last vector is moved back, so that it ends with the row
// HAS_TAIL            whether the elements after the last whole vector are read one by one instead
// LANES               the work items that share a row
// NORMALISING         whether the row's elements are written, which may use all its reductions
// DECLARATIONS        of each reduction's `result` and `partials`
#include "shares.h"

#define LANE_STRIDE 1
#define LAST_COLUMN (LENGTH - WIDTH)

KERNEL {
  LEAVE_IF_IDLE();
  WAIT_FOR_INPUTS();
  LET_NEXT_START();
  DECLARATIONS
#if GPU
  const int lane = MOD(local_id(), LANES);
  // The last rows come first. The kernel before wrote them last, so they may still be in the cache.
  const int wanted = (GROUPS - 1 - group_id()) * (GROUP_SIZE / LANES) + DIV(local_id(), LANES);
  const int row = min(wanted, ROWS - 1);
#else
  const int lane = 0;
  FOR_SHARE(row, ROWS)
#endif
  {
    #include "reduce_row.h"
#if GPU
    if (wanted >= ROWS) return;
#endif
#if NORMALISING
#if MAX_LENGTH <= 8 * LANES * STORE_WIDTH
    UNROLL
#endif
    for (int base = 0; base < LENGTH; base += LANES * STORE_WIDTH) {
      const int column = base + lane * STORE_WIDTH;
      if (column < LENGTH) write_dst(row, SHIFTS_TAIL ? min(column, LAST_COLUMN) : column);
    }
#else
    if (lane == 0) write_dst(row, 0, reduced0);
#endif
  }
}
