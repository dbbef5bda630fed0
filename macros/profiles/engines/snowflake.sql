{% macro snowflake__fingerprint_form() %}
    {{ return({'method': 'snowflake-hash-1', 'version': 'current_version()', 'text': 'varchar'}) }}
{% endmacro %}

{% macro snowflake__exact_types(relation) %}
    {{ return(run_evidence._described('describe table ' ~ relation)) }}
{% endmacro %}

{% macro snowflake__row_hash(terms) %}
    {{ return('hash(' ~ terms | join(', ') ~ ')') }}
{% endmacro %}

{# `hash` takes no geospatial value, and follows a collation. Floats inside a variant are not rounded. #}
{% macro snowflake__value_terms(sql, type, depth) %}
    {% set name = type | lower %}
    {% if name == 'float' %}
        {{ return(run_evidence._rounded(sql, 'double')) }}
    {% elif name in ('geography', 'geometry') %}
        {{ return(['st_asewkb(' ~ sql ~ ')']) }}
    {% elif name.startswith('varchar') and 'collate' in name %}
        {{ return(['collate(' ~ sql ~ ", '')"]) }}
    {% elif name.startswith('vector') %}
        {{ return(['cast(' ~ sql ~ ' as array)']) }}
    {% endif %}
    {{ return([sql]) }}
{% endmacro %}

{% macro snowflake__wall_clock(column, zone) %}
    {% set zoned = modules.re.search('(?<!n)tz|with (local )?time zone', column.type) %}
    {% if zone == 'UTC' and not zoned %}
        {{ return(column.sql) }}
    {% endif %}
    {{ return('convert_timezone(' ~ ('' if zoned else "'UTC', ") ~ run_evidence._literal(zone) ~ ', ' ~ column.sql ~ ')') }}
{% endmacro %}
