{% macro duckdb__fingerprint_form() %}
    {{ return({'method': 'duckdb-hash-1', 'version': 'version()', 'text': 'varchar'}) }}
{% endmacro %}

{% macro duckdb__exact_types(relation) %}
    {{ return(run_evidence._described('describe select * from ' ~ relation)) }}
{% endmacro %}

{# `hash` only XORs the last term in, so it is applied once more. #}
{% macro duckdb__row_hash(terms) %}
    {{ return('hash(hash(' ~ terms | join(', ') ~ '))') }}
{% endmacro %}

{# `hash` takes as equal: 'a' and 'A' under a collation, 0 and -1 in 128 bits, a month and 30 days. #}
{% macro duckdb__value_terms(sql, type, depth) %}
    {% set nested = run_evidence._nested_terms(sql, type, depth) %}
    {% set name = type | lower %}
    {% if nested %}
        {{ return(nested) }}
    {% elif name in ('float', 'double') %}
        {{ return(run_evidence._rounded(sql, 'double')) }}
    {% elif run_evidence._match('u?hugeint|decimal\\((19|[23][0-9]),.*', name) %}
        {{ return([sql, sql ~ ' > 0', sql ~ ' < 0']) }}
    {% elif run_evidence._match('u?(tiny|small|big)int|u?integer|decimal.*|boolean|date|timestamp.*|blob', name) %}
        {{ return([sql]) }}
    {% endif %}
    {% set text = 'encode(cast(' ~ sql ~ ' as varchar))' %}
    {% if name.startswith('union') %}
        {{ return([text, 'cast(union_tag(' ~ sql ~ ') as varchar)']) }}
    {% endif %}
    {{ return([text, 'variant_typeof(' ~ sql ~ ')'] if name == 'variant' else [text]) }}
{% endmacro %}

{% macro duckdb__element_terms(array, element, terms, any_order) %}
    {% set hashes = '[' ~ run_evidence.duckdb__row_hash(terms) ~ ' for ' ~ element ~ ' in ' ~ array ~ ']' %}
    {{ return(['list_sort(' ~ hashes ~ ')' if any_order else hashes, 'len(' ~ array ~ ')']) }}
{% endmacro %}

{% macro duckdb__field_of(sql, name, position) %}
    {{ return('struct_extract(' ~ sql ~ ', ' ~ (position if name is none else run_evidence._literal(name)) ~ ')') }}
{% endmacro %}

{% macro duckdb__wall_clock(column, zone) %}
    {% if zone == 'UTC' %}
        {# Several times faster than timezone(), which asks ICU about each row. #}
        {% set zoned = 'with time zone' in column.type or 'tz' in column.type %}
        {{ return('make_timestamp(epoch_us(' ~ column.sql ~ '))' if zoned else column.sql) }}
    {% endif %}
    {{ return('timezone(' ~ run_evidence._literal(zone) ~ ', make_timestamptz(epoch_us(' ~ column.sql ~ ')))') }}
{% endmacro %}
