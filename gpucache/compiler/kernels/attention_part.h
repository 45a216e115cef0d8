// Attention for a few queries. Each meets one SPAN of the keys at a time, and another kernel joins those parts.
//
// TAIL         the elements that follow a part's sums, first with its peak and then with its total
// read_values  gives one channel of neighbouring keys
// ALONG_KEYS   whether the values lie so, which is transposed
#include "attention.h"

#define PARTS ((N + SPAN - 1) / SPAN)
#define STORE_TAIL(row, peak, total) \
  for (int c = 0; c < TAIL; c += WIDTH) { \
    write_dst(row, CHANNELS + c, (VECTOR_OF(float, WIDTH))(peak)); \
    write_dst(row, CHANNELS + TAIL + c, (VECTOR_OF(float, WIDTH))(total)); \
  }
