// What all products share. They multiply [M, K] by [K, N] for each batch, and each work group has one block of the
// output, of BLOCK_ROWS by BLOCK_COLUMNS. There are ROW_BLOCKS by COLUMN_BLOCKS of those in a batch.
//
// Any size may be known only at run time, and so has no place in an #if. N_FACTOR and K_FACTOR are numbers that divide
// N and K in every run. They are those themselves if they are fixed, which K is unless K_VARIES.
#define LOCATE_BLOCK() \
  const int first_column = MOD(group_id(), COLUMN_BLOCKS) * BLOCK_COLUMNS; \
  const int first_row = MOD(DIV(group_id(), COLUMN_BLOCKS), ROW_BLOCKS) * BLOCK_ROWS; \
  const int batch = DIV(group_id(), COLUMN_BLOCKS * ROW_BLOCKS)

// Implicit im2col: row m of the first operand is one window of the source, and k runs over its taps and their
// CHANNELS. LOCATE_WINDOW(m) comes before the reads of a row. read_src gives GATHER neighbouring channels.
#if POINTWISE
#define LOCATE_WINDOW(m)
#define read_tap(m, tap, channel) read_src(batch * M + (m), channel)
#define read_patch(m, k) read_tap(m, 0, k)
#else
#define LOCATE_WINDOW(m) \
  const int image = DIV(m, DST_HEIGHT * DST_WIDTH); \
  const int top = MOD(DIV(m, DST_WIDTH), DST_HEIGHT) * STRIDE_Y - PAD_TOP; \
  const int left = MOD(m, DST_WIDTH) * STRIDE_X - PAD_LEFT
#define TAP_Y(tap) (top + DIV(tap, WINDOW_WIDTH) * DILATION_Y)
#define TAP_X(tap) (left + MOD(tap, WINDOW_WIDTH) * DILATION_X)
#define read_tap(m, tap, channel) read_src(image, TAP_Y(tap), TAP_X(tap), channel)
#define read_patch(m, k) read_tap(m, DIV(k, CHANNELS), MOD(k, CHANNELS))
#endif
