// The second producer of gemm_wgmma.cu, for quantized weights as they are stored. They come by copy_async into a ring
// of its own, RAW_STAGES steps early. A work item then widens what it fetched to halves, and puts those into a stage.
// It reads no tensor, so it starts while the kernel before this one still runs.
//
// BITS    of a weight
// RAW_AT  where that ring starts, in bytes
#define ROW_UNITS (BITS / 2)
#define UNITS ((COLUMNS * ROW_UNITS + WARPGROUP - 1) / WARPGROUP)
#define UNIT_PIECES (8 / ROW_UNITS)
#define MEMBER MOD(local_id(), WARPGROUP)
#define RAW(step, unit) (dynamic_memory + RAW_AT / 16 + (MOD(step, RAW_STAGES) * UNITS + (unit)) * WARPGROUP + MEMBER)
#define fetch_weights OWN(fetch_weights)
#define widen_weights OWN(widen_weights)
#define produce_weights OWN(produce_weights)

// A unit is 16 bytes of one column. It goes into the row r of a stage, which is where the packed weights have it.
#define FOR_EACH_UNIT UNROLL for (int unit = 0; unit < UNITS; unit++)
#define LOCATE_UNIT(first_column, chunk) \
  const int r = DIV(MEMBER + unit * WARPGROUP, ROW_UNITS), first_piece = MOD(MEMBER, ROW_UNITS) * UNIT_PIECES; \
  const int n = min((first_column) + (r & ~30 | r >> 2 & 6 | r << 2 & 24), N - 1); \
  const int k = (chunk) * CHUNK + first_piece * PIECE; \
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

// All its loads come before its stores, which the compiler would not move them past.
INLINE void widen_weights(PARAMETERS, int step, int first_column, int chunk) {
  uint scales[UNITS];
  uint4 words[UNITS];
  AWAIT_COPIES(RAW_STAGES - 1);
  FOR_EACH_UNIT {
    LOCATE_UNIT(first_column, chunk);
    scales[unit] = pack_pair(read_scale(n, k), read_scale(n, k));
    words[unit] = *RAW(step, unit);
  }
  await_phase(EMPTIED(step), PHASE(step) - 1);
  FOR_EACH_UNIT {
    LOCATE_UNIT(first_column, chunk);
    UNROLL for (int piece = 0; piece < UNIT_PIECES; piece++) {
      uint4 halves;
      UNROLL for (int pair = 0; pair < 4; pair++) {
        const uint word = words[unit][BITS == 8 ? 2 * piece + pair / 2 : piece];
        halves[pair] = BITS == 8 ? halves_of_bytes(word, pair % 2) : halves_of_nibbles(word, pair);
        if (SCALED) halves[pair] = multiply_pairs(halves[pair], scales[unit]);
      }
      STAGE(step).columns[r][(first_piece + piece) ^ MOD(r, 8)] = halves;
    }
  }
}

INLINE void produce_weights(PARAMETERS) {
  for (int step = 0; step < RAW_STAGES; step++) fetch_weights(ARGUMENTS, step);
  #pragma unroll 1
  for (int turn = 0, step = 0; BLOCK(turn) < BLOCKS; turn++) {
    #pragma unroll 1
    for (int chunk = FIRST_CHUNK; chunk < FIRST_CHUNK + OWN_CHUNKS; chunk++, step++) {
      widen_weights(ARGUMENTS, step, FIRST_COLUMN(BLOCK(turn)), chunk);
      arrive(FILLED(step));
      fetch_weights(ARGUMENTS, step + RAW_STAGES);
    }
  }
}
