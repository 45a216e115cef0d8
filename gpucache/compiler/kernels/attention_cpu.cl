// Attention for CPU devices. Vectors run along the queries, so the softmax needs nothing across lanes, and keys and
// values are read one element at a time, as they lie.
//
// WIDTH    the elements in a vector
// VECTORS  of queries in a set. The registers hold their sums with STEP keys, or with STEP channels
// SETS     in a block of queries, which shares each tile
#include "attention.h"
#include "loops.h"
#include "shares.h"

#define SET (VECTORS * WIDTH)
#define BLOCK_QUERIES (SETS * SET)
#define Lanes VECTOR_OF(float, WIDTH)
#define weight_of OWN(weight_of)
// Arrays of vectors, which are also read and written lane by lane.
#define ELEMENTS(vectors) ((float*)(vectors))

// e^x, for an x that is not positive. It takes half the steps of dialect_exp, and gives 0 in place of a denormal.
INLINE Lanes weight_of(Lanes x) {
  const Lanes rounded = x * M_LOG2E_F + (0x1.8p23f + 127), whole = rounded - (0x1.8p23f + 127);
  const Lanes r = x - whole * M_LN2_F, square = r * r;
  const Lanes high = (1.0f / 24 + r * (1.0f / 120)) + square * (1.0f / 720);
  const Lanes series = (1 + r) + square * ((0.5f + r * (1.0f / 6)) + square * high);
  return x < -87.0f ? 0.0f : series * BITS_AS(Lanes, BITS_AS(VECTOR_OF(int, WIDTH), rounded) << 23);
}

// sums[i][j] gains the products of `scalar`, which depends on i and k, and the vectors of rows[k].
#define ADD_PRODUCTS(count, scalar, rows) \
  _Pragma("unroll 2") for (int k = 0; k < count; k++) { \
    FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) sums[i][j] += scalar * rows[k][j]; \
  }

KERNEL {
  LEAVE_IF_IDLE();
  Lanes queries[SETS][ROUND_UP(DEPTH, WIDTH)][VECTORS], mixed[SETS][ROUND_UP(CHANNELS, STEP)][VECTORS];
  Lanes keys[TILE][(DEPTH + WIDTH - 1) / WIDTH], values[TILE][(ROUND_UP(CHANNELS, STEP) + WIDTH - 1) / WIDTH];
  Lanes weights[TILE][VECTORS], peaks[SETS][VECTORS], totals[SETS][VECTORS];
  FOR_SHARE(block, BATCH * QUERY_BLOCKS) {
    const int batch = DIV(block, QUERY_BLOCKS), first_query = MOD(block, QUERY_BLOCKS) * BLOCK_QUERIES;
    const int query_count = min(BLOCK_QUERIES, M - first_query), sets = DIV(query_count + SET - 1, SET);
    LOOP (int r = 0; r < sets * SET; r++) {
      LOOP (int d = 0; d < DEPTH; d += WIDTH) {
        const Lanes part = read_query(batch, min(first_query + r, M - 1), d);
        FOR_EACH(lane, WIDTH) ELEMENTS(queries[DIV(r, SET)][d + lane])[MOD(r, SET)] = LANE_OF(WIDTH, part, lane);
      }
    }
    LOOP (int set = 0; set < sets; set++) {
      FOR_EACH(j, VECTORS) peaks[set][j] = FIRST_PEAK, totals[set][j] = 0;
      LOOP (int c = 0; c < ROUND_UP(CHANNELS, STEP); c++) FOR_EACH(j, VECTORS) mixed[set][c][j] = 0;
    }

    FIND_END(batch, first_query);
    LOOP (int first_key = 0; first_key < end; first_key += TILE) {
      const int key_count = min(TILE, end - first_key);
      LOOP (int r = 0; r < ROUND_UP(key_count, STEP); r++) {
        const int n = min(first_key + r, N - 1);
        for (int d = 0; d < DEPTH; d += WIDTH) keys[r][d / WIDTH] = read_key(batch, n, d);
        for (int c = 0; c < ROUND_UP(CHANNELS, STEP); c += WIDTH) values[r][c / WIDTH] = read_value(batch, n, c);
      }

      LOOP (int set = 0; set < sets; set++) {
        Lanes sums[STEP][VECTORS], peak[VECTORS], fade[VECTORS], total[VECTORS];
        LOOP (int r = 0; r < key_count; r += STEP) {
          FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) sums[i][j] = 0;
          ADD_PRODUCTS(DEPTH, ELEMENTS(keys[r + i])[k], queries[set]);
          FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) weights[r + i][j] = sums[i][j];
        }

        FOR_EACH(j, VECTORS) peak[j] = peaks[set][j], total[j] = 0;
        LOOP (int r = 0; r < key_count; r++) FOR_EACH(j, VECTORS) {
          weights[r][j] = score(batch, first_query + set * SET + j * WIDTH, first_key + r, weights[r][j]);
          peak[j] = weights[r][j] > peak[j] ? weights[r][j] : peak[j];
        }
        LOOP (int r = 0; r < key_count; r++) FOR_EACH(j, VECTORS) {
          total[j] += weights[r][j] = weight_of((weights[r][j] - peak[j]) * BETA);
        }
        FOR_EACH(j, VECTORS) {
          fade[j] = weight_of((peaks[set][j] - peak[j]) * BETA);
          totals[set][j] = totals[set][j] * fade[j] + total[j];
          peaks[set][j] = peak[j];
        }

        LOOP (int c = 0; c < CHANNELS; c += STEP) {
          FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) sums[i][j] = mixed[set][c + i][j] * fade[j];
          ADD_PRODUCTS(key_count, ELEMENTS(values[k])[c + i], weights);
          FOR_EACH(i, STEP) FOR_EACH(j, VECTORS) mixed[set][c + i][j] = sums[i][j];
        }
      }
    }

    LOOP (int r = 0; r < query_count; r++) {
      const float share = 1 / ELEMENTS(totals[DIV(r, SET)])[MOD(r, SET)];
      LOOP (int c = 0; c < CHANNELS; c += WIDTH) {
        Lanes part;
        FOR_EACH(lane, WIDTH) {
          ELEMENTS(&part)[lane] =
              ELEMENTS(mixed[DIV(r, SET)][CHANNELS % WIDTH ? min(c + lane, CHANNELS - 1) : c + lane])[MOD(r, SET)];
        }
        write_dst(OUTPUT_ROW(batch, first_query + r), c, part * share);
      }
    }
  }
}
