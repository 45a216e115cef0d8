// Calls a program's routines as a script says, on a CPU. Each of its work items is a thread.
//
// The work groups of all calls are numbered in a row. A thread takes the next one once all earlier calls are done. It
// waits only for groups that other threads are running, so it does not matter how many the driver runs at once.
//
// BUFFERS                     its parameters after the script
// COUNTER_WORDS, OFFSET_BITS  as the script has them
// CALLS                       a `case` for each routine
#define BUFFER(i) ((__global void*)(buffers[given[i] >> OFFSET_BITS] + (given[i] & (1L << OFFSET_BITS) - 1)))
#define INTEGER(i) given[i]
#define FLOAT(i) as_float((int)given[i])

// After about a millisecond a thread gives up, and leaves its core to whatever holds up the others.
#define PATIENCE (1 << 15)
#if defined(__x86_64__)
#define PAUSE() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define PAUSE() __asm__ volatile("isb")
#else
#define PAUSE()
#endif

KERNEL {
  __global char* const buffers[] = {BUFFERS};
  volatile __global int* const taken = (volatile __global int*)script;
  volatile __global int* const done = (volatile __global int*)(script + COUNTER_WORDS / 3);
  volatile __global int* const gone = (volatile __global int*)(script + COUNTER_WORDS / 3 * 2);
  __global const long* call = script + COUNTER_WORDS;
  int first = 0, waited = 0;
  while (call[0] && waited < PATIENCE) {
    __global const long* const given = call + 3;
    const int next = *taken, groups = max(call[1], 0L), group = next - first;
    if (group >= groups) {
      first += groups;
      call = given + call[2];
    } else if (*done < first) {
      PAUSE();
      waited++;
    } else if (atomic_cmpxchg(taken, next, next + 1) == next) {
      mem_fence(CLK_GLOBAL_MEM_FENCE);
      switch (call[0]) { CALLS }
      mem_fence(CLK_GLOBAL_MEM_FENCE);
      atomic_inc(done);
      waited = 0;
    }
  }
  if (atomic_inc(gone) == get_num_groups(0) - 1) *taken = *done = *gone = 0;
}
