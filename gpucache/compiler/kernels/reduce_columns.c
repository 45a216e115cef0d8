// A reduction over the middle axis of [OUTER, LENGTH, INNER].
//
// WIDTH                     the columns in a vector
// LANES                     the work items that share each vector of columns
// Total, IDENTITY, combine  the reduction
#include "shares.h"

#define Totals VECTOR_OF(Total, WIDTH)
#define VECTORS (INNER / WIDTH)
#define LANE_STRIDE (GROUP_SIZE / LANES)

KERNEL {
  LEAVE_IF_IDLE();
  WAIT_FOR_INPUTS();
#if GPU
  LOCAL_MEMORY Totals partials[GROUP_SIZE];
  const int lane = DIV(local_id(), LANE_STRIDE);
  const int wanted = group_id() * LANE_STRIDE + MOD(local_id(), LANE_STRIDE);
  const int item = min(wanted, OUTER * VECTORS - 1);
#else
  const int lane = 0;
  FOR_SHARE(item, OUTER * VECTORS)
#endif
  {
    const int row = DIV(item, VECTORS), column = MOD(item, VECTORS) * WIDTH;
    Totals total = IDENTITY;
    UNROLL_BY(4) for (int k = lane; k < LENGTH; k += LANES) total = combine(total, read_src(row, k, column));
#if GPU
    #include "across_lanes.h"
    if (lane > 0 || wanted >= OUTER * VECTORS) return;
#endif
    write_dst(row, column, total);
  }
}
