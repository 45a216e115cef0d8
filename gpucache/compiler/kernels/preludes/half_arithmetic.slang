// For kernels that multiply in half precision.
#define to_half2(x) ((half2)(x))
#define to_half4(x) ((half4)(x))
#define from_half2(x) ((float2)(x))
#define from_half4(x) ((float4)(x))
#define add_half_product(sums, x, y) ((sums) += (x) * (y))
