// How a CPU reads quantized weights as they are stored: a SPAN at a time, as two vectors. Of nibbles those are the even
// and the odd ones, so the source is put in the same order.
#include "loops.h"
#include "prefetch.h"
#include "product.h"

#define SPAN 32
#define ROW_OF_WEIGHTS(n) (WEIGHTS + (size_t)(n) * (K / 8 * BITS))
#define SIXTEEN_BYTES(row, at) CONVERT_TO(int16, LOAD(char, 16, row, at))

#if BITS == 8
#define read_span(row, k, part) CONVERT_TO(float16, SIXTEEN_BYTES(row, (k) + 16 * (part)))
#define PLACE_IN_SPAN(i) (i)
#else
#define read_span(row, k, part) \
  CONVERT_TO(float16, (part) ? SIXTEEN_BYTES(row, (k) / 2) >> 4 : SIXTEEN_BYTES(row, (k) / 2) << 28 >> 28)
#define PLACE_IN_SPAN(i) ((i) / 2 + (i) % 2 * 16)
#endif

// Runs the statement for each `factor` of a row of the source, from the depth `first` on. `place` counts from there.
#define FOR_EACH_FACTOR(m, first, count, statement) \
  LOOP (int k = 0; k < count; k += SPAN) FOR_EACH(part, SPAN / 8) { \
    const float8 factors = read_src(m, first + k + 8 * part); \
    FOR_EACH(lane, 8) { \
      const int place = k + PLACE_IN_SPAN(8 * part + lane); \
      const float factor = LANE_OF(8, factors, lane); \
      statement; \
    } \
  }
