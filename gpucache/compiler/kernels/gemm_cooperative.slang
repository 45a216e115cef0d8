// A product of halves on Vulkan's cooperative matrices, summed in floats. Their elements lie with the work items in a
// way that only the driver knows, so operands and sums all pass through local memory, in vectors of four.
//
// MATRIX_M, MATRIX_N, MATRIX_K  the rows, columns and depth of one product of the device
// ROWS, COLUMNS                 the sums that a subgroup holds
// SUBGROUPS_M, SUBGROUPS_N      those of a group, along the rows and the columns
// CHUNK                         the depth that the group gathers at once
// BY_COLUMNS                    whether the weights come from read_column, along the depth, and not from read_weights
#include "product.h"
#include "loops.h"

#define BLOCK_ROWS (ROWS * SUBGROUPS_M)
#define BLOCK_COLUMNS (COLUMNS * SUBGROUPS_N)
#define Matrix(type, rows, columns, use) \
  linalg.CoopMat<type, MemoryScope.Subgroup, rows, columns, linalg.CoopMatMatrixUse.use>
#define Left Matrix(half, MATRIX_M, MATRIX_K, MatrixA)
#define Right Matrix(half, MATRIX_K, MATRIX_N, MatrixB)
#define Sums Matrix(float, MATRIX_M, MATRIX_N, MatrixAccumulator)
#define ROW_MAJOR linalg.CoopMatMatrixLayout.RowMajor

// A tile is lines of vectors. They are 16 bytes longer than they need be, so that they start in different banks.
#define PITCH(vectors) ((vectors) + 2)
#if BY_COLUMNS
#define WEIGHT_LINES BLOCK_COLUMNS
#define WEIGHT_VECTORS (CHUNK / 4)
#define WEIGHT_LAYOUT linalg.CoopMatMatrixLayout.ColumnMajor
#define WEIGHTS_AT(k, n) ((n) * PITCH(WEIGHT_VECTORS) + (k) / 4)
#define DEPTH_OF(line, vector) (4 * (vector))
#define READ_WEIGHTS(k, line, vector) read_column(min(k, K - 4), min(first_column + (line), N - 1))
#else
#define WEIGHT_LINES CHUNK
#define WEIGHT_VECTORS (BLOCK_COLUMNS / 4)
#define WEIGHT_LAYOUT ROW_MAJOR
#define WEIGHTS_AT(k, n) ((k) * PITCH(WEIGHT_VECTORS) + (n) / 4)
#define DEPTH_OF(line, vector) (line)
#define READ_WEIGHTS(k, line, vector) read_weights(min(k, K - 1), 0, min(first_column + 4 * (vector), (N - 1) / 4 * 4))
#endif

// The group shares out the vectors of a tile. Where they do not divide, some work items repeat the last.
#define TURNS(lines, vectors) (((lines) * (vectors) + GROUP_SIZE - 1) / GROUP_SIZE)
#define LOCATE_VECTOR(turn, lines, vectors) \
  const int place = min(turn * GROUP_SIZE + local_id(), (lines) * (vectors) - 1); \
  const int line = DIV(place, vectors), at = MOD(place, vectors)
#define WITHIN_DEPTH(k, factors) (K_FACTOR % CHUNK == 0 || (k) < K ? (half4)(factors) : (half4)0)

// The next chunk is on its way to registers while the present one is multiplied.
#define FETCH(start) \
  FOR_EACH(turn, TURNS(BLOCK_ROWS, CHUNK / 4)) { \
    LOCATE_VECTOR(turn, BLOCK_ROWS, CHUNK / 4); \
    const int m = min(first_row + line, M - 1), k = start + 4 * at; \
    LOCATE_WINDOW(m); \
    const float4 factors = read_patch(m, min(k, K - 4)); \
    next_rows[turn] = WITHIN_DEPTH(k, factors); \
  } \
  FOR_EACH(turn, TURNS(WEIGHT_LINES, WEIGHT_VECTORS)) { \
    LOCATE_VECTOR(turn, WEIGHT_LINES, WEIGHT_VECTORS); \
    const int k = start + DEPTH_OF(line, at); \
    const float4 factors = READ_WEIGHTS(k, line, at); \
    next_weights[turn] = WITHIN_DEPTH(k, factors); \
  }

KERNEL {
  LOCAL_MEMORY half4 rows[BLOCK_ROWS * PITCH(CHUNK / 4)];
  LOCAL_MEMORY half4 weights[WEIGHT_LINES * PITCH(WEIGHT_VECTORS)];
  LOCAL_MEMORY float4 results[SUBGROUPS_M * MATRIX_M * (BLOCK_COLUMNS / 4 + 1)];
  LOCATE_BLOCK();
  const int subgroup = spirv_asm { OpCapability GroupNonUniform; result:$$uint = OpLoad builtin(SubgroupId:uint) };
  const int subgroup_row = DIV(subgroup, SUBGROUPS_N), own_column = MOD(subgroup, SUBGROUPS_N) * COLUMNS;
  half4 next_rows[TURNS(BLOCK_ROWS, CHUNK / 4)], next_weights[TURNS(WEIGHT_LINES, WEIGHT_VECTORS)];
  Sums sums[ROWS / MATRIX_M][COLUMNS / MATRIX_N];
  FOR_EACH(i, ROWS / MATRIX_M) FOR_EACH(j, COLUMNS / MATRIX_N) sums[i][j] = Sums(0.0f);

  FETCH(0)
  for (int start = 0; start < K; start += CHUNK) {
    FOR_EACH(turn, TURNS(BLOCK_ROWS, CHUNK / 4)) {
      LOCATE_VECTOR(turn, BLOCK_ROWS, CHUNK / 4);
      rows[line * PITCH(CHUNK / 4) + at] = next_rows[turn];
    }
    FOR_EACH(turn, TURNS(WEIGHT_LINES, WEIGHT_VECTORS)) {
      LOCATE_VECTOR(turn, WEIGHT_LINES, WEIGHT_VECTORS);
      weights[line * PITCH(WEIGHT_VECTORS) + at] = next_weights[turn];
    }
    LOCAL_BARRIER();
    if (start + CHUNK < K) { FETCH(start + CHUNK) }
    FOR_EACH(step, CHUNK / MATRIX_K) {
      Right right[COLUMNS / MATRIX_N];
      FOR_EACH(j, COLUMNS / MATRIX_N) {
        const int at = WEIGHTS_AT(step * MATRIX_K, own_column + j * MATRIX_N);
        right[j] = Right.Load<WEIGHT_LAYOUT>(weights, at, PITCH(WEIGHT_VECTORS));
      }
      FOR_EACH(i, ROWS / MATRIX_M) {
        const int line = (i * SUBGROUPS_M + subgroup_row) * MATRIX_M;
        const Left left = Left.Load<ROW_MAJOR>(rows, line * PITCH(CHUNK / 4) + step * MATRIX_K / 4, PITCH(CHUNK / 4));
        FOR_EACH(j, COLUMNS / MATRIX_N) sums[i][j] = linalg.coopMatMulAdd<float, false>(left, right[j], sums[i][j]);
      }
    }
    LOCAL_BARRIER();
  }

  // One matrix's rows of every subgroup at a time.
  #define LINES (SUBGROUPS_M * MATRIX_M)
  #define RESULT_PITCH (BLOCK_COLUMNS / 4 + 1)
  FOR_EACH(i, ROWS / MATRIX_M) {
    FOR_EACH(j, COLUMNS / MATRIX_N) {
      const int at = subgroup_row * MATRIX_M * RESULT_PITCH + (own_column + j * MATRIX_N) / 4;
      sums[i][j].Store<ROW_MAJOR>(results, at, RESULT_PITCH);
    }
    LOCAL_BARRIER();
    for (int place = local_id(); place < LINES * BLOCK_COLUMNS / 4; place += GROUP_SIZE) {
      const int line = DIV(place, BLOCK_COLUMNS / 4), at = MOD(place, BLOCK_COLUMNS / 4);
      const int m = first_row + i * LINES + line, n = first_column + 4 * at;
      if (m < M && n < N) write_dst(batch * M + m, n, results[line * RESULT_PITCH + at]);
    }
    LOCAL_BARRIER();
  }
}
