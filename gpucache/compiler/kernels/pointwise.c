// Elementwise code, index maps and Computes: each vector of the output on its own.
//
// ROWS, LENGTH  of the output
// WIDTH         the elements in a vector
// SLICED        whether the output is PHWC4, where the texels of neighbouring rows are neighbours
// OVERLAPS      whether a row's last vector is moved back, so that it ends with the row
#include "shares.h"

#define VECTORS ((LENGTH + WIDTH - 1) / WIDTH)

KERNEL {
  LEAVE_IF_IDLE();
  WAIT_FOR_INPUTS();
#if GPU
  const int item = group_id() * GROUP_SIZE + local_id();
  if (item >= ROWS * VECTORS) return;
#if SLICED
  write_dst(MOD(item, ROWS), DIV(item, ROWS) * WIDTH);
#else
  write_dst(DIV(item, VECTORS), MOD(item, VECTORS) * WIDTH);
#endif
#else
  FOR_SHARE(row, ROWS) {
    #pragma nounroll
    for (int column = 0; column < VECTORS * WIDTH; column += WIDTH) {
      write_dst(row, OVERLAPS ? min(column, LENGTH - WIDTH) : column);
    }
  }
#endif
}
