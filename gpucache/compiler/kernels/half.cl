{# Half arithmetic. NVIDIA has the types and the operators, but not the library's conversions. #}
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
{% for n in (2, 4, 8) %}
INLINE half{{ n }} to_half{{ n }}(float{{ n }} v) {
  return (half{{ n }})({% for i in range(n) %}(half)v.s{{ i }}{{ ", " if not loop.last }}{% endfor %});
}
INLINE float{{ n }} from_half{{ n }}(half{{ n }} v) {
  return (float{{ n }})({% for i in range(n) %}(float)v.s{{ i }}{{ ", " if not loop.last }}{% endfor %});
}
{% endfor %}
