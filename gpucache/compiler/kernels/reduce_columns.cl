{# A reduction over the middle axis of [outer, length, inner]. `lanes` work items share each vector of columns. #}
{% from "shared.cl" import across_lanes, combine, for_share %}
{% if gpu %}
{% set across = group_size // lanes %}
__local {{ vector(type, width) }} partial[{{ group_size }}];
const int lane = DIV(local_id(), {{ across }});
const int wanted = group_id() * {{ across }} + MOD(local_id(), {{ across }});
const int item = min(wanted, {{ count - 1 }});
{% else %}
const int lane = 0;
{{ for_share("item", count, items) }}
{%- endif %}
{
  const int row = DIV(item, {{ vectors }}), column = MOD(item, {{ vectors }}) * {{ width }};
  {{ vector(type, width) }} total = {{ start }};
  #pragma unroll 4
  for (int k = lane; k < {{ length }}; k += {{ lanes }}) {
    total = {{ combine(kind, type, "total", convert(type, width, "args.src.Read(row, k, column)")) }};
  }
{% if gpu %}
  {{ across_lanes(kind, type, "total", "partial", lanes, across) | indent(2) }}
  if (lane > 0 || wanted >= {{ count }}) return;
{% endif %}
  args.dst.Write(total, row, column);
}
