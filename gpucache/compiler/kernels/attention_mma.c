// Attention in half precision on NVIDIA's matrix units. A warp keeps the scores and the sums of its queries in
// registers. Keys and values stream through local memory, in pieces of eight halves.
//
// ROWS, WARPS  the queries of a warp, and the warps of a group
// WARPGROUPS   whether the group is four warps that multiply together, as on Hopper
// STAGES       the tiles that take turns: 1 or 2
// fetch_key    puts a piece of a key in its place, at once or with copy_async. So do fetch_value and fetch_query
#include "attention.h"
#include "loops.h"

#define BLOCK_QUERIES (ROWS * WARPS)
#define KEY_PIECES (ROUND_UP(DEPTH, 32) / 8)
#define VALUE_PIECES (ROUND_UP(CHANNELS, 32) / 8)
#define pack(lanes) BITS_AS(uint4, pack_half8(lanes))
#define fetch OWN(fetch)

// Of each 16 rows a work item has two, which are eight apart. In each piece of a row it has two neighbours.
// Four work items share a row, and to read or write whole pieces they exchange their pairs.
#define OWN_QUERY(i) (first_query + (i) * 8 + (member >> 2))
#include "attention_products.h"

// Keys are shuffled within each 32, so that a work item ends up with the scores of eight neighbours.
#define FETCH(array, pieces, fetch_piece) \
  UNROLL for (int base = 0; base < TILE * pieces; base += GROUP_SIZE) { \
    const int r = DIV(base + local_id(), pieces), piece = MOD(base + local_id(), pieces); \
    const int n = first_key + (r & ~30 | r >> 2 & 6 | r << 2 & 24); \
    if (TILE * pieces % GROUP_SIZE && r >= TILE) continue; \
    fetch_piece(PLACE(tile->array, r, piece), batch, (N_FACTOR % TILE ? min(n, N - 1) : n), piece * 8); \
  }

INLINE void fetch(PARAMETERS, IN_LOCAL Tile* tile, int batch, int first_key, int end) {
  if (first_key < end) {
    FETCH(keys, KEY_PIECES, fetch_key);
    FETCH(values, VALUE_PIECES, fetch_value);
  }
  COMMIT_COPIES();
}

KERNEL {
  DECLARE_TILES();
  // The last batch comes first. The kernel before wrote it last, so it may still be in the cache.
  const int member = MOD(local_id(), 32), batch = BATCH - 1 - DIV(group_id(), QUERY_BLOCKS);
  const int first_query = MOD(group_id(), QUERY_BLOCKS) * BLOCK_QUERIES + DIV(local_id(), 32) * ROWS;
  WAIT_FOR_INPUTS();
  LET_NEXT_START();
  fetch(ARGUMENTS, tiles, batch, 0, N);
  FETCH_QUERIES();
  FIND_END(batch, MOD(group_id(), QUERY_BLOCKS) * BLOCK_QUERIES);

  float4 mixed[ROWS / 16][VALUE_PIECES];
  float peaks[ROWS / 8], totals[ROWS / 8];
  FOR_EACH(i, ROWS / 16) FOR_EACH(j, VALUE_PIECES) mixed[i][j] = 0;
  FOR_EACH(i, ROWS / 8) peaks[i] = FIRST_PEAK, totals[i] = 0;
  const float to_base_2 = BETA * 1.44269504f;

  #pragma unroll 1
  for (int first_key = 0; first_key < end; first_key += TILE) {
    IN_LOCAL Tile* tile = &tiles[MOD(DIV(first_key, TILE), STAGES)];
    AWAIT_COPIES(0);
    PUBLISH_TILE();
    LOCAL_BARRIER();
#if STAGES > 1
    fetch(ARGUMENTS, &tiles[MOD(DIV(first_key, TILE) + 1, STAGES)], batch, first_key + TILE, end);
#endif

    float4 products[ROWS / 16][TILE / 8];
    find_products(products, queries, tile, member);

    float weights[ROWS / 8][TILE / 4], fades[ROWS / 8];
    FOR_EACH(i, ROWS / 8) FOR_EACH(span, TILE / 32) {
      float lanes[8];
      FOR_EACH(lane, 8) lanes[lane] = LANE_OF(4, products[i / 2][4 * span + lane / 2], i % 2 * 2 + lane % 2);
      const int m = min(OWN_QUERY(i), M - 1), n = first_key + 32 * span + (member & 3) * 8;
      STORE_PRIVATE(float, 8, weights[i], 8 * span, score(batch, m, n, LOAD_PRIVATE(float, 8, lanes, 0)));
    }
    if (N_FACTOR % TILE && first_key + TILE > N) {
      FOR_EACH(i, ROWS / 8) FOR_EACH(j, TILE / 4) {
        if (first_key + j / 8 * 32 + (member & 3) * 8 + j % 8 >= N) weights[i][j] = -INFINITY;
      }
    }
    FOR_EACH(i, ROWS / 8) {
      float peak = peaks[i];
      FOR_EACH(j, TILE / 4) peak = fmax(peak, weights[i][j]);
      FOR_EACH(bit, 2) peak = fmax(peak, swap_in_warp(peak, 1 << bit));
      fades[i] = quick_exp2((peaks[i] - peak) * to_base_2);
      peaks[i] = peak;
      totals[i] *= fades[i];
      FOR_EACH(j, TILE / 4) totals[i] += weights[i][j] = quick_exp2((weights[i][j] - peak) * to_base_2);
    }

    FOR_EACH(i, ROWS / 16) FOR_EACH(j, VALUE_PIECES) {
      mixed[i][j] = mixed[i][j] * VECTOR_FROM(float, fades[2 * i], fades[2 * i], fades[2 * i + 1], fades[2 * i + 1]);
    }
    uint4 halves[ROWS / 16][TILE / 16];
    FOR_EACH(i, ROWS / 16) FOR_EACH(k, TILE / 16) {
      float lanes[8];
      FOR_EACH(lane, 8) lanes[lane] = weights[2 * i + lane / 2 % 2][4 * k + lane / 4 * 2 + lane % 2];
      halves[i][k] = pack(LOAD_PRIVATE(float, 8, lanes, 0));
    }
    mix_values(mixed, halves, tile, member);
#if STAGES == 1
    LOCAL_BARRIER();
    fetch(ARGUMENTS, tiles, batch, first_key + TILE, end);
#endif
  }

  FOR_EACH(i, ROWS / 8) {
    FOR_EACH(bit, 2) totals[i] += swap_in_warp(totals[i], 1 << bit);
    const float share = 1 / totals[i];
    FOR_EACH(j, VALUE_PIECES / 4) {
      float lanes[8];
      FOR_EACH(h, 2) {
        FOR_EACH(piece, 4) lanes[2 * piece + h] = LANE_OF(4, mixed[i / 2][4 * j + piece], i % 2 * 2 + h) * share;
        const float4 own = VECTOR_FROM(float, lanes[h], lanes[2 + h], lanes[4 + h], lanes[6 + h]);
        const float4 exchanged = BITS_AS(float4, transposed_among_four(BITS_AS(uint4, own), member));
        FOR_EACH(pair, 4) lanes[2 * pair + h] = LANE_OF(4, exchanged, pair);
      }
      const int c = 32 * j + (member & 3) * 8;
      if (OWN_QUERY(i) < M && c < CHANNELS)
        write_dst(OUTPUT_ROW(batch, OWN_QUERY(i)), c, LOAD_PRIVATE(float, 8, lanes, 0));
    }
  }
}
