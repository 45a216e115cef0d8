{# A vector from narrower pieces. `part` gives the piece at `lane`. #}
{% if sums is defined and sums %}
{{ sums }} given[{{ width }}];
vstore{{ width }}(sums, 0, given);
{% endif %}
{{ type }} lanes[{{ width }}];
UNROLL for (int lane = 0; lane < {{ width }}; lane += {{ piece }}) {
  {% if piece == 1 %}
  lanes[lane] = {{ part }};
  {% else %}
  vstore{{ piece }}({{ part }}, 0, lanes + lane);
  {% endif %}
}
return vload{{ width }}(0, lanes);
