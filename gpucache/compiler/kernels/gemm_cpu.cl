{# A product for CPU devices. A work item gathers a block of rows into a tile, computing whatever was fused into them.
   It then passes over the tile once for each panel of columns, with `rows` x `vectors` sums in registers.
   Bytes are multiplied as pairs of shorts (`unit` is 2), which is one instruction on x86.
   With `dots`, there are hardly any columns, and a vector holds `unit` partial sums of one. #}
{% import "patches.cl" as patches %}
{% set sum = vector(type, unit if dots else width) %}
{% set panel = vectors * width %}
{% set depth = -(-p.k // unit) %}
{% macro stage(count, elements, k) -%}
  STORE_LOCAL({{ vector(staged, count) }}, {{ patches.factor(p, staged, count, elements) }}, &tile[r][{{ k }}]);
{%- endmacro %}
{# Spelled out, because Oclgrind takes the upper half of .even and .odd for uninitialised. #}
{% macro every_second(j, first) -%}
  ({{ sum }})({% for n in range(first, 2 * width, 2) %}b{{ j }}.s{{ "%x" % n }}{{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}
{% if builtin %}
typedef int __attribute__((may_alias)) pair;
{% endif %}
const int first_column = MOD(group_id(), {{ column_blocks }}) * {{ block_columns }};
const int first_row = MOD(DIV(group_id(), {{ column_blocks }}), {{ row_blocks }}) * {{ block_rows }};
const int batch = DIV(group_id(), {{ column_blocks * row_blocks }});
{% if tile_rows %}
__local {{ staged }} tile[{{ tile_rows }}][{{ depth * unit }}] __attribute__((aligned(128)));
{% endif %}

const int last_row = min(first_row + {{ block_rows }}, {{ p.m }});
for (int base = first_row; base < last_row; base += {{ tile_rows or rows }}) {
  const int count = min({{ tile_rows or rows }}, last_row - base);
{% if tile_rows %}
  #pragma nounroll
  for (int r = 0; r < count; r++) {
    {{ patches.window(p, "base + r") | indent(4) }}
    {% if p.k % unit %}
    for (int k = {{ p.k }}; k < {{ depth * unit }}; k++) tile[r][k] = 0;
    {% endif %}
    {% if stretch %}
    {# With few channels, a whole row of the window is copied at once, in vectors of which the last overlaps. #}
    {% set run = p.window.size[1] * p.channels %}
    const int corner = ((image * {{ p.src.shape[1] }} + top) * {{ p.src.shape[2] }} + left) * {{ p.channels }};
    if (top >= 0 && top + {{ (p.window.size[0] - 1) * p.window.dilation[0] }} < {{ p.src.shape[1] }}
        && left >= 0 && left + {{ p.window.size[1] }} <= {{ p.src.shape[2] }}) {
      for (int y = 0; y < {{ p.window.size[0] }}; y++) {
        for (int start = 0; start < {{ run }}; start += {{ stretch }}) {
          const int k = min(start, {{ run - stretch }});
          {% set elements = "args.src.Stretch(corner + y * %d + k)" % (p.window.dilation[0] * p.src.shape[2] * p.channels) %}
          {{ stage(stretch, elements, "y * %d + k" % run) }}
        }
      }
      continue;
    }
    {% endif %}
    #pragma nounroll
    for (int tap = 0; tap < {{ p.k // p.channels }}; tap++) {
      #pragma {{ "unroll" if p.channels < 8 and not p.computed else "nounroll" }}
      for (int start = 0; start < {{ p.channels }}; start += {{ gather }}) {
        const int c = {{ "min(start, %d)" % (p.channels - gather) if p.channels % gather else "start" }};
        {{ stage(gather, patches.tap(p, "base + r", "tap", "c"), "tap * %d + c" % p.channels) }}
      }
    }
  }
  {% if p.m % rows %}
  for (int r = count; r % {{ rows }}; r++) {
    for (int k = 0; k < {{ depth * unit }}; k++) tile[r][k] = 0;
  }
  {% endif %}
{% endif %}

  #pragma nounroll
  for (int n = first_column; n < min(first_column + {{ block_columns }}, {{ p.n }}); n += {{ panel }}) {
    #pragma nounroll
    for (int r = 0; r < count; r += {{ rows }}) {
      {% for i in range(rows) %}
      {{ sum }} {% for j in range(vectors) %}sum{{ i }}_{{ j }} = 0{{ ";" if loop.last else ", " }}{% endfor %}

      {% endfor %}
      {% if not tile_rows %}
      {{ patches.window(p, "base") | indent(6) }}
      {% endif %}
      #pragma unroll 2
      for (int k = 0; k < {{ depth }}; k++) {
        {% for j in range(vectors) %}
        const {{ vector(staged, width * unit) }} b{{ j }} = args.weights.Read(k, n, {{ j * width }});
        {% endfor %}
        {% for i in range(rows) %}
        {% if builtin %}
        const {{ vector("short", width * 2) }} a{{ i }} = as_short{{ width * 2 }}(({{ sum }})(((__local pair*)tile[r + {{ i }}])[k]));
        {% elif unit == 2 %}
        const int2 a{{ i }} = (int2)(tile[r + {{ i }}][2 * k], tile[r + {{ i }}][2 * k + 1]);
        {% elif dots %}
        const {{ sum }} a{{ i }} = ((__local {{ sum }}*)tile[r + {{ i }}])[k];
        {% elif tile_rows %}
        const {{ type }} a{{ i }} = tile[r + {{ i }}][k];
        {% else %}
        const {{ type }} a{{ i }} = {{ patches.factor(p, type, 1, patches.at(p, "base", "k")) }};
        {% endif %}
        {% for j in range(vectors) %}
        {% if unit != 2 %}
        sum{{ i }}_{{ j }} += a{{ i }} * b{{ j }};
        {% elif builtin %}
        sum{{ i }}_{{ j }} += __builtin_ia32_pmaddwd256(a{{ i }}, b{{ j }});
        {% else %}
        sum{{ i }}_{{ j }} += a{{ i }}.x * {{ every_second(j, 0) }} + a{{ i }}.y * {{ every_second(j, 1) }};
        {% endif %}
        {% endfor %}
        {% endfor %}
      }
      // One copy of the linked code serves the whole block.
      {{ sum }} sums[{{ rows }}][{{ vectors }}];
      {% for i in range(rows) %}
      {% for j in range(vectors) %}sums[{{ i }}][{{ j }}] = sum{{ i }}_{{ j }}; {% endfor %}

      {% endfor %}
      #pragma nounroll
      for (int i = 0; i < min({{ rows }}, count - r); i++) {
        #pragma {{ "unroll" if vectors <= 3 and p.n % width == 0 else "nounroll" }}
        for (int j = 0; j < {{ vectors }}; j++) {
          const int column = n + j * {{ width }};
          const {{ vector(type, width) }} total = {% for n in range(unit if dots else 1) %}sums[i][j]{{ ".s%x" % n if dots }}{{ ";" if loop.last else " + " }}{% endfor %}

          {{ "if (column < %d) " % p.n if p.n % panel }}args.dst.Write(total, batch * {{ p.m }} + base + r + i, column);
        }
      }
    }
  }
}
