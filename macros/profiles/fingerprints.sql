{#
  A fingerprint is the sum of its rows' hashes, each plus a constant made of the column names, modulo 2^64.
  A sum ignores order and, unlike XOR, sees a repeated row. It also lets days be added up to a month.

  A row's hash is the engine's hash of its terms. A term is SQL for a value that this hash takes in full:
  each engine's `value_terms` works around what its hash would skip or take as equal.
#}
{% macro _fingerprints(relation, columns, places=[], where=none, nulls=false, limit=none) %}
    {% set salt = (local_md5(tojson(columns | list))[:15] ~ '1') | int(base=16) %}
    {% set width = places | length %}
    {% set form = adapter.dispatch('fingerprint_form', 'run_evidence')() %}
    {% set sql = run_evidence._fingerprint_sql(relation, columns, places, where, nulls, limit) %}
    {% set groups = [] %}
    {% for row in run_query(form.get('settings', '') ~ sql) %}
        {% set values = row.values() %}
        {% set rows = values[width] | int %}
        {% set total = (values[width + 1] | string | int) if rows else 0 %}
        {% do groups.append({
            'place': values[0] | string if width and values[0] is not none else none,
            'is_null': width > 1 and values[1] == 1,
            'rows': rows,
            'fingerprint': '%016x' | format((total + rows * salt) % 2 ** 64),
            'filled': values[width + 2:] | map('int') | list,
        }) %}
    {% endfor %}
    {{ return(groups) }}
{% endmacro %}


{% macro _fingerprint_sql(relation, columns, places, where, nulls, limit) %}
    {%- set form = adapter.dispatch('fingerprint_form', 'run_evidence')() -%}
    {%- set value_terms = adapter.dispatch('value_terms', 'run_evidence') -%}
    {%- set terms, names = [], [] -%}
    {%- for name, type in columns.items() -%}
        {%- do names.append('profiled.' ~ run_evidence._quoted(name)) -%}
        {%- do terms.extend(value_terms(names[-1], type, 0)) -%}
    {%- endfor -%}
    {%- set hash = adapter.dispatch('row_hash', 'run_evidence')(terms or ["''"]) -%}
    select
        {%- for place in places %}
        {{ place }} as evidence_place_{{ loop.index }},
        {%- endfor %}
        count(*) as evidence_rows,
        cast(sum({{ hash }}) as {{ form.text }}) as evidence_hashes
        {%- for name in names if nulls %},
        count({{ name }}) as evidence_filled_{{ loop.index }}
        {%- endfor %}
    from {{ relation }} as profiled
    {%- if where %}
    where {{ where }}
    {%- endif %}
    {%- if places %}
    group by {{ range(1, places | length + 1) | join(', ') }}
    {%- if limit %}
    limit {{ limit }}
    {%- endif %}
    {%- endif %}
{%- endmacro %}


{#
  A float as its first 12 significant digits and their power of ten. The small addend gives 0.99999999999999
  the power of 1.0, to which it rounds. The bounds keep zero and infinity from the logarithm; `+ 0` turns -0 into 0.
#}
{% macro _rounded(sql, double) %}
    {% set value = 'cast(' ~ sql ~ ' as ' ~ double ~ ')' %}
    {% set size = 'least(greatest(abs(' ~ value ~ '), 1e-300), 1e308)' %}
    {% set power = 'floor(ln(' ~ size ~ ') * 4.342944819032518e-1 + 2.17e-13)' %}
    {{ return(['round(' ~ value ~ ' / power(10, ' ~ power ~ ') * 1e11) + 0', power]) }}
{% endmacro %}


{# Types by name, from a statement whose rows start with a name and a type. #}
{% macro _described(sql) %}
    {% set types = {} %}
    {% for row in run_query(sql) %}
        {% do types.update({row[0] | string: row[1] | string}) %}
    {% endfor %}
    {{ return(types) }}
{% endmacro %}
