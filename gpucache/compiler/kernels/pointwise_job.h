// One job of pointwise.c, which includes this once for each. Only a GPU's launch may have several.
//
// FIRST_GROUP   of this job
// ROWS, LENGTH  of the output
// WIDTH         the elements in a vector
// SLICED        whether the output is PHWC4, where the texels of neighbouring rows are neighbours
// SHIFTS_TAIL   whether a row's last vector is moved back, so that it ends with the row
#define VECTORS ((LENGTH + WIDTH - 1) / WIDTH)

#if GPU
{
  const int item = (group_id() - FIRST_GROUP) * GROUP_SIZE + local_id();
  if ((FIRST_GROUP == 0 || item >= 0) && item < ROWS * VECTORS) {
#if SLICED
    write_dst(MOD(item, ROWS), DIV(item, ROWS) * WIDTH);
#else
    write_dst(DIV(item, VECTORS), MOD(item, VECTORS) * WIDTH);
#endif
  }
}
#else
FOR_SHARE(row, ROWS) {
  #pragma nounroll
  for (int column = 0; column < VECTORS * WIDTH; column += WIDTH) {
    write_dst(row, SHIFTS_TAIL ? min(column, LENGTH - WIDTH) : column);
  }
}
#endif
