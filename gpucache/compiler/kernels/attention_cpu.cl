// Attention for CPU devices. Vectors run along the queries, so the softmax needs nothing across lanes, and keys and
// values are read one element at a time, as they lie.
//
// WIDTH    the elements in a vector
// VECTORS  of queries in a set. The registers hold their sums with STEP keys, or with STEP channels
// SETS     in a block of queries, which shares each tile
#include "attention.h"
#include "shares.h"

#define SET (VECTORS * WIDTH)
#define BLOCK_QUERIES (SETS * SET)
#define Lanes VECTOR_OF(float, WIDTH)
#define FOR_EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; i++)
#define LOOP _Pragma("nounroll") for
#define lanes_of(array, j) LOAD_PRIVATE(float, WIDTH, array, (j) * WIDTH)
#define set_lanes(array, j, x) STORE_PRIVATE(float, WIDTH, array, (j) * WIDTH, x)

// sums[i][j] gains the products of `scalar`, which depends on i and k, and the vectors of rows[k].
#define ADD_PRODUCTS(count, scalar, rows) \
  _Pragma("unroll 2") for (int k = 0; k < count; k++) { \
    Lanes row[VECTORS]; \
    FOR_EACH(j, VECTORS) row[j] = lanes_of(rows[k], j); \
    FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) sums[i][j] += scalar * row[j]; \
  }

KERNEL {
  LEAVE_IF_IDLE();
  float queries[SETS][ROUND_UP(DEPTH, WIDTH)][SET] ALIGNED_TO(64), mixed[SETS][ROUND_UP(CHANNELS, STEP)][SET] ALIGNED_TO(64);
  float keys[TILE][ROUND_UP(DEPTH, WIDTH)] ALIGNED_TO(64), values[TILE][ROUND_UP(ROUND_UP(CHANNELS, STEP), WIDTH)] ALIGNED_TO(64);
  float weights[TILE][SET] ALIGNED_TO(64), peaks[SETS][SET] ALIGNED_TO(64), totals[SETS][SET] ALIGNED_TO(64);
  FOR_SHARE(block, BATCH * QUERY_BLOCKS) {
    const int batch = DIV(block, QUERY_BLOCKS), first_query = MOD(block, QUERY_BLOCKS) * BLOCK_QUERIES;
    const int query_count = min(BLOCK_QUERIES, M - first_query), sets = DIV(query_count + SET - 1, SET);
    LOOP (int r = 0; r < sets * SET; r++) {
      LOOP (int d = 0; d < DEPTH; d += WIDTH) {
        const Lanes part = read_query(batch, min(first_query + r, M - 1), d);
        FOR_EACH(lane, WIDTH) queries[DIV(r, SET)][d + lane][MOD(r, SET)] = LANE_OF(WIDTH, part, lane);
      }
    }
    LOOP (int set = 0; set < sets; set++) {
      FOR_EACH(j, VECTORS) set_lanes(peaks[set], j, (Lanes)FIRST_PEAK), set_lanes(totals[set], j, (Lanes)0);
      LOOP (int c = 0; c < ROUND_UP(CHANNELS, STEP); c++) FOR_EACH(j, VECTORS) set_lanes(mixed[set][c], j, (Lanes)0);
    }

    LOOP (int first_key = 0; first_key < N; first_key += TILE) {
      const int key_count = min(TILE, N - first_key);
      LOOP (int r = 0; r < ROUND_UP(key_count, STEP); r++) {
        const int n = min(first_key + r, N - 1);
        for (int d = 0; d < DEPTH; d += WIDTH) STORE_PRIVATE(float, WIDTH, keys[r], d, read_key(batch, n, d));
        for (int c = 0; c < ROUND_UP(CHANNELS, STEP); c += WIDTH) {
          STORE_PRIVATE(float, WIDTH, values[r], c, read_value(batch, n, c));
        }
      }

      LOOP (int set = 0; set < sets; set++) {
        Lanes sums[STEP][VECTORS], fades[VECTORS];
        LOOP (int r = 0; r < key_count; r += STEP) {
          FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) sums[i][j] = 0;
          ADD_PRODUCTS(DEPTH, keys[r + i][k], queries[set]);
          FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) set_lanes(weights[r + i], j, sums[i][j]);
        }

        FOR_EACH(j, VECTORS) {
          const Lanes old_peak = lanes_of(peaks[set], j);
          Lanes peak = old_peak;
          LOOP (int r = 0; r < key_count; r++) {
            const Lanes scores = score(batch, first_query + set * SET + j * WIDTH, first_key + r, lanes_of(weights[r], j));
            set_lanes(weights[r], j, scores);
            peak = scores > peak ? scores : peak;
          }
          fades[j] = c_exp((old_peak - peak) * BETA);
          Lanes total = lanes_of(totals[set], j) * fades[j];
          LOOP (int r = 0; r < key_count; r++) {
            const Lanes weight = c_exp((lanes_of(weights[r], j) - peak) * BETA);
            set_lanes(weights[r], j, weight);
            total += weight;
          }
          set_lanes(peaks[set], j, peak), set_lanes(totals[set], j, total);
        }

        LOOP (int c = 0; c < CHANNELS; c += STEP) {
          FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) sums[i][j] = lanes_of(mixed[set][c + i], j) * fades[j];
          ADD_PRODUCTS(key_count, values[k][c + i], weights);
          FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) set_lanes(mixed[set][c + i], j, sums[i][j]);
        }
      }
    }

    LOOP (int r = 0; r < query_count; r++) {
      const float share = 1 / totals[DIV(r, SET)][MOD(r, SET)];
      LOOP (int c = 0; c < CHANNELS; c += WIDTH) {
        float part[WIDTH];
        FOR_EACH(lane, WIDTH) part[lane] = mixed[DIV(r, SET)][CHANNELS % WIDTH ? min(c + lane, CHANNELS - 1) : c + lane][MOD(r, SET)];
        write_dst(OUTPUT_ROW(batch, first_query + r), c, lanes_of(part, 0) * share);
      }
    }
  }
}
