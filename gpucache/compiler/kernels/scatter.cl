// Combines each of ROWS rows into the one of the output's COUNT that its key names, for CPU devices.
// A work item owns a share of the output and goes through all the keys, so each output has its rows in their order.
//
// LENGTH, WIDTH   the elements in a row, and in a vector
// START, combine  what the output starts as, and the next value for an old one and a row's
#include "shares.h"

KERNEL {
  LEAVE_IF_IDLE();
  const int first = group_id() * SHARE(COUNT), end = min(first + SHARE(COUNT), COUNT);
  for (int place = first; place < end; place++) {
    for (int column = 0; column < LENGTH; column += WIDTH) store_dst(place, column, START);
  }
  for (int row = 0; row < ROWS; row++) {
    const long key = read_key(row);
    if (key < first || key >= end) continue;
    const int place = key;
    for (int column = 0; column < LENGTH; column += WIDTH) {
      const VECTOR_OF(Result, WIDTH) old = read_dst(place, column), element = read_src(row, column);
      store_dst(place, column, combine(old, element));
    }
  }
}
