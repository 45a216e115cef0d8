{# A product for any GPU. A work item holds `rows` x `width` sums in registers; a group has `across` x `down` such
   tiles, and `split` work items share the depth of each. With a `chunk`, the group first gathers that much of its
   rows' depth into local memory, computing whatever was fused into them once. #}
{% import "patches.cl" as patches %}
{% set sum = vector(type, width) %}
{% set block_rows = rows * down %}
{% set widened = "from_half%d" % width if type == "half" else "" %}
{% set tiles = across * down %}
{% if chunk %}
// Rows are a little longer than they need be, so that they start in different banks.
__local {{ type }} tile[{{ block_rows }}][{{ chunk + 4 }}] __attribute__((aligned(32)));
{% endif %}
{% if split > 1 %}
__local {{ sum }} partial[{{ split }}][{{ rows * tiles }}];
{% endif %}
const int first_column = MOD(group_id(), {{ column_blocks }}) * {{ across * width }};
const int first_row = MOD(DIV(group_id(), {{ column_blocks }}), {{ row_blocks }}) * {{ block_rows }};
const int batch = DIV(group_id(), {{ column_blocks * row_blocks }});
const int tx = MOD(local_id(), {{ across }}), ty = MOD(DIV(local_id(), {{ across }}), {{ down }});
const int part = DIV(local_id(), {{ tiles }});
const int n = min(first_column + tx * {{ width }}, {{ (p.n - 1) // width * width }});
{{ sum }} sums[{{ rows }}];
UNROLL for (int i = 0; i < {{ rows }}; i++) sums[i] = 0;

{% set depth = chunk or p.k %}
for (int start = 0; start < {{ p.k }}; start += {{ depth }}) {
{% if chunk %}
  {% set pieces = block_rows * chunk // gather %}
  {% if chunk < p.k %}
  barrier(CLK_LOCAL_MEM_FENCE);
  {% endif %}
  #pragma unroll {{ 2 if p.computed else 8 }}
  for (int base = 0; base < {{ pieces }}; base += {{ tiles * split }}) {
    const int piece = base + local_id();
    const int r = DIV(piece, {{ chunk // gather }}), offset = MOD(piece, {{ chunk // gather }}) * {{ gather }};
    const int m = min(first_row + r, {{ p.m - 1 }}), k = {{ "min(start + offset, %d)" % (p.k - gather) if p.k % chunk else "start + offset" }};
    {{ patches.window(p, "m") | indent(4) }}
    {{ "if (piece < %d) " % pieces if pieces % (tiles * split) }}*(__local {{ vector(type, gather) }}*)&tile[r][offset] = {{ patches.factor(p, type, gather, patches.at(p, "m", "k")) }};
  }
  barrier(CLK_LOCAL_MEM_FENCE);
{% endif %}
  #pragma unroll {{ unroll }}
  for (int base = 0; base < {{ depth }}; base += {{ split * step }}) {
    const int offset = base + part * {{ step }}, k = start + offset;
    {% if depth % (split * step) or p.k % depth %}
    if (offset >= {{ depth }} || k >= {{ p.k }}) continue;
    {% endif %}
    {% for j in range(step) %}
    const {{ sum }} b{{ j }} = args.weights.Read(k + {{ j }}, 0, n);
    {% endfor %}
    UNROLL for (int i = 0; i < {{ rows }}; i++) {
      {% if chunk %}
      const {{ vector(type, step) }} a = *(__local {{ vector(type, step) }}*)&tile[ty + i * {{ down }}][offset];
      {% else %}
      const int m = min(first_row + ty + i * {{ down }}, {{ p.m - 1 }});
      {{ patches.window(p, "m") | indent(6) }}
      const {{ vector(type, step) }} a = {{ patches.factor(p, type, step, patches.at(p, "m", "k")) }};
      {% endif %}
      {% for j in range(step) %}
      sums[i] += a{{ ".s%d" % j if step > 1 }} * b{{ j }};
      {% endfor %}
    }
  }
}

{% if split > 1 %}
UNROLL for (int i = 0; i < {{ rows }}; i++) partial[part][(ty + i * {{ down }}) * {{ across }} + tx] = sums[i];
barrier(CLK_LOCAL_MEM_FENCE);
for (int base = 0; base < {{ rows * tiles }}; base += {{ tiles * split }}) {
  const int place = base + local_id();
  const int m = first_row + DIV(place, {{ across }}), column = first_column + MOD(place, {{ across }}) * {{ width }};
  if (place >= {{ rows * tiles }} || m >= {{ p.m }} || column >= {{ p.n }}) return;
  {{ vector(p.sum_type, width) }} total = 0;
  #pragma unroll {{ [split, 16] | min }}
  for (int other = 0; other < {{ split }}; other++) total += {{ widened }}(partial[other][place]);
  args.dst.Write(total, batch * {{ p.m }} + m, column);
}
{% else %}
if (first_column + tx * {{ width }} >= {{ p.n }}) return;
// All that the linked code reads is asked for before anything is stored.
{{ vector(p.result_type, width) }} results[{{ rows }}];
UNROLL for (int i = 0; i < {{ rows }}; i++) {
  const int m = min(first_row + ty + i * {{ down }}, {{ p.m - 1 }});
  results[i] = args.dst.Link({{ widened }}(sums[i]), batch * {{ p.m }} + m, n);
}
UNROLL for (int i = 0; i < {{ rows }}; i++) {
  const int m = first_row + ty + i * {{ down }};
  if (m < {{ p.m }}) args.dst.Store(results[i], batch * {{ p.m }} + m, n);
}
{% endif %}
