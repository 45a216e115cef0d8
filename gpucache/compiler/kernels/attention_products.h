// The two products of attention_mma.c, and the tiles and the queries that they read. With WARPGROUPS they are Hopper's.
#define Tile OWN(Tile)
#define find_products OWN(find_products)
#define mix_values OWN(mix_values)

#if WARPGROUPS

// Slabs of 128 bytes along the rows, as describe_tile has them.
struct Tile {
  uint4 keys[KEY_PIECES / 8][TILE][8], values[VALUE_PIECES / 8][TILE][8];
};
#define DECLARE_TILES() Tile* tiles = (Tile*)dynamic_memory
#define PLACE(array, r, piece) (&array[DIV(piece, 8)][r][MOD(piece, 8) ^ MOD(r, 8)])
#define PUBLISH_TILE() PUBLISH_TO_ASYNC_UNITS()
#define SETTLE(sums, count) FOR_EACH(j, count) FOR_EACH(lane, 4) settle(sums[j][lane])

// They lie after the tiles. Kept in registers through the loop, they are overwritten by NVRTC 12.9 and 13.0.
#define FETCH_QUERIES() \
  uint4 (*queries)[BLOCK_QUERIES][8] = (uint4 (*)[BLOCK_QUERIES][8])(tiles + STAGES); \
  FOR_EACH(i, ROWS * KEY_PIECES / 32) { \
    const int r = DIV(32 * i + member, KEY_PIECES), piece = MOD(32 * i + member, KEY_PIECES); \
    fetch_query(PLACE(queries, DIV(local_id(), 32) * ROWS + r, piece), batch, min(first_query + r, M - 1), piece * 8); \
  } \
  COMMIT_COPIES()

INLINE void find_products(float4 products[][TILE / 8], uint4 queries[][BLOCK_QUERIES][8], Tile* tile, int member) {
  BEGIN_PRODUCTS();
  FOR_EACH(j, TILE / 64) FOR_EACH(k, KEY_PIECES / 2) {
    const ulong rows = describe_tile(queries[k / 4][0]), columns = describe_tile(tile->keys[k / 4][64 * j]);
    multiply_tiles(&products[0][8 * j], rows + k % 4 * 2, columns + k % 4 * 2, k > 0);
  }
  COMMIT_PRODUCTS();
  AWAIT_PRODUCTS(0);
  SETTLE(products[0], TILE / 8);
}

INLINE void mix_values(float4 mixed[][VALUE_PIECES], uint4 weights[][TILE / 16], Tile* tile, int member) {
  SETTLE(mixed[0], VALUE_PIECES);
  FOR_EACH(k, TILE / 16) FOR_EACH(lane, 4) settle((int&)weights[0][k][lane]);
  BEGIN_PRODUCTS();
  FOR_EACH(k, TILE / 16) FOR_EACH(j, VALUE_PIECES / 8) {
    multiply_registers(&mixed[0][8 * j], weights[0][k], describe_tile(tile->values[j][0]) + k * 16 * 8);
  }
  COMMIT_PRODUCTS();
  AWAIT_PRODUCTS(0);
  SETTLE(mixed[0], VALUE_PIECES);
}

#else

// The spare piece puts eight rows in different banks.
typedef struct {
  uint4 keys[TILE][KEY_PIECES + 1], values[TILE][VALUE_PIECES + 1];
} Tile;
#define DECLARE_TILES() LOCAL_MEMORY Tile tiles[STAGES]
#define PLACE(array, r, piece) (&array[r][piece])
#define PUBLISH_TILE()

#define FETCH_QUERIES() \
  uint4 queries[ROWS / 16][KEY_PIECES / 2]; \
  FOR_EACH(i, ROWS / 16) FOR_EACH(j, KEY_PIECES / 4) { \
    uint pairs[2][4]; \
    FOR_EACH(h, 2) { \
      const uint4 piece = pack(read_query(batch, min(OWN_QUERY(2 * i + h), M - 1), 32 * j + (member & 3) * 8)); \
      STORE_PRIVATE(uint, 4, pairs[h], 0, transposed_among_four(piece, member)); \
    } \
    FOR_EACH(k, 2) { \
      queries[i][2 * j + k] = \
          VECTOR_FROM(uint, pairs[0][2 * k], pairs[1][2 * k], pairs[0][2 * k + 1], pairs[1][2 * k + 1]); \
    } \
  }

INLINE void find_products(float4 products[][TILE / 8], uint4 queries[][KEY_PIECES / 2],
                          IN_LOCAL Tile* tile, int member) {
  FOR_EACH(i, ROWS / 16) FOR_EACH(j, TILE / 8) products[i][j] = 0;
  FOR_EACH(k, KEY_PIECES / 2) FOR_EACH(j, TILE / 16) {
    const uint4 b = load_fragments(&tile->keys[16 * j + (member & 7) + (member >> 4) * 8][2 * k + (member >> 3 & 1)]);
    FOR_EACH(i, ROWS / 16) FOR_EACH(h, 2)
      products[i][2 * j + h] = multiply_halves(products[i][2 * j + h], queries[i][k], b, h);
  }
}

INLINE void mix_values(float4 mixed[][VALUE_PIECES], uint4 weights[][TILE / 16], IN_LOCAL Tile* tile, int member) {
  FOR_EACH(k, TILE / 16) FOR_EACH(j, VALUE_PIECES / 2) {
    const uint4 b = load_transposed_fragments(&tile->values[16 * k + (member & 15)][2 * j + (member >> 4)]);
    FOR_EACH(i, ROWS / 16) FOR_EACH(h, 2)
      mixed[i][2 * j + h] = multiply_halves(mixed[i][2 * j + h], weights[i][k], b, h);
  }
}

#endif
