// As pointwise.c, for a CPU and a source that is read down its columns. The rows of a tile share its cache lines.
//
// ROWS, LENGTH  of the output
// SIDE          of a tile
#include "shares.h"

#define COLUMN_TILES ((LENGTH + SIDE - 1) / SIDE)

KERNEL {
  LEAVE_IF_IDLE();
  FOR_SHARE(tile, (ROWS + SIDE - 1) / SIDE * COLUMN_TILES) {
    const int top = DIV(tile, COLUMN_TILES) * SIDE, left = MOD(tile, COLUMN_TILES) * SIDE;
    for (int row = top; row < min(top + SIDE, ROWS); row++) {
      for (int column = left; column < min(left + SIDE, LENGTH); column++) write_dst(row, column);
    }
  }
}
