// The part of gemm_wgmma.cu's producer for quantized weights as they are stored. They come by copy_async into a ring of
// its own, RAW_STAGES steps early. A work item then widens what it fetched to halves, and puts those into a stage.
//
// RAW_AT  where that ring starts, in bytes
#define ROW_UNITS (BITS / 2)
#define UNITS ((COLUMNS * ROW_UNITS + WARPGROUP - 1) / WARPGROUP)
#define UNIT_PIECES (8 / ROW_UNITS)
#define RAW(step, unit) (dynamic_memory + RAW_AT / 16 + (MOD(step, RAW_STAGES) * UNITS + (unit)) * WARPGROUP + local_id())
#define fetch_weights OWN(fetch_weights)
#define widen_weights OWN(widen_weights)

// A unit is 16 bytes of one column. It goes into the row r of a stage, which is where the packed weights have it.
#define FOR_EACH_UNIT UNROLL for (int unit = 0; unit < UNITS; unit++)
#define LOCATE_UNIT(first_column, chunk) \
  const int r = DIV(local_id() + unit * WARPGROUP, ROW_UNITS), first_piece = MOD(local_id(), ROW_UNITS) * UNIT_PIECES; \
  const int n = min((first_column) + (r & ~30 | r >> 2 & 6 | r << 2 & 24), N - 1), k = (chunk) * CHUNK + first_piece * PIECE; \
  if (COLUMNS * ROW_UNITS % WARPGROUP && r >= COLUMNS) break

INLINE void fetch_weights(PARAMETERS, int step) {
  const int block = BLOCK(DIV(step, OWN_CHUNKS));
  if (block < BLOCKS) {
    FOR_EACH_UNIT {
      LOCATE_UNIT(FIRST_COLUMN(block), FIRST_CHUNK + MOD(step, OWN_CHUNKS));
      copy_ahead(RAW(step, unit), WEIGHTS + ((long)n * (K / 8 * BITS) + DIV(k, 8) * BITS));
    }
  }
  COMMIT_COPIES();
}

INLINE void widen_weights(PARAMETERS, int step, int first_column, int chunk) {
  uint scales[UNITS];
  FOR_EACH_UNIT {
    LOCATE_UNIT(first_column, chunk);
    scales[unit] = pack_pair(read_scale(n, k), read_scale(n, k));
  }
  AWAIT_COPIES(RAW_STAGES - 1);
  FOR_EACH_UNIT {
    LOCATE_UNIT(first_column, chunk);
    const uint4 words = *RAW(step, unit);
    UNROLL for (int piece = 0; piece < UNIT_PIECES; piece++) {
      uint4 halves;
      UNROLL for (int pair = 0; pair < 4; pair++) {
        halves[pair] = BITS == 8 ? halves_of_bytes(words[2 * piece + pair / 2], pair % 2) : halves_of_nibbles(words[piece], pair);
        if (SCALED) halves[pair] = multiply_pairs(halves[pair], scales[unit]);
      }
      STAGE(step).columns[r][(first_piece + piece) ^ MOD(r, 8)] = halves;
    }
  }
}
