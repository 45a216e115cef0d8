// The parts of an attention, for CPU devices. Vectors have eight elements.
#include "attention_part.h"
#include "loops.h"
#include "shares.h"

#define sums_of OWN(sums_of)

// Lane i is the sum of the lanes of vector i.
INLINE float8 sums_of(const float8* vectors) {
  float8 sums;
  FOR_EACH(i, 8) {
    const float4 *halves = (const float4*)&vectors[i], four = halves[0] + halves[1];
    ((float*)&sums)[i] = (four.x + four.y) + (four.z + four.w);
  }
  return sums;
}

KERNEL {
  LEAVE_IF_IDLE();
  FOR_SHARE(row, BATCH * M * PARTS) {
    const int batch = DIV(row, M * PARTS), m = MOD(DIV(row, PARTS), M), first_key = MOD(row, PARTS) * SPAN;
    const int count = DIV(clamp(VISIBLE_KEYS(batch, m) - first_key, 0, SPAN) + 7, 8);
    if (count == 0) continue;
    float8 query[DEPTH / 8], weights[SPAN / 8], sums[8], peaks = FIRST_PEAK, totals = 0;
    LOOP (int d = 0; d < DEPTH; d += 8) query[d / 8] = read_query(batch, m, d);
    LOOP (int i = 0; i < count; i++) {
      const int n = first_key + 8 * i;
      LOOP (int j = 0; j < 8; j++) {
        sums[j] = 0;
        UNROLL_BY(8) for (int d = 0; d < DEPTH; d += 8) sums[j] += query[d / 8] * read_key(batch, min(n + j, N - 1), d);
      }
      weights[i] = n + (int8)(0, 1, 2, 3, 4, 5, 6, 7) < N ? score(batch, m, n, sums_of(sums)) : -INFINITY;
      peaks = weights[i] > peaks ? weights[i] : peaks;
    }
    float peak = FIRST_PEAK, total = 0;
    FOR_EACH(lane, 8) peak = fmax(peak, LANE_OF(8, peaks, lane));
    LOOP (int i = 0; i < count; i++) totals += weights[i] = dialect_exp((weights[i] - peak) * BETA);
    FOR_EACH(lane, 8) total += LANE_OF(8, totals, lane);
    STORE_TAIL(row, peak, total);

#if ALONG_KEYS
    LOOP (int c = 0; c < CHANNELS; c += 8) {
      FOR_EACH(j, 8) sums[j] = 0;
      LOOP (int i = 0; i < count; i++)
        FOR_EACH(j, 8) sums[j] += weights[i] * read_values(batch, c + j, first_key + 8 * i);
      write_dst(row, c, sums_of(sums));
    }
#else
    float8 mixed[CHANNELS / 8];
    FOR_EACH(j, CHANNELS / 8) mixed[j] = 0;
    LOOP (int i = 0; i < 8 * count; i++) {
      FOR_EACH(j, CHANNELS / 8) mixed[j] += ((float*)weights)[i] * read_value(batch, min(first_key + i, N - 1), 8 * j);
    }
    FOR_EACH(j, CHANNELS / 8) write_dst(row, 8 * j, mixed[j]);
#endif
  }
}
