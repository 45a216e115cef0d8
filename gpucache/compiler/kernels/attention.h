// What all kernels for attention share. For each of BATCH, M queries meet N keys and values, one TILE of those at a
// time. Each query keeps the highest score so far, and the sum of its weights. When the peak rises, what it has summed
// fades by as much. So no more scores are held than one tile's (online softmax).
//
// DEPTH, CHANNELS     of a query and a key, and of a value. M, N and BATCH may be known only at run time
// BETA                what the scores are multiplied by, once their peak is taken off
// HEADS               the batches whose results lie side by side in the output
// read_query, read_key, read_value
//                     vectors along a row. Past its end a query gives zeros, and the others repeat the last elements
// score               gives a vector of scores from one of products
// read_hidden         if it HIDES: how many keys at the end have no weight for a query
#define ROUND_UP(count, unit) (((count) + (unit) - 1) / (unit) * (unit))
#define QUERY_BLOCKS ((M + BLOCK_QUERIES - 1) / BLOCK_QUERIES)
#define OUTPUT_ROW(batch, m) ((DIV(batch, HEADS) * M + (m)) * HEADS + MOD(batch, HEADS))
#if HIDES
#define VISIBLE_KEYS(batch, m) min(max(N - read_hidden(batch, m), 1), N)
// Declares `end`, the keys that any of a block's queries can see.
#define FIND_END(batch, first_query) \
  int end = 0; \
  UNROLL_BY(8) for (int r = 0; r < BLOCK_QUERIES; r++) end = max(end, VISIBLE_KEYS(batch, min(first_query + r, M - 1)))
#else
#define VISIBLE_KEYS(batch, m) N
#define FIND_END(batch, first_query) const int end = N
#endif
// Finite, so that a tile of scores that are all -INFINITY gives weights of 0.
#define FIRST_PEAK (-3.402823466e38f)
