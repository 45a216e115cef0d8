// Asks a CPU for the cache line that many bytes into a buffer. It may lie past the end.
#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH(buffer, bytes) __builtin_prefetch((const void*)((size_t)(buffer) + (bytes)), 0, 2)
#else
#define PREFETCH(buffer, bytes)
#endif
