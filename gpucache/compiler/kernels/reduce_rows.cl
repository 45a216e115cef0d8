{# Reductions along contiguous rows, one after another, and then either the row's one result or all its elements.
   `lanes` work items share a row. #}
{% from "shared.cl" import across_lanes, combine, for_share %}
{% if gpu %}
{% for pass in passes if lanes > 1 %}
__local {{ pass.type }} partial{{ loop.index0 }}[{{ group_size }}];
{% endfor %}
const int lane = MOD(local_id(), {{ lanes }});
const int wanted = group_id() * {{ group_size // lanes }} + DIV(local_id(), {{ lanes }});
const int row = min(wanted, {{ rows - 1 }});
{% else %}
const int lane = 0;
{{ for_share("row", rows, items) }}
{%- endif %}
{
{% for pass in passes %}
  {{ pass.type }} total{{ loop.index0 }};
  {
    {{ vector(pass.type, width) }} sums = {{ pass.start }};
    {% set elements = convert(pass.type, width, "args.src%d.Read(row, column)" % loop.index0) %}
    {{ "UNROLL " if length <= 8 * lanes * width }}for (int base = 0; base < {{ length - length % width }}; base += {{ lanes * width }}) {
      const int column = base + lane * {{ width }};
      if (column < {{ length }}) sums = {{ combine(pass.kind, pass.type, "sums", elements) }};
    }
    {% if length % width %}
    {
      // The last vector overlaps the one before it, and only its new lanes count.
      const int column = {{ length - width }};
      const {{ vector(pass.type, width) }} more = {{ combine(pass.kind, pass.type, "sums", elements) }};
      {% for n in range(width - length % width, width) %}
      sums.s{{ "%x" % n }} = more.s{{ "%x" % n }};
      {% endfor %}
    }
    {% endif %}
    {{ pass.type }} total = sums{{ ".s0" if width > 1 }};
    {% for n in range(1, width) %}
    total = {{ combine(pass.kind, pass.type, "total", "sums.s%x" % n) }};
    {% endfor %}
    {% if lanes > 1 %}
    {{ across_lanes(pass.kind, pass.type, "total", "partial%d" % loop.index0, lanes, 1) | indent(4) }}
    {% endif %}
    total{{ loop.index0 }} = total;
  }
  {% if normalising %}
  statistic{{ loop.index0 }} = {{ pass.narrow("total%d" % loop.index0) }};
  {% endif %}
{% endfor %}
{% if gpu %}
  if (wanted >= {{ rows }}) return;
{% endif %}
{% if normalising %}
  {{ "UNROLL " if length <= 8 * lanes * store_width }}for (int base = 0; base < {{ length }}; base += {{ lanes * store_width }}) {
    const int column = base + lane * {{ store_width }};
    if (column < {{ length }}) args.dst.Write(row, {{ "min(column, %d)" % (length - width) if length % width else "column" }});
  }
{% else %}
  if (lane == 0) args.dst.Write(total0, row, 0);
{% endif %}
}
