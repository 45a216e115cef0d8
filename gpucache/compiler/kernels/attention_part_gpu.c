// The parts of an attention, for any GPU. Their time is that of waiting for memory, so a work item asks for its keys
// and values together.
//
// BLOCK_QUERIES  of a work group, which share its keys and values. It divides M
// SIDE_BY_SIDE   the work groups of such a block, which take its parts in turns
// KEY_SPLIT      the work items that share a key's depth
// VALUE_SPLIT    those that share the keys of one channel
#include "attention_part.h"
#include "loops.h"

#define KEY_VECTORS (DEPTH / 4 / KEY_SPLIT)
#define VALUE_VECTORS (SPAN / 4 / VALUE_SPLIT)
#define ROW_OF(q) ((batch * M + first_query + (q)) * PARTS + part)
#define SUM_OF(four) (LANE_OF(4, four, 0) + LANE_OF(4, four, 1) + LANE_OF(4, four, 2) + LANE_OF(4, four, 3))

// The group shares out `count` places, or the vectors of a row of that `length` for each query.
#define TURNS(count) (((count) + GROUP_SIZE - 1) / GROUP_SIZE)
#define FOR_OWN(turn, place, count) \
  FOR_EACH(turn, TURNS(count)) for (int place = turn * GROUP_SIZE + local_id(); place < (count); place = (count))
#define FOR_OWN_OF_QUERIES(q, at, length) \
  FOR_OWN(turn, place, BLOCK_QUERIES * length / 4) \
  for (int q = DIV(place, length / 4), at = 4 * MOD(place, length / 4); at < length; at = length)

// Neighbouring work items read what lies together.
#if ALONG_KEYS
#define CHANNEL_OF(place) DIV(place, VALUE_SPLIT)
#define SHARE_OF(place) MOD(place, VALUE_SPLIT)
#else
#define CHANNEL_OF(place) MOD(place, CHANNELS)
#define SHARE_OF(place) DIV(place, CHANNELS)
#endif
#define DEPTH_OF(place, i) (4 * (MOD(place, KEY_SPLIT) + (i) * KEY_SPLIT))
#define KEY_OF(place, i) (4 * (SHARE_OF(place) + (i) * VALUE_SPLIT))

KERNEL {
  WAIT_FOR_INPUTS();
  LOCAL_MEMORY float queries[BLOCK_QUERIES][DEPTH] ALIGNED_TO(16);
  LOCAL_MEMORY float products[BLOCK_QUERIES][KEY_SPLIT][SPAN] ALIGNED_TO(16);
  LOCAL_MEMORY float scores[BLOCK_QUERIES][SPAN] ALIGNED_TO(16);
  LOCAL_MEMORY float weights[BLOCK_QUERIES][SPAN] ALIGNED_TO(16);
  LOCAL_MEMORY float sums[BLOCK_QUERIES][VALUE_SPLIT][CHANNELS] ALIGNED_TO(16);
  LOCAL_MEMORY float peaks[BLOCK_QUERIES];
  const int block = DIV(group_id(), SIDE_BY_SIDE);
  const int batch = DIV(block, QUERY_BLOCKS), first_query = MOD(block, QUERY_BLOCKS) * BLOCK_QUERIES;
  FIND_END(batch, first_query);

  // The first part is computed even if it is hidden, so that its loads need not wait for `end`.
  int part = MOD(group_id(), SIDE_BY_SIDE);
  do {
    const int first_key = part * SPAN;
    float4 keys[TURNS(SPAN * KEY_SPLIT)][KEY_VECTORS], values[TURNS(CHANNELS * VALUE_SPLIT)][VALUE_VECTORS];
    FOR_OWN(turn, place, SPAN * KEY_SPLIT) FOR_EACH(i, KEY_VECTORS) {
      keys[turn][i] = read_key(batch, min(first_key + DIV(place, KEY_SPLIT), N - 1), DEPTH_OF(place, i));
    }
    FOR_OWN(turn, place, CHANNELS * VALUE_SPLIT) FOR_EACH(i, VALUE_VECTORS) {
      values[turn][i] = read_values(batch, CHANNEL_OF(place), first_key + KEY_OF(place, i));
    }
    FOR_OWN_OF_QUERIES(q, d, DEPTH) STORE_LOCAL(float, 4, queries[q], d, read_query(batch, first_query + q, d));
    LOCAL_BARRIER();

    FOR_OWN(turn, place, SPAN * KEY_SPLIT) FOR_EACH(q, BLOCK_QUERIES) {
      float4 sum = 0;
      FOR_EACH(i, KEY_VECTORS) sum += keys[turn][i] * LOAD_LOCAL(float, 4, queries[q], DEPTH_OF(place, i));
      products[q][MOD(place, KEY_SPLIT)][DIV(place, KEY_SPLIT)] = SUM_OF(sum);
    }
    LOCAL_BARRIER();
    FOR_OWN_OF_QUERIES(q, n, SPAN) {
      float4 sum = 0;
      FOR_EACH(i, KEY_SPLIT) sum += LOAD_LOCAL(float, 4, products[q][i], n);
      const float4 found = score(batch, first_query + q, first_key + n, sum);
      FOR_EACH(j, 4) scores[q][n + j] = first_key + n + j < N ? LANE_OF(4, found, j) : -INFINITY;
    }
    LOCAL_BARRIER();
    FOR_OWN_OF_QUERIES(q, n, SPAN) {
      float4 highest = FIRST_PEAK;
      FOR_EACH(i, SPAN / 4) highest = fmax(highest, LOAD_LOCAL(float, 4, scores[q], 4 * i));
      float peak = FIRST_PEAK;
      FOR_EACH(j, 4) peak = fmax(peak, LANE_OF(4, highest, j));
      STORE_LOCAL(float, 4, weights[q], n, exp((LOAD_LOCAL(float, 4, scores[q], n) - peak) * BETA));
      if (n == 0) peaks[q] = peak;
    }
    LOCAL_BARRIER();

    FOR_OWN(turn, place, CHANNELS * VALUE_SPLIT) FOR_EACH(q, BLOCK_QUERIES) {
      float4 sum = 0;
      FOR_EACH(i, VALUE_VECTORS) sum += values[turn][i] * LOAD_LOCAL(float, 4, weights[q], KEY_OF(place, i));
      sums[q][SHARE_OF(place)][CHANNEL_OF(place)] = SUM_OF(sum);
    }
    for (int q = GROUP_SIZE - 1 - local_id(); q < BLOCK_QUERIES; q += GROUP_SIZE) {
      float4 totals = 0;
      FOR_EACH(i, SPAN / 4) totals += LOAD_LOCAL(float, 4, weights[q], 4 * i);
      STORE_TAIL(ROW_OF(q), peaks[q], SUM_OF(totals));
    }
    LOCAL_BARRIER();
    FOR_OWN_OF_QUERIES(q, c, CHANNELS) {
      float4 sum = 0;
      FOR_EACH(i, VALUE_SPLIT) sum += LOAD_LOCAL(float, 4, sums[q][i], c);
      write_dst(ROW_OF(q), c, sum);
    }
    part += SIDE_BY_SIDE;
  } while (SIDE_BY_SIDE < PARTS && part * SPAN < end);
}
