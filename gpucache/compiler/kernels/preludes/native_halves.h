// Halves in memory, for a language in which they convert like any other type. Each has its own STORE_HALVES.
#define ROUND_TO_HALF(n, x) ((VECTOR_OF(float, n))(VECTOR_OF(half, n))(x))
#define LOAD_HALF(buffer, at) ((float)(buffer)[at])
#define STORE_HALF(buffer, at, x) ((buffer)[at] = (half)(x))
#define LOAD_HALVES(n, buffer, at) ((float##n)LOAD(half, n, buffer, at))
