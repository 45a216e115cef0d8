// Non-maximum suppression, hard or soft, for CPU devices. One work item takes the candidates from a heap. Ties fall as
// in LiteRT, as its heap takes the very same steps.
//
// BOXES, LIMIT                     how many there are, and how many may be kept
// MOST_OVERLAP, LEAST_SCORE, SIGMA the settings
// RESULT                           the output's buffer. The heap lies at its end
#define Candidate OWN(Candidate)
#define push OWN(push)
#define pop OWN(pop)
#define sides_of OWN(sides_of)
#define overlap_of OWN(overlap_of)

// `compared` is how many of the kept boxes have lowered its score already.
typedef struct { float score; int box, compared; } Candidate;

// It rises from a free place.
INLINE void push(__global Candidate* heap, int at, Candidate candidate) {
  for (; at > 0 && candidate.score > heap[(at - 1) / 2].score; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  heap[at] = candidate;
}

// `size` is what is left afterwards.
INLINE Candidate pop(__global Candidate* heap, int size) {
  const Candidate best = heap[0];
  int at = 0;
  for (int child = 1; child < size; at = child, child = 2 * at + 1) {
    child += child + 1 < size && !(heap[child].score > heap[child + 1].score);
    heap[at] = heap[child];
  }
  push(heap, at, heap[size]);
  return best;
}

INLINE float4 sides_of(float4 corners) {
  return corners < corners.zwxy == (int4)(-1, -1, 0, 0) ? corners : corners.zwxy;
}

// Intersection over union. A box without an area has none.
INLINE float overlap_of(float4 a, float4 b) {
  const float2 common = (a.zw < b.zw ? a.zw : b.zw) - (a.xy > b.xy ? a.xy : b.xy);
  if (!(common.x > 0 & common.y > 0)) return 0;
  const float shared = common.x * common.y, first = (a.z - a.x) * (a.w - a.y), second = (b.z - b.x) * (b.w - b.y);
  return first > 0 && second > 0 ? shared / (first + second - shared) : 0;
}

KERNEL {
  LEAVE_IF_IDLE();
  __global int* const kept = RESULT + 1;
  __global float* const kept_scores = (__global float*)(kept + LIMIT);
  __global Candidate* const heap = (__global Candidate*)(kept + 2 * LIMIT);
  const float most_overlap = MOST_OVERLAP, least_score = LEAST_SCORE, decay = SIGMA > 0 ? -0.5f / SIGMA : 0;
  int size = 0, count = 0;
  for (int box = 0; box < BOXES; box++) {
    if (read_score(box) > least_score) push(heap, size++, (Candidate){read_score(box), box, 0});
  }
  while (size && count < LIMIT) {
    const Candidate best = pop(heap, --size);
    const float4 sides = sides_of(read_box(best.box));
    float score = best.score;
    bool suppressed = false;
    for (int rival = count - 1; rival >= best.compared && score > least_score && !suppressed; rival--) {
      const float overlap = overlap_of(sides, sides_of(read_box(kept[rival])));
      suppressed = overlap >= most_overlap;
      if (decay != 0 && overlap != 0) score *= dialect_exp(decay * overlap * overlap);
    }
    if (suppressed) continue;
    // Even a box that is kept goes back. It then suppresses itself, unless it has no area.
    if (score > least_score) push(heap, size++, (Candidate){score, best.box, count});
    if (score == best.score) kept[count] = best.box, kept_scores[count++] = score;
  }
  RESULT[0] = count;
  for (int rest = count; rest < LIMIT; rest++) kept[rest] = 0, kept_scores[rest] = 0;
}
