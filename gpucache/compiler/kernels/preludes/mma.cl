// What mma.h and gemm_mma.c need beyond the dialect, in OpenCL C.
#define IN_LOCAL __local
#define IN_GLOBAL __global
#define asm __asm__
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))
#define VECTOR_FROM(type, x, y, z, w) ((type##4)(x, y, z, w))
#include "mma.h"
