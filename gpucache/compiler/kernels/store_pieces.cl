{# Stores a vector in pieces, up to the end of the row. A texel that reaches past the end is padded with zeros. #}
{% if whole %}
if (column <= {{ length - width }}) {
  {{ whole }}
  return;
}
{% endif %}
{{ type }} lanes[{{ width }}];
vstore{{ width }}(result, 0, lanes);
{% if length % piece %}
UNROLL for (int lane = 0; lane < {{ width }}; lane++) {
  if (column + lane >= {{ length }}) lanes[lane] = 0;
}
{% endif %}
UNROLL for (int lane = 0; lane < {{ width }}; lane += {{ piece }}) {
  const {{ vector(type, piece) }} part = {{ "lanes[lane]" if piece == 1 else "vload%d(0, lanes + lane)" % piece }};
  if (column + lane < {{ length }}) {{ store }};
}
