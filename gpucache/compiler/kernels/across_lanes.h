// Statements that combine `total` over LANES work items, which lie LANE_STRIDE apart in the group. Each of them gets
// the result. `lane` is this one's number among them, and `partials` a local array with a place for each work item.
#define FAN_IN 16

partials[local_id()] = total;
LOCAL_BARRIER();
#if LANES > FAN_IN
if (lane < FAN_IN) {
  UNROLL for (int other = FAN_IN; other < LANES; other += FAN_IN) {
    total = combine(total, partials[local_id() + other * LANE_STRIDE]);
  }
  partials[local_id()] = total;
}
LOCAL_BARRIER();
#endif
total = partials[local_id() - lane * LANE_STRIDE];
UNROLL for (int other = 1; other < LANES && other < FAN_IN; other++) {
  total = combine(total, partials[local_id() + (other - lane) * LANE_STRIDE]);
}
