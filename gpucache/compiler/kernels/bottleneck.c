// An inverted bottleneck on NVIDIA's matrix units. A group has one tile of an image's output, and takes the expanded
// channels a CHUNK at a time. It expands the halo, which is all the pixels that the tile's windows reach, into local
// memory. Each work item then filters a patch of the tile, which gives it just its share of the projection's operand.
//
// HEIGHT, LENGTH, OUTPUTS               of the output
// WIDE_HEIGHT, WIDE_LENGTH, CHANNELS    of the expanded image
// DEPTH                                 of the expansion
// WINDOW_*, STRIDE_*, PAD_*             of the depthwise convolution
// TILE_HEIGHT, TILE_LENGTH              of a tile
// PATCH_LENGTH                          of a patch, which is two pixels high. Four work items share one
// read_window(image, y, x, k)           four elements of the expansion's window for that pixel
// read_filter(tap, channel)             four of the depthwise weights
// expansion, projection                 a work item's fragments of those weights, for 16 columns and 16 of the depth.
//                                       They are packed so that it has four neighbours of both
// activate, activate_filtered           the elementwise code after the first two convolutions
#include "loops.h"

#define HALO_HEIGHT ((TILE_HEIGHT - 1) * STRIDE_Y + WINDOW_HEIGHT)
#define HALO_LENGTH ((TILE_LENGTH - 1) * STRIDE_X + WINDOW_WIDTH)
#define HALO (HALO_HEIGHT * HALO_LENGTH)
#define TILES_X ((LENGTH + TILE_LENGTH - 1) / TILE_LENGTH)
#define TILES_Y ((HEIGHT + TILE_HEIGHT - 1) / TILE_HEIGHT)
#define PATCHES (TILE_HEIGHT * TILE_LENGTH / (2 * PATCH_LENGTH))
#define STEPS ((DEPTH + 15) / 16)
#define BLOCKS ((OUTPUTS + 15) / 16)
// In each turn a warp expands 16 pixels of the halo, of which a work item has two.
#define TURNS ((HALO + GROUP_SIZE / 2 - 1) / (GROUP_SIZE / 2))
#define HALO_PIXEL(turn, h) ((turn) * (GROUP_SIZE / 2) + DIV(local_id(), 32) * 16 + (h) * 8 + (member >> 2))
#define to_fragments OWN(to_fragments)
#define row_of OWN(row_of)

INLINE uint4 to_fragments(float4 upper, float4 lower) {
  const uint2 first = BITS_AS(uint2, pack_half4(upper)), second = BITS_AS(uint2, pack_half4(lower));
  return VECTOR_FROM(uint, LANE_OF(2, first, 0), LANE_OF(2, second, 0), LANE_OF(2, first, 1), LANE_OF(2, second, 1));
}

// The upper or the lower row of the sums of 16 columns.
INLINE float4 row_of(float4 left, float4 right, int h) {
  return VECTOR_FROM(float, LANE_OF(4, left, 2 * h), LANE_OF(4, left, 2 * h + 1),
                     LANE_OF(4, right, 2 * h), LANE_OF(4, right, 2 * h + 1));
}

KERNEL {
  // Four halves each. The spare ones put the pixels that are read together in different banks.
  LOCAL_MEMORY uint2 halo[HALO][CHUNK / 4 + 2];
  const int member = MOD(local_id(), 32), quarter = member & 3, image = DIV(group_id(), TILES_Y * TILES_X);
  const int top = MOD(DIV(group_id(), TILES_X), TILES_Y) * TILE_HEIGHT, left = MOD(group_id(), TILES_X) * TILE_LENGTH;
  const int patch = min(DIV(local_id(), 4), PATCHES - 1);
  const int patch_top = DIV(patch, TILE_LENGTH / PATCH_LENGTH) * 2;
  const int patch_left = MOD(patch, TILE_LENGTH / PATCH_LENGTH) * PATCH_LENGTH;
  WAIT_FOR_INPUTS();

  uint4 windows[TURNS][STEPS];
  bool inside[TURNS][2];
  FOR_EACH(turn, TURNS) FOR_EACH(step, STEPS) {
    float4 rows[2];
    FOR_EACH(h, 2) {
      const int pixel = min(HALO_PIXEL(turn, h), HALO - 1), k = min(16 * step + 4 * quarter, DEPTH - 4);
      const int y = top * STRIDE_Y - PAD_TOP + DIV(pixel, HALO_LENGTH);
      const int x = left * STRIDE_X - PAD_LEFT + MOD(pixel, HALO_LENGTH);
      inside[turn][h] = (uint)y < WIDE_HEIGHT && (uint)x < WIDE_LENGTH;
      rows[h] = read_window(image, min(max(y, 0), WIDE_HEIGHT - 1), min(max(x, 0), WIDE_LENGTH - 1), k);
    }
    windows[turn][step] = to_fragments(rows[0], rows[1]);
  }
  // The padding stays as it is through all chunks.
  FOR_EACH(turn, TURNS) FOR_EACH(h, 2) {
    if (HALO_PIXEL(turn, h) >= HALO) inside[turn][h] = false;
    else if (!inside[turn][h]) FOR_EACH(j, CHUNK / 16) halo[HALO_PIXEL(turn, h)][4 * j + quarter] = 0;
  }
  float4 sums[PATCH_LENGTH][2 * BLOCKS];
  FOR_EACH(x, PATCH_LENGTH) FOR_EACH(j, 2 * BLOCKS) sums[x][j] = 0;

  #pragma unroll 1
  for (int first = 0; first < CHANNELS / 16; first += CHUNK / 16) {
    FOR_EACH(j, CHUNK / 16) {
      uint4 b[STEPS];
      FOR_EACH(step, STEPS) b[step] = expansion(first + j, step, member);
      FOR_EACH(turn, TURNS) {
        float4 wide[2];
        FOR_EACH(side, 2) {
          wide[side] = 0;
          FOR_EACH(step, STEPS) wide[side] = multiply_halves(wide[side], windows[turn][step], b[step], side);
        }
        FOR_EACH(h, 2) {
          const uint2 halves =
              BITS_AS(uint2, pack_half4(activate(16 * (first + j) + 4 * quarter, row_of(wide[0], wide[1], h))));
          if (inside[turn][h]) halo[HALO_PIXEL(turn, h)][4 * j + quarter] = halves;
        }
      }
    }
    LOCAL_BARRIER();

    #pragma unroll 1
    for (int j = 0; j < CHUNK / 16; j++) {
      const int channel = 16 * (first + j) + 4 * quarter;
      uint4 filtered[PATCH_LENGTH];
      FOR_EACH(x, PATCH_LENGTH) {
        float4 totals[2];
        FOR_EACH(y, 2) {
          totals[y] = 0;
          FOR_EACH(row, WINDOW_HEIGHT) FOR_EACH(column, WINDOW_WIDTH) {
            const int pixel = ((patch_top + y) * STRIDE_Y + row) * HALO_LENGTH + (patch_left + x) * STRIDE_X + column;
            totals[y] += unpack_half4(BITS_AS(ushort4, halo[pixel][4 * j + quarter])) *
                         read_filter(row * WINDOW_WIDTH + column, channel);
          }
        }
        filtered[x] = to_fragments(activate_filtered(channel, totals[0]), activate_filtered(channel, totals[1]));
      }
      FOR_EACH(block, BLOCKS) {
        const uint4 b = projection(block, first + j, member);
        FOR_EACH(x, PATCH_LENGTH) FOR_EACH(side, 2) {
          sums[x][2 * block + side] = multiply_halves(sums[x][2 * block + side], filtered[x], b, side);
        }
      }
    }
    LOCAL_BARRIER();
  }

  // All that the epilogue reads is asked for before anything is stored.
  #define OUTPUT_PIXEL \
    ((image * HEIGHT + min(top + patch_top + y, HEIGHT - 1)) * LENGTH + min(left + patch_left + x, LENGTH - 1))
  #define FOR_EACH_RESULT FOR_EACH(y, 2) FOR_EACH(x, PATCH_LENGTH) FOR_EACH(block, BLOCKS)
  VECTOR_OF(Result, 4) results[2][PATCH_LENGTH][BLOCKS];
  FOR_EACH_RESULT {
    const int n = min(16 * block + 4 * quarter, (OUTPUTS - 1) / 4 * 4);
    results[y][x][block] = epilogue(OUTPUT_PIXEL, n, row_of(sums[x][2 * block], sums[x][2 * block + 1], y));
  }
  if (DIV(local_id(), 4) >= PATCHES) return;
  FOR_EACH_RESULT {
    const bool real =
        top + patch_top + y < HEIGHT && left + patch_left + x < LENGTH && 16 * block + 4 * quarter < OUTPUTS;
    if (real) store_dst(OUTPUT_PIXEL, 16 * block + 4 * quarter, results[y][x][block]);
  }
}
