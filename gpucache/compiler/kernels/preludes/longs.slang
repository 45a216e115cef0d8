// For kernels with integers of 64 bits, on a device that has them.
DEFINE_TYPE(long, int64_t)
DEFINE_TYPE(ulong, uint64_t)
typedef PlainBuffer<long> long_buffer;
typedef PlainBuffer<ulong> ulong_buffer;

#define FROM_WORDS(type, low, high) ((type)((ulong)(high) << 32 | (ulong)(low)))
