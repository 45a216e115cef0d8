// How the products on matrix units find their operands, which they move in pieces of 16 bytes along the depth.
//
// INTEGER              whether the factors are bytes, and not halves
// SRC                  the source's buffer, if it is copied as it lies there
// WEIGHTS, WEIGHTS_AT  the buffer of constant weights, and where it has the piece of column n that starts at depth k
#include "product.h"

#define PIECE (INTEGER ? 16 : 8)
#define CHUNKS ((K + CHUNK - 1) / CHUNK)

// Starts copying a piece of row m, from the depth `first` in that chunk. It comes after LOCATE_WINDOW(m).
#if POINTWISE
#define COPY_ROW_PIECE(place, m, chunk, first) \
  copy_async(place, SRC + ((batch * M + m) * K + first), K_FACTOR % CHUNK == 0 || first < K)
#else
#define COPY_ROW_PIECE(place, m, chunk, first) \
  const int tap = DIV(CHANNELS % CHUNK ? first : chunk * CHUNK, CHANNELS), y = TAP_Y(tap), x = TAP_X(tap); \
  const bool real = (uint)y < SRC_HEIGHT && (uint)x < SRC_WIDTH && (K % CHUNK == 0 || first < K); \
  const int pixel = (image * SRC_HEIGHT + y) * SRC_WIDTH + x; \
  copy_async(place, SRC + (real ? pixel * CHANNELS + first - tap * CHANNELS : 0), real)
#endif

// The source's zero point is taken off afterwards, times each column's sum.
#if INTEGER
#define centred(total, n) ((total) - SRC_ZERO * read_weight_sums(n))
#else
#define centred(total, n) (total)
#endif
