{# A product of halves or of bytes on NVIDIA's matrix units. Both operands stream through `stages` tiles of local
   memory, in pieces of 16 bytes along the depth. A warp holds `rows` x `columns` sums; a group has `down` x `across`
   warps, times `split` that share the depth. #}
{% import "patches.cl" as patches %}
{% set type = p.sum_type %}
{% set block_rows, block_columns = rows * down, columns * across %}
{% set threads = 32 * down * across * split %}
{% set pieces = chunk // piece %}
{% set chunks = -(-p.k // chunk) %}
{% set span = width * 4 %}

{# Fills one piece from elements that must be computed or converted, `gather` at a time. #}
{% macro gathered(gather, elements) %}
{{ type }} lanes[{{ piece }}];
UNROLL for (int lane = 0; lane < {{ piece }}; lane += {{ gather }}) {
  const int k = first + lane;
  const {{ vector(type, gather) }} part = k < {{ p.k }} ? {{ elements }} : ({{ vector(type, gather) }})(0);
  {{ "vstore%d(part, 0, lanes + lane)" % gather if gather > 1 else "lanes[lane] = part" }};
}
*place = as_uint4({{ "convert_char16" if p.integer else "pack_half8" }}(vload{{ piece }}(0, lanes)));
{% endmacro %}

{% macro each_piece(count, index) %}
UNROLL for (int base = 0; base < {{ count * pieces }}; base += {{ threads }}) {
  const int r = DIV(base + local_id(), {{ pieces }}), column = MOD(local_id(), {{ pieces }});
  const int first = ({{ index }}) * {{ chunk }} + column * {{ piece }};
  {% if count * pieces % threads %}
  if (r >= {{ count }}) continue;
  {% endif %}
  {{ caller() | indent(2) }}
}
{% endmacro %}

{% macro fetch_rows(index) %}
{% call each_piece(block_rows, index) %}
__local uint4* place = &tiles[MOD({{ index }}, {{ stages }})][r][column];
const int m = min(first_row + r, {{ p.m - 1 }});
{{ patches.window(p, "m") }}
{% if not copy_rows %}
{{ gathered(gather, patches.at(p, "m", "k")) }}
{% elif p.pointwise %}
copy_async(place, args.src.Address((batch * {{ p.m }} + m) * {{ p.k }} + first), {{ "first < %d" % p.k if p.k % chunk else "true" }});
{% else %}
{% set tap = "DIV(%s, %d)" % ("(%s) * %d" % (index, chunk) if p.channels % chunk == 0 else "first", p.channels) %}
const int y = {{ patches.y(p, tap) }}, x = {{ patches.x(p, tap) }};
const bool real = (uint)y < {{ p.src.shape[1] }} && (uint)x < {{ p.src.shape[2] }}{{ " && first < %d" % p.k if p.k % chunk }};
const int pixel = (image * {{ p.src.shape[1] }} + y) * {{ p.src.shape[2] }} + x;
copy_async(place, args.src.Address(real ? pixel * {{ p.channels }} + first - {{ tap }} * {{ p.channels }} : 0), real);
{% endif %}
{% endcall %}
{% endmacro %}

{# Columns are shuffled within each `span`, so that a work item ends up with the sums of `width` neighbours. #}
{% macro fetch_columns(index) %}
{% call each_piece(block_columns, index) %}
__local uint4* place = &tiles[MOD({{ index }}, {{ stages }})][{{ block_rows }} + r][column];
const int shuffled = (r & -{{ span }}) + MOD(r >> 1, 4) * {{ width }} + MOD(r >> 3, {{ width // 2 }}) * 2 + (r & 1);
const int n = min(first_column + shuffled, {{ p.n - 1 }});
{% if p.weights %}
copy_async(place, args.weights.Address(n * {{ chunks * chunk }} + first), true);
{% else %}
{{ gathered(gather_columns, "args.weights.Read(batch, n, k)") }}
{% endif %}
{% endcall %}
{% endmacro %}

// The spare piece in each row puts eight rows in different banks.
__local uint4 tiles[{{ tile_count }}][{{ block_rows + block_columns }}][{{ pieces + 1 }}];
const int first_column = MOD(group_id(), {{ column_blocks }}) * {{ block_columns }};
const int first_row = MOD(DIV(group_id(), {{ column_blocks }}), {{ row_blocks }}) * {{ block_rows }};
const int batch = DIV(group_id(), {{ column_blocks * row_blocks }});
const int member = MOD(local_id(), 32), warp = DIV(local_id(), 32), part = DIV(warp, {{ down * across }});
const int warp_row = MOD(DIV(warp, {{ across }}), {{ down }}) * {{ rows }}, warp_column = MOD(warp, {{ across }}) * {{ columns }};
{{ type }}4 sums[{{ rows // 16 }}][{{ columns // 8 }}];
#define EACH_SUM UNROLL for (int i = 0; i < {{ rows // 16 }}; i++) UNROLL for (int j = 0; j < {{ columns // 8 }}; j++)
EACH_SUM sums[i][j] = 0;

{% set ahead = stages if stages == chunks else stages - 1 %}
{% if not p.weights %}
WAIT_FOR_INPUTS();
{% endif %}
for (int next = 0; next < {{ ahead }}; next++) {
  {{ fetch_columns("next") | indent(2) }}
}
{% if p.weights %}
WAIT_FOR_INPUTS();
{% endif %}
for (int next = 0; next < {{ ahead }}; next++) {
  {{ fetch_rows("next") | indent(2) }}
  {% if ahead < chunks %}
  COMMIT_COPIES();
  {% endif %}
}
{% if ahead == chunks %}
COMMIT_COPIES();
AWAIT_COPIES(0);
barrier(CLK_LOCAL_MEM_FENCE);
{% endif %}

#pragma unroll {{ chunks if ahead == chunks else 1 }}
for (int current = 0; current < {{ chunks }}; current++) {
  {% if ahead < chunks %}
  AWAIT_COPIES({{ ahead - 1 }});
  barrier(CLK_LOCAL_MEM_FENCE);
  const int next = current + {{ ahead }};
  if (next < {{ chunks }}) {
    {{ fetch_columns("next") | indent(4) }}
    {{ fetch_rows("next") | indent(4) }}
  }
  COMMIT_COPIES();
  {% endif %}
  const int stage = MOD(current, {{ stages }});
  UNROLL for (int base = 0; base < {{ pieces }}; base += {{ 2 * split }}) {
    const int column = base + 2 * part;
    uint4 b[{{ columns // 16 }}];
    UNROLL for (int j = 0; j < {{ columns // 16 }}; j++) {
      const int r = {{ block_rows }} + warp_column + j * 16 + (member & 7) + (member >> 4) * 8;
      b[j] = load_fragments(&tiles[stage][r][column + (member >> 3 & 1)]);
    }
    UNROLL for (int i = 0; i < {{ rows // 16 }}; i++) {
      const uint4 a = load_fragments(&tiles[stage][warp_row + i * 16 + (member & 15)][column + (member >> 4)]);
      UNROLL for (int j = 0; j < {{ columns // 8 }}; j++) {
        sums[i][j] = multiply_{{ type }}(sums[i][j], a, j & 1 ? b[j / 2].hi : b[j / 2].lo);
      }
    }
  }
}

{% if split > 1 %}
__local {{ type }}4* partial = (__local {{ type }}4*)tiles + MOD(local_id(), {{ threads // split }});
#define PARTIAL(part) partial[(((part) - 1) * {{ rows * columns // 128 }} + i * {{ columns // 8 }} + j) * {{ threads // split }}]
barrier(CLK_LOCAL_MEM_FENCE);
if (part > 0) EACH_SUM PARTIAL(part) = sums[i][j];
barrier(CLK_LOCAL_MEM_FENCE);
if (part > 0) return;
UNROLL for (int other = 1; other < {{ split }}; other++) EACH_SUM sums[i][j] += PARTIAL(other);
#undef PARTIAL
{% endif %}
#undef EACH_SUM

UNROLL for (int j = 0; j < {{ columns // span }}; j++) {
  const int n = first_column + warp_column + j * {{ span }} + (member & 3) * {{ width }};
  if (n >= {{ p.n }}) continue;
  // All that the linked code reads is asked for before anything is stored.
  {{ vector(p.result_type, width) }} results[{{ rows // 8 }}];
  UNROLL for (int i = 0; i < {{ rows // 8 }}; i++) {
    const int m = min(first_row + warp_row + i * 8 + (member >> 2), {{ p.m - 1 }});
    {{ vector(type, width) }} total = ({{ vector(type, width) }})(
      {% for f in range(width // 2) %}
      i & 1 ? sums[i / 2][j * {{ width // 2 }} + {{ f }}].hi : sums[i / 2][j * {{ width // 2 }} + {{ f }}].lo{{ "," if not loop.last }}
      {% endfor %}
    );
    {% if p.integer %}
    total -= args.src_zero * args.weight_sums.At(n);
    {% endif %}
    results[i] = args.dst.Link(total, batch * {{ p.m }} + m, n);
  }
  UNROLL for (int i = 0; i < {{ rows // 8 }}; i++) {
    const int m = first_row + warp_row + i * 8 + (member >> 2);
    if (m < {{ p.m }}) args.dst.Store(results[i], batch * {{ p.m }} + m, n);
  }
}
