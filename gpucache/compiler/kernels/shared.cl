{# Pieces that several kernels use. #}

{% macro combine(kind, type, a, b) -%}
  {% if kind in ("sum", "prod") -%}
    {{ a }} {{ "+" if kind == "sum" else "*" }} {{ b }}
  {%- else -%}
    {{ "f" if type in ("float", "double") }}{{ kind }}({{ a }}, {{ b }})
  {%- endif %}
{%- endmacro %}

{# Combines `value` over `lanes` work items that lie `step` apart in the group, through the local array `shared`.
   Each of them gets the result. #}
{% macro across_lanes(kind, type, value, shared, lanes, step) %}
{{ shared }}[local_id()] = {{ value }};
barrier(CLK_LOCAL_MEM_FENCE);
{% set fan = [lanes, 16] | min %}
{% if lanes > fan %}
if (lane < {{ fan }}) {
  UNROLL for (int other = {{ fan }}; other < {{ lanes }}; other += {{ fan }}) {
    {{ value }} = {{ combine(kind, type, value, "%s[local_id() + other * %d]" % (shared, step)) }};
  }
  {{ shared }}[local_id()] = {{ value }};
}
barrier(CLK_LOCAL_MEM_FENCE);
{% endif %}
{{ value }} = {{ shared }}[local_id() - lane * {{ step }}];
UNROLL for (int other = 1; other < {{ fan }}; other++) {
  {{ value }} = {{ combine(kind, type, value, "%s[local_id() + (other - lane) * %d]" % (shared, step)) }};
}
{% endmacro %}

{# A CPU's work item loops over its share of `count` things. #}
{% macro for_share(name, count, items) %}
{% set share = -(-count // items) %}
for (int {{ name }} = group_id() * {{ share }}; {{ name }} < min((group_id() + 1) * {{ share }}, {{ count }}); {{ name }}++)
{%- endmacro %}
