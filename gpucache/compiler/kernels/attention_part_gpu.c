// The parts of an attention, for any GPU. Their time is that of waiting for memory, so a work item asks for its keys and
// values together.
//
// SIDE_BY_SIDE  the work groups of a query, which take its parts in turns
// KEY_SPLIT     the work items that share a key's depth
// VALUE_SPLIT   those that share the keys of one channel
#include "attention_part.h"

#define FOR_EACH(i, count) UNROLL for (int i = 0; i < count; i++)
#define FOR_OWN(turn, place, count) \
  FOR_EACH(turn, TURNS(count)) for (int place = turn * GROUP_SIZE + local_id(); place < (count); place = (count))
#define TURNS(count) (((count) + GROUP_SIZE - 1) / GROUP_SIZE)
#define KEY_VECTORS (DEPTH / 4 / KEY_SPLIT)
#define VALUE_KEYS (SPAN / VALUE_SPLIT)
#define SUM_OF(vector) (LANE_OF(4, vector, 0) + LANE_OF(4, vector, 1) + LANE_OF(4, vector, 2) + LANE_OF(4, vector, 3))

// Neighbouring work items read what lies together.
#if ALONG_KEYS
#define CHANNEL_OF(place) DIV(place, VALUE_SPLIT)
#define SHARE_OF(place) MOD(place, VALUE_SPLIT)
#else
#define CHANNEL_OF(place) MOD(place, CHANNELS)
#define SHARE_OF(place) DIV(place, CHANNELS)
#endif
#define KEY_OF(place, i) (4 * (SHARE_OF(place) + (i) * VALUE_SPLIT))

KERNEL {
  WAIT_FOR_INPUTS();
  LOCAL_MEMORY float query[DEPTH] ALIGNED_TO(16);
  LOCAL_MEMORY float products[KEY_SPLIT][SPAN] ALIGNED_TO(16);
  LOCAL_MEMORY float scores[SPAN] ALIGNED_TO(16);
  LOCAL_MEMORY float weights[SPAN] ALIGNED_TO(16);
  LOCAL_MEMORY float sums[VALUE_SPLIT][CHANNELS] ALIGNED_TO(16);
  const int batch = DIV(group_id(), M * SIDE_BY_SIDE), m = MOD(DIV(group_id(), SIDE_BY_SIDE), M), end = VISIBLE_KEYS(batch, m);
  // The first part is computed even if it is hidden, so that its loads need not wait for `end`.
  int part = MOD(group_id(), SIDE_BY_SIDE);
  do {
    const int row = (batch * M + m) * PARTS + part, first_key = part * SPAN;
    float4 keys[TURNS(SPAN * KEY_SPLIT)][KEY_VECTORS], values[TURNS(CHANNELS * VALUE_SPLIT)][VALUE_KEYS / 4];
    FOR_OWN(turn, place, SPAN * KEY_SPLIT) FOR_EACH(i, KEY_VECTORS) {
      keys[turn][i] = read_key(batch, min(first_key + DIV(place, KEY_SPLIT), N - 1), 4 * (MOD(place, KEY_SPLIT) + i * KEY_SPLIT));
    }
    FOR_OWN(turn, place, CHANNELS * VALUE_SPLIT) FOR_EACH(i, VALUE_KEYS / 4) {
      values[turn][i] = read_values(batch, CHANNEL_OF(place), first_key + KEY_OF(place, i));
    }
    FOR_OWN(turn, place, DEPTH / 4) STORE_LOCAL(float, 4, query, 4 * place, read_query(batch, m, 4 * place));
    LOCAL_BARRIER();

    FOR_OWN(turn, place, SPAN * KEY_SPLIT) {
      float4 sum = 0;
      FOR_EACH(i, KEY_VECTORS) sum += keys[turn][i] * LOAD_LOCAL(float, 4, query, 4 * (MOD(place, KEY_SPLIT) + i * KEY_SPLIT));
      products[MOD(place, KEY_SPLIT)][DIV(place, KEY_SPLIT)] = SUM_OF(sum);
    }
    LOCAL_BARRIER();
    FOR_OWN(turn, place, SPAN / 4) {
      float4 sum = 0;
      FOR_EACH(i, KEY_SPLIT) sum += LOAD_LOCAL(float, 4, products[i], 4 * place);
      const float4 found = score(batch, m, first_key + 4 * place, sum);
      FOR_EACH(j, 4) scores[4 * place + j] = first_key + 4 * place + j < N ? LANE_OF(4, found, j) : -INFINITY;
    }
    LOCAL_BARRIER();
    float4 peaks = FIRST_PEAK;
    FOR_EACH(i, SPAN / 4) peaks = fmax(peaks, LOAD_LOCAL(float, 4, scores, 4 * i));
    const float peak = fmax(fmax(LANE_OF(4, peaks, 0), LANE_OF(4, peaks, 1)), fmax(LANE_OF(4, peaks, 2), LANE_OF(4, peaks, 3)));
    FOR_OWN(turn, place, SPAN) weights[place] = exp((scores[place] - peak) * BETA);
    LOCAL_BARRIER();

    FOR_OWN(turn, place, CHANNELS * VALUE_SPLIT) {
      float4 sum = 0;
      FOR_EACH(i, VALUE_KEYS / 4) sum += values[turn][i] * LOAD_LOCAL(float, 4, weights, KEY_OF(place, i));
      sums[SHARE_OF(place)][CHANNEL_OF(place)] = SUM_OF(sum);
    }
    LOCAL_BARRIER();
    FOR_OWN(turn, place, CHANNELS / 4) {
      float4 sum = 0;
      FOR_EACH(i, VALUE_SPLIT) sum += LOAD_LOCAL(float, 4, sums[i], 4 * place);
      write_dst(row, 4 * place, sum);
    }
    if (local_id() == GROUP_SIZE - 1) {
      float4 totals = 0;
      FOR_EACH(i, SPAN / 4) totals += LOAD_LOCAL(float, 4, weights, 4 * i);
      STORE_TAIL(row, peak, SUM_OF(totals));
    }
    part += SIDE_BY_SIDE;
  } while (SIDE_BY_SIDE < PARTS && part * SPAN < end);
}
