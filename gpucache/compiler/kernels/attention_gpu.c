// Attention for any GPU. A group has one block of queries, and its vectors have four elements.
//
// ROWS                  the queries of a work item
// THREADS_M, THREADS_N  the work items of a group: along the queries, and along the keys or the channels
#include "attention.h"
#include "loops.h"

#define BLOCK_QUERIES (ROWS * THREADS_M)
#define TILE (4 * THREADS_N)
#define VECTORS ((CHANNELS + TILE - 1) / TILE)
#define OWN_ROW(i) (ty + (i) * THREADS_M)

// The group fills `rows` of an array with `vector`, which depends on the row r and the column c.
#define FILL(array, rows, length, vector) \
  UNROLL_BY(4) for (int base = 0; base < rows * ((length + 3) / 4); base += GROUP_SIZE) { \
    const int r = DIV(base + local_id(), (length + 3) / 4), c = MOD(base + local_id(), (length + 3) / 4) * 4; \
    if (rows * ((length + 3) / 4) % GROUP_SIZE == 0 || r < rows) STORE_LOCAL(float, 4, array[r], c, vector); \
  }

KERNEL {
  WAIT_FOR_INPUTS();
  // Rows are a little longer than they need be, so that they start in different banks.
  LOCAL_MEMORY float queries[BLOCK_QUERIES][ROUND_UP(DEPTH, 4) + 4] ALIGNED_TO(16);
  LOCAL_MEMORY float keys[TILE][ROUND_UP(DEPTH, 4) + 4] ALIGNED_TO(16);
  LOCAL_MEMORY float values[TILE][ROUND_UP(CHANNELS, 4)] ALIGNED_TO(16);
  LOCAL_MEMORY float weights[BLOCK_QUERIES][TILE + 4] ALIGNED_TO(16);
  LOCAL_MEMORY float partials[BLOCK_QUERIES][THREADS_N] ALIGNED_TO(16);
  const int batch = DIV(group_id(), QUERY_BLOCKS), first_query = MOD(group_id(), QUERY_BLOCKS) * BLOCK_QUERIES;
  const int tx = MOD(local_id(), THREADS_N), ty = DIV(local_id(), THREADS_N);
  float peaks[ROWS], totals[ROWS];
  float4 mixed[ROWS][VECTORS];
  FOR_EACH(i, ROWS) {
    peaks[i] = FIRST_PEAK;
    totals[i] = 0;
    FOR_EACH(j, VECTORS) mixed[i][j] = 0;
  }
  FILL(queries, BLOCK_QUERIES, DEPTH, read_query(batch, min(first_query + r, M - 1), c));

  FIND_END(batch, first_query);
  for (int first_key = 0; first_key < end; first_key += TILE) {
    LOCAL_BARRIER();
    // A work item has four neighbouring keys, and they lie THREADS_N rows apart.
    FILL(keys, TILE, DEPTH, read_key(batch, min(first_key + MOD(r, THREADS_N) * 4 + DIV(r, THREADS_N), N - 1), c));
    FILL(values, TILE, CHANNELS, read_value(batch, min(first_key + r, N - 1), c));
    LOCAL_BARRIER();

    float scores[ROWS][4];
    FOR_EACH(i, ROWS) FOR_EACH(j, 4) scores[i][j] = 0;
    UNROLL_BY(4) for (int d = 0; d < DEPTH; d += 4) {
      float4 key[4];
      FOR_EACH(j, 4) key[j] = LOAD_LOCAL(float, 4, keys[tx + j * THREADS_N], d);
      FOR_EACH(i, ROWS) {
        const float4 query = LOAD_LOCAL(float, 4, queries[OWN_ROW(i)], d);
        FOR_EACH(lane, 4) FOR_EACH(j, 4) scores[i][j] += LANE_OF(4, query, lane) * LANE_OF(4, key[j], lane);
      }
    }
    FOR_EACH(i, ROWS) {
      const int m = min(first_query + OWN_ROW(i), M - 1), n = first_key + 4 * tx;
      const float4 found = score(batch, m, n, LOAD_PRIVATE(float, 4, scores[i], 0));
      FOR_EACH(j, 4) scores[i][j] = n + j < N ? LANE_OF(4, found, j) : -INFINITY;
      partials[OWN_ROW(i)][tx] = fmax(fmax(scores[i][0], scores[i][1]), fmax(scores[i][2], scores[i][3]));
    }
    LOCAL_BARRIER();

    FOR_EACH(i, ROWS) {
      float peak = peaks[i];
      FOR_EACH(other, THREADS_N) peak = fmax(peak, partials[OWN_ROW(i)][other]);
      const float fade = exp((peaks[i] - peak) * BETA);
      const float4 weight = exp((LOAD_PRIVATE(float, 4, scores[i], 0) - peak) * BETA);
      STORE_LOCAL(float, 4, weights[OWN_ROW(i)], 4 * tx, weight);
      peaks[i] = peak;
      totals[i] *= fade;
      FOR_EACH(j, 4) totals[i] += LANE_OF(4, weight, j);
      FOR_EACH(j, VECTORS) mixed[i][j] = mixed[i][j] * fade;
    }
    LOCAL_BARRIER();

    UNROLL_BY(2) for (int r = 0; r < TILE; r += 4) {
      float4 weight[ROWS];
      FOR_EACH(i, ROWS) weight[i] = LOAD_LOCAL(float, 4, weights[OWN_ROW(i)], r);
      FOR_EACH(lane, 4) FOR_EACH(j, VECTORS) {
        const float4 value = LOAD_LOCAL(float, 4, values[r + lane], min(j * TILE + 4 * tx, ROUND_UP(CHANNELS, 4) - 4));
        FOR_EACH(i, ROWS) mixed[i][j] += LANE_OF(4, weight[i], lane) * value;
      }
    }
  }

  FOR_EACH(i, ROWS) partials[OWN_ROW(i)][tx] = totals[i];
  LOCAL_BARRIER();
  FOR_EACH(i, ROWS) {
    float total = 0;
    FOR_EACH(other, THREADS_N) total += partials[OWN_ROW(i)][other];
    FOR_EACH(j, VECTORS) {
      const int m = first_query + OWN_ROW(i), c = j * TILE + 4 * tx;
      if (m < M && c < CHANNELS) write_dst(OUTPUT_ROW(batch, m), c, mixed[i][j] * (1 / total));
    }
  }
}
