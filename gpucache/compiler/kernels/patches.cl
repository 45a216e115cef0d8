{# Implicit im2col. Row m of a product's first operand is one window of the source, and k runs over its taps and
   their channels. `p` is the Product. #}

{# Declares the window's image and its top left corner. #}
{% macro window(p, m) %}
{% if not p.pointwise %}
const int image = DIV({{ m }}, {{ p.size[0] * p.size[1] }});
const int top = MOD(DIV({{ m }}, {{ p.size[1] }}), {{ p.size[0] }}) * {{ p.window.stride[0] }} - {{ p.window.before[0] }};
const int left = MOD({{ m }}, {{ p.size[1] }}) * {{ p.window.stride[1] }} - {{ p.window.before[1] }};
{% endif %}
{% endmacro %}

{% macro y(p, tap) %}top + DIV({{ tap }}, {{ p.window.size[1] }}) * {{ p.window.dilation[0] }}{% endmacro %}
{% macro x(p, tap) %}left + MOD({{ tap }}, {{ p.window.size[1] }}) * {{ p.window.dilation[1] }}{% endmacro %}

{# The source's elements at one tap of that window, or its zero outside. #}
{% macro tap(p, m, tap, channel) -%}
  {% if p.pointwise -%}
    args.src.Row(batch * {{ p.m }} + {{ m }}, {{ channel }})
  {%- elif p.padded -%}
    args.src.ReadOr({{ "args.src_zero" if p.integer else 0 }}, image, {{ y(p, tap) }}, {{ x(p, tap) }}, {{ channel }})
  {%- else -%}
    args.src.Read(image, {{ y(p, tap) }}, {{ x(p, tap) }}, {{ channel }})
  {%- endif %}
{%- endmacro %}

{% macro at(p, m, k) -%}
  {{ tap(p, m, "DIV(%s, %d)" % (k, p.channels), k if p.pointwise else "MOD(%s, %d)" % (k, p.channels)) }}
{%- endmacro %}

{# Elements of the source as factors of the given type. #}
{% macro factor(p, type, width, elements) -%}
  {{ convert(type, width, elements ~ (" - args.src_zero" if p.integer else "")) }}
{%- endmacro %}
