{# The code of a Point over [batch, y, x, channel]. #}
{% macro widened(value) %}{{ "convert_%s$N(%s)" % (type, value) }}{% endmacro %}
{{ type }}$N sum = {{ "args.start.Read(i3)" if prepared else 0 }};
{% if window.size[0] * window.size[1] <= 25 %}
#pragma unroll
{% endif %}
for (int ky = 0; ky < {{ window.size[0] }}; ky++) {
  const int y = i1 * {{ window.stride[0] }} + ky * {{ window.dilation[0] }} - {{ window.before[0] }};
  {% if window.size[1] <= 7 %}
  #pragma unroll
  {% endif %}
  for (int kx = 0; kx < {{ window.size[1] }}; kx++) {
    const int x = i2 * {{ window.stride[1] }} + kx * {{ window.dilation[1] }} - {{ window.before[1] }};
    {% if prepared %}
    sum += {{ widened("args.src.ReadOr(args.src_zero, i0, y, x, i3) * args.weights.Read(ky, kx, i3)") }};
    {% elif integer %}
    sum += {{ widened("(args.src.ReadOr(args.src_zero, i0, y, x, i3) - args.src_zero) * (args.weights.Read(ky, kx, i3) - args.weight_zero)") }};
    {% else %}
    sum += {{ widened("args.src.ReadOr(0, i0, y, x, i3)") }} * {{ widened("args.weights.Read(ky, kx, i3)") }};
    {% endif %}
  }
}
args.dst.Write(sum);
