// For kernels that multiply in half precision. NVIDIA has the types and the operators, but not convert_halfn.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

INLINE half2 to_half2(float2 x) { return (half2)((half)x.x, (half)x.y); }
INLINE half4 to_half4(float4 x) { return (half4)(to_half2(x.lo), to_half2(x.hi)); }
INLINE half8 to_half8(float8 x) { return (half8)(to_half4(x.lo), to_half4(x.hi)); }

INLINE float2 from_half2(half2 x) { return (float2)((float)x.x, (float)x.y); }
INLINE float4 from_half4(half4 x) { return (float4)(from_half2(x.lo), from_half2(x.hi)); }
INLINE float8 from_half8(half8 x) { return (float8)(from_half4(x.lo), from_half4(x.hi)); }

#define add_half_product(sums, x, y) ((sums) += (x) * (y))
