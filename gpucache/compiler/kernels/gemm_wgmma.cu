// A product with constant weights on Hopper's matrix units. A group stays on its compute unit and takes one block of
// the output after another. Its first warpgroup, the producer, fills a ring of stages in local memory. The others, the
// consumers, multiply them.
//
// ROWS, COLUMNS       the sums that a consumer holds
// WARPGROUPS          the consumers in a team, which share a block along its rows
// TEAMS               two take turns at the matrix units, so that one multiplies while the other stores its block
// SPLIT               the groups of a cluster, which share the depth of a single block
// STAGES              in the ring
// BARRIERS_AT         the bytes of the rings, or of the partial sums that take their place
// ROWS_FIRST          whether blocks that follow each other lie along the rows
// M_FACTOR            a number that divides M in every run
// WIDENS              whether a second producer widens quantized weights. Otherwise they are packed for matrix units
// PADDED_N            the columns that packed weights have
// PRODUCER_REGISTERS  with CONSUMER_REGISTERS, what a work item has. 0 if they are left as they are
// VECTORS_IN_FLIGHT   how many results are computed before any is stored, so that their loads overlap
// multiply            adds 64 rows times all the columns, 32 bytes deep
#define CHUNK (8 * PIECE)
#include "matrix_operands.h"

#define PRODUCERS (1 + WIDENS)
#define BLOCK_ROWS (ROWS * WARPGROUPS)
#define BLOCKS (ROW_BLOCKS * COLUMN_BLOCKS)
#define TEAM_SIZE (WARPGROUPS * WARPGROUP)
#define CLAMPED(m) (M_FACTOR % BLOCK_ROWS ? min(m, M - 1) : m)
#define Stage OWN(Stage)
#define Sums VECTOR_OF(Sum, 8)
#define produce OWN(produce)
#define multiply_block OWN(multiply_block)
#define store_block OWN(store_block)

// One chunk of the depth. The weights are packed just as `columns` has them.
struct Stage {
  uint4 rows[BLOCK_ROWS][8], columns[COLUMNS][8];
};

// The group's chunks are numbered by `step`, through all its blocks.
#define STAGE(step) (((Stage*)dynamic_memory)[MOD(step, STAGES)])
#define PHASE(step) DIV(step, STAGES)
#define FILLED(step) (LOCAL_ADDRESS(dynamic_memory) + BARRIERS_AT + MOD(step, STAGES) * 16)
#define EMPTIED(step) (FILLED(step) + 8)

#define PART MOD(group_id(), SPLIT)
#define FIRST_CHUNK DIV(PART * CHUNKS, SPLIT)
#define OWN_CHUNKS (DIV((PART + 1) * CHUNKS, SPLIT) - FIRST_CHUNK)
#define BLOCK(turn) (DIV(group_id(), SPLIT) + (turn) * DIV(gridDim.x, SPLIT))
#define FIRST_ROW(block) ((ROWS_FIRST ? MOD(block, ROW_BLOCKS) : DIV(block, COLUMN_BLOCKS)) * BLOCK_ROWS)
#define FIRST_COLUMN(block) ((ROWS_FIRST ? DIV(block, ROW_BLOCKS) : MOD(block, COLUMN_BLOCKS)) * COLUMNS)

#if WIDENS
#include "wgmma_stored_weights.h"
#endif

// Past the last column a stage keeps what it had. Those sums are not stored.
#define COPY_COLUMNS(step, first_column, chunk) \
  copy_bulk(STAGE(step).columns[0], WEIGHTS + ((chunk) * PADDED_N + first_column) * CHUNK, \
            min(COLUMNS, PADDED_N - first_column) * 128, FILLED(step))

INLINE void produce(PARAMETERS) {
  const int batch = 0, own_row = DIV(local_id(), 8), piece = MOD(local_id(), 8);
  // The first weights are on their way while the kernel before this one still runs.
#if !WIDENS
  const int early = min(STAGES, OWN_CHUNKS);
  if (local_id() < early) COPY_COLUMNS(local_id(), FIRST_COLUMN(BLOCK(0)), FIRST_CHUNK + local_id());
#endif
  WAIT_FOR_INPUTS();
  #pragma unroll 1
  for (int turn = 0, step = 0; BLOCK(turn) < BLOCKS; turn++) {
    const int first_row = FIRST_ROW(BLOCK(turn)), first_column = FIRST_COLUMN(BLOCK(turn));
    #pragma unroll 1
    for (int chunk = FIRST_CHUNK; chunk < FIRST_CHUNK + OWN_CHUNKS; chunk++, step++) {
      await_phase(EMPTIED(step), PHASE(step) - 1);
#if !WIDENS
      if (local_id() == 0 && step >= early) COPY_COLUMNS(step, first_column, chunk);
#endif
      UNROLL for (int r = 0; r < BLOCK_ROWS; r += WARPGROUP / 8) {
        const int m = CLAMPED(first_row + own_row + r), first = chunk * CHUNK + piece * PIECE;
        LOCATE_WINDOW(m);
        COPY_ROW_PIECE(&STAGE(step).rows[own_row + r][piece ^ MOD(own_row, 8)], m, chunk, first);
      }
      arrive_after_copies(FILLED(step));
    }
  }
  COMMIT_COPIES();
  AWAIT_COPIES(0);
}

#define FOR_EACH_SUM UNROLL for (int i = 0; i < ROWS / 64; i++) UNROLL for (int j = 0; j < COLUMNS / 2; j++)

// `member` is the work item's number in its team.
INLINE void multiply_block(Sum (&sums)[ROWS / 64][COLUMNS / 2], int turn, int member, bool last) {
  const int first_step = turn * OWN_CHUNKS, last_step = first_step + OWN_CHUNKS - 1;
  FOR_EACH_SUM sums[i][j] = 0;
  FOR_EACH_SUM settle(sums[i][j]);
  // A team that waited for its stages any earlier would mistake the phases of the other's for its own.
  if (TEAMS > 1 && turn > 0) meet_at(1 + MOD(turn, TEAMS), 2 * TEAM_SIZE);
  #pragma unroll 1
  for (int step = first_step; step <= last_step; step++) {
    const ulong rows = describe_tile(STAGE(step).rows[DIV(member, WARPGROUP) * ROWS]);
    const ulong columns = describe_tile(STAGE(step).columns[0]);
    await_phase(FILLED(step), PHASE(step));
    PUBLISH_TO_ASYNC_UNITS();
    BEGIN_PRODUCTS();
    UNROLL for (int piece = 0; piece < 8; piece += 2) {
      UNROLL for (int i = 0; i < ROWS / 64; i++) multiply(sums[i], rows + i * 64 * 8 + piece, columns + piece);
    }
    COMMIT_PRODUCTS();
    AWAIT_PRODUCTS(1);
    if (step > first_step && MOD(member, 32) == 0) arrive(EMPTIED(step - 1));
  }
  if (TEAMS > 1 && !last) pass_by(1 + MOD(turn + 1, TEAMS), 2 * TEAM_SIZE);
  AWAIT_PRODUCTS(0);
  FOR_EACH_SUM settle(sums[i][j]);
  if (MOD(member, 32) == 0) arrive(EMPTIED(last_step));
}

// The packing shuffles the columns so that a work item's sums are VECTORS of eight neighbours. For each 64 rows it has
// them in two rows, and in every 32 columns.
#define VECTORS (ROWS * COLUMNS / WARPGROUP / 8)
#define OWN_VECTORS (VECTORS / SPLIT)
#define ROW_OF(v) CLAMPED(own_row + DIV(v, COLUMNS / 16) * 64 + MOD(v, 2) * 8)
#define COLUMN_OF(v) (own_column + MOD(DIV(v, 2), COLUMNS / 32) * 32)

INLINE void store_block(PARAMETERS, Sum (&sums)[ROWS / 64][COLUMNS / 2], int block, int member) {
  const int own_row =
      FIRST_ROW(block) + DIV(member, WARPGROUP) * ROWS + MOD(DIV(member, 32), 4) * 16 + MOD(DIV(member, 4), 8);
  const int own_column = FIRST_COLUMN(block) + MOD(member, 4) * 8;
  Sums totals[VECTORS];
  FOR_EACH_SUM totals[i * (COLUMNS / 16) + j / 16 * 2 + j / 2 % 2][j / 4 % 4 * 2 + j % 2] = sums[i][j];

#if SPLIT > 1
  // Each group of the cluster adds up some of the vectors.
  #define PARTIAL(v, half) (dynamic_memory + (2 * (v) + half) * TEAM_SIZE + member)
  meet_at(1, TEAM_SIZE);
  UNROLL for (int v = 0; v < VECTORS; v++) {
    UNROLL for (int h = 0; h < 2; h++) *PARTIAL(v, h) = load_private<uint4>(&totals[v][4 * h]);
  }
  CLUSTER_BARRIER();
  UNROLL for (int v = 0; v < OWN_VECTORS; v++) {
    totals[v] = 0;
    UNROLL for (int rank = 0; rank < SPLIT; rank++) {
      uint4 halves[2];
      UNROLL for (int h = 0; h < 2; h++) halves[h] = load_from_group(rank, PARTIAL(PART * OWN_VECTORS + v, h));
      totals[v] += load_private<Sums>(halves);
    }
  }
#endif

  UNROLL for (int base = 0; base < OWN_VECTORS; base += VECTORS_IN_FLIGHT) {
    VECTOR_OF(Result, 8) results[VECTORS_IN_FLIGHT];
    UNROLL for (int v = base; v < base + VECTORS_IN_FLIGHT && v < OWN_VECTORS; v++) {
      const int m = ROW_OF(PART * OWN_VECTORS + v), column = COLUMN_OF(PART * OWN_VECTORS + v);
      const int n = N % COLUMNS ? min(column, (N - 1) / 8 * 8) : column;
      results[v - base] = epilogue(m, n, centred(totals[v], n));
    }
    UNROLL for (int v = base; v < base + VECTORS_IN_FLIGHT && v < OWN_VECTORS; v++) {
      const int m = ROW_OF(PART * OWN_VECTORS + v), n = COLUMN_OF(PART * OWN_VECTORS + v);
      // Rows past the last are copies of it. Under a branch, the compiler would put off their loads until here.
      if (N % COLUMNS == 0 || n < N) store_dst(m, n, results[v - base]);
    }
  }
#if SPLIT > 1
  CLUSTER_BARRIER();  // A group's local memory has to last until the others have read it.
#endif
}

KERNEL {
  if (local_id() < STAGES) {
    set_up_barrier(FILLED(local_id()), WARPGROUP + (WIDENS ? WARPGROUP : 1));
    set_up_barrier(EMPTIED(local_id()), TEAM_SIZE / 32);
    PUBLISH_TO_ASYNC_UNITS();
  }
  LOCAL_BARRIER();
  // The shuffle tells the compiler that a whole warp has the same number.
  const int warpgroup = __shfl_sync(~0U, DIV(local_id(), WARPGROUP), 0);
  if (warpgroup == 0 || (WIDENS && warpgroup == 1)) {
#if PRODUCER_REGISTERS
    GIVE_UP_REGISTERS(PRODUCER_REGISTERS);
#endif
#if WIDENS
    if (warpgroup == 1) return produce_weights(ARGUMENTS);
#endif
    produce(ARGUMENTS);
  } else {
#if PRODUCER_REGISTERS
    TAKE_REGISTERS(CONSUMER_REGISTERS);
#endif
    WAIT_FOR_INPUTS();
    LET_NEXT_START();
    const int member = MOD(warpgroup - PRODUCERS, WARPGROUPS) * WARPGROUP + MOD(local_id(), WARPGROUP);
    #pragma unroll 1
    for (int turn = DIV(warpgroup - PRODUCERS, WARPGROUPS); BLOCK(turn) < BLOCKS; turn += TEAMS) {
      Sum sums[ROWS / 64][COLUMNS / 2];
      multiply_block(sums, turn, member, BLOCK(turn + 1) >= BLOCKS);
      store_block(ARGUMENTS, sums, BLOCK(turn), member);
    }
  }
}
