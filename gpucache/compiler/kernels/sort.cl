// A stable merge sort of each row's indices, for CPU devices. The output has two halves for each row, which take turns.
//
// ROWS, LENGTH  of the keys
// COUNT         how many of the first indices are wanted. No more of a run are merged
// Key, BEATS    the keys' type, and whether `item` comes before `rival`
// ORDER         the output's buffer
#include "shares.h"

#define beats OWN(beats)
INLINE bool beats(Key item, Key rival) { return BEATS; }

KERNEL {
  LEAVE_IF_IDLE();
  FOR_SHARE(row, ROWS) {
    // The last pass writes the first half.
    const int odd = (32 - clz(max(LENGTH - 1, 0))) & 1;
    __global int *from = ORDER + (2 * row + odd) * LENGTH, *to = ORDER + (2 * row + !odd) * LENGTH;
    for (int i = 0; i < LENGTH; i++) from[i] = i;
    for (int run = 1; run < LENGTH; run *= 2) {
      const int kept = min(run, COUNT);
      for (int start = 0; start < LENGTH; start += 2 * run) {
        const int first_end = min(start + kept, LENGTH), second_end = min(start + run + kept, LENGTH);
        int first = start, second = start + run, at = start;
        while (at - start < COUNT && first < first_end && second < second_end) {
          const int passes = beats(read_key(row, from[second]), read_key(row, from[first]));
          to[at++] = from[passes ? second : first];
          second += passes, first += !passes;
        }
        while (at - start < COUNT && first < first_end) to[at++] = from[first++];
        while (at - start < COUNT && second < second_end) to[at++] = from[second++];
      }
      __global int* const merged = to;
      to = from, from = merged;
    }
  }
}
