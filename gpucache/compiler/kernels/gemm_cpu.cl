{# A product for CPU devices. A work item gathers a block of rows into a tile, computing whatever was fused into them.
   It then passes over the tile once for each panel of columns, with `rows` x `vectors` sums in registers.
   Bytes are multiplied as pairs of shorts (`unit` is 2), which is one instruction on x86 and Arm. #}
{% import "patches.cl" as patches %}
{% set sum = vector(type, width) %}
{% set panel = vectors * width %}
{% set depth = -(-p.k // unit) %}
{% if unit == 2 %}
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
    tile[r][{{ p.k }}] = 0;
    {% endif %}
    {% if stretch %}
    {# With few channels, a whole row of the window is copied at once, in vectors of which the last overlaps. #}
    {% set run = p.window.size[1] * p.channels %}
    {% if p.pointwise %}
    const int corner = (batch * {{ p.m }} + base + r) * {{ run }};
    {% else %}
    const int corner = ((image * {{ p.src.shape[1] }} + top) * {{ p.src.shape[2] }} + left) * {{ p.channels }};
    if (top >= 0 && top + {{ (p.window.size[0] - 1) * p.window.dilation[0] }} < {{ p.src.shape[1] }}
        && left >= 0 && left + {{ p.window.size[1] }} <= {{ p.src.shape[2] }})
    {% endif %}
    {
      for (int y = 0; y < {{ p.window.size[0] }}; y++) {
        for (int start = 0; start < {{ run }}; start += {{ stretch }}) {
          const int k = min(start, {{ run - stretch }});
          {% set elements = "args.src.Stretch(corner + y * %d + k)" % (p.window.dilation[0] * p.src.shape[2] * p.channels) %}
          vstore{{ stretch }}({{ patches.factor(p, staged, stretch, elements) }}, 0, &tile[r][y * {{ run }} + k]);
        }
      }
      continue;
    }
    {% endif %}
    #pragma nounroll
    for (int tap = 0; tap < {{ p.k // p.channels }}; tap++) {
      #pragma {{ "unroll" if p.channels < 8 and not p.computed else "nounroll" }}
      for (int c = 0; c < {{ p.channels }}; c += {{ gather }}) {
        const {{ vector(staged, gather) }} factors = {{ patches.factor(p, staged, gather, patches.tap(p, "base + r", "tap", "c")) }};
        *(__local {{ vector(staged, gather) }}*)&tile[r][tap * {{ p.channels }} + c] = factors;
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
        {% if unit == 2 %}
        const {{ vector("short", width * 2) }} a{{ i }} = as_short{{ width * 2 }}(({{ sum }})(((__local pair*)tile[r + {{ i }}])[k]));
        {% elif tile_rows %}
        const {{ type }} a{{ i }} = tile[r + {{ i }}][k];
        {% else %}
        const {{ type }} a{{ i }} = {{ patches.factor(p, type, 1, patches.at(p, "base", "k")) }};
        {% endif %}
        {% for j in range(vectors) %}
        {% if unit == 1 %}
        sum{{ i }}_{{ j }} += a{{ i }} * b{{ j }};
        {% elif builtin %}
        sum{{ i }}_{{ j }} += __builtin_ia32_pmaddwd256(a{{ i }}, b{{ j }});
        {% else %}
        sum{{ i }}_{{ j }} += convert_{{ sum }}(a{{ i }}.even) * convert_{{ sum }}(b{{ j }}.even)
                            + convert_{{ sum }}(a{{ i }}.odd) * convert_{{ sum }}(b{{ j }}.odd);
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
          {{ "if (column < %d) " % p.n if p.n % panel }}args.dst.Write(sums[i][j], batch * {{ p.m }} + base + r + i, column);
        }
      }
    }
  }
}
