// Running sums along the middle axis of [OUTER, LENGTH, INNER], for CPU devices.
//
// WIDTH      the columns in a vector
// Total      the type of the sums
// EXCLUSIVE  whether an element's sum leaves out the element itself
#include "shares.h"

#define VECTORS (INNER / WIDTH)

KERNEL {
  LEAVE_IF_IDLE();
  FOR_SHARE(item, OUTER * VECTORS) {
    const int first = DIV(item, VECTORS) * LENGTH, column = MOD(item, VECTORS) * WIDTH;
    VECTOR_OF(Total, WIDTH) total = 0;
    for (int row = first; row < first + LENGTH; row++) {
      const VECTOR_OF(Total, WIDTH) next = total + read_src(row, column);
      write_dst(row, column, EXCLUSIVE ? total : next);
      total = next;
    }
  }
}
