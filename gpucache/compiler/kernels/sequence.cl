// Takes the place of many launches of one work item each, on a CPU. It calls their kernels in turn, as functions.
//
// The buffer SCRIPT holds longs. Each call is its kernel's number and then its arguments, and a 0 ends them. A
// buffer is the number of one of BASES in the high 16 bits, and an offset in bytes. A float is its bits.
//
// BASES  all its buffers
// CALLS  a `case` for each kernel's number
#define BUFFER(i) ((__global void*)(bases[script[i] >> 48] + (script[i] & 0xffffffffffffL)))
#define INTEGER(i) script[i]
#define FLOAT(i) as_float((int)script[i])

KERNEL {
  __global char* const bases[] = {BASES};
  __global const long* script = (__global const long*)SCRIPT;
  while (*script) {
    switch (*script++) { CALLS }
  }
}
