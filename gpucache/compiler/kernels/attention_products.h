// The two products of attention_mma.c, and the tiles that they read. With WARPGROUPS they are Hopper's.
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

INLINE void find_products(float4 products[][TILE / 8], uint4 queries[][KEY_PIECES / 2], Tile* tile, int member) {
  BEGIN_PRODUCTS();
  FOR_EACH(j, TILE / 64) FOR_EACH(k, KEY_PIECES / 2) {
    multiply_registers<false>(&products[0][8 * j], queries[0][k], describe_tile(tile->keys[k / 4][64 * j]) + k % 4 * 2, k > 0);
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
    multiply_registers<true>(&mixed[0][8 * j], weights[0][k], describe_tile(tile->values[j][0]) + k * 16 * 8, true);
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

INLINE void find_products(float4 products[][TILE / 8], uint4 queries[][KEY_PIECES / 2], IN_LOCAL Tile* tile, int member) {
  FOR_EACH(i, ROWS / 16) FOR_EACH(j, TILE / 8) products[i][j] = 0;
  FOR_EACH(k, KEY_PIECES / 2) FOR_EACH(j, TILE / 16) {
    const uint4 b = load_fragments(&tile->keys[16 * j + (member & 7) + (member >> 4) * 8][2 * k + (member >> 3 & 1)]);
    FOR_EACH(i, ROWS / 16) FOR_EACH(h, 2) products[i][2 * j + h] = multiply_halves(products[i][2 * j + h], queries[i][k], b, h);
  }
}

INLINE void mix_values(float4 mixed[][VALUE_PIECES], uint4 weights[][TILE / 16], IN_LOCAL Tile* tile, int member) {
  FOR_EACH(k, TILE / 16) FOR_EACH(j, VALUE_PIECES / 2) {
    const uint4 b = load_transposed_fragments(&tile->values[16 * k + (member & 15)][2 * j + (member >> 4)]);
    FOR_EACH(i, ROWS / 16) FOR_EACH(h, 2) mixed[i][2 * j + h] = multiply_halves(mixed[i][2 * j + h], weights[i][k], b, h);
  }
}

#endif
