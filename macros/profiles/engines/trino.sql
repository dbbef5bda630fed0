{# Not Trino's `checksum`: its hash of a row is linear, so it misses two rows that trade a value. #}
{% macro trino__fingerprint_form() %}
    {{ return({'method': 'trino-xxhash64-1', 'version': 'version()', 'text': 'varchar'}) }}
{% endmacro %}

{% macro trino__exact_types(relation) %}
    {{ return(run_evidence._described('describe ' ~ relation)) }}
{% endmacro %}

{% macro trino__row_hash(terms) %}
    {{ return('cast(from_big_endian_64(' ~ run_evidence._trino_digest(terms) ~ ') as decimal(20, 0))') }}
{% endmacro %}

{# Every term is a varchar. A long list is hashed in pieces, since a call takes few arguments. #}
{% macro _trino_digest(terms) %}
    {% if terms | length <= 20 %}
        {{ return('xxhash64(to_utf8(json_format(cast(array[' ~ terms | join(', ') ~ '] as json))))') }}
    {% endif %}
    {% set pieces = [] %}
    {% for some in terms | batch(20) %}
        {% do pieces.append('to_hex(' ~ run_evidence._trino_digest(some) ~ ')') %}
    {% endfor %}
    {{ return(run_evidence._trino_digest(pieces)) }}
{% endmacro %}

{% macro trino__value_terms(sql, written, depth) %}
    {# Trino does not quote a field's name, so the rest of one with spaces may come before its type. #}
    {% set type = modules.re.search('(?s)(?:^| )((?:array|map|row|timestamp)\\(.*|[^ ]+)$', written).group(1) %}
    {% set nested = run_evidence._nested_terms(sql, type, depth) %}
    {% set name = type | lower %}
    {% if nested %}
        {{ return(nested) }}
    {% elif name in ('real', 'double') %}
        {{ return(["format('%.11e', cast(" ~ sql ~ ' as double) + 0e0)']) }}
    {% elif name == 'json' %}
        {{ return(['json_format(' ~ sql ~ ')']) }}
    {% elif name.endswith('geometry') or name.endswith('geography') %}
        {{ return(['st_astext(' ~ (sql if name == 'geometry' else 'to_geometry(' ~ sql ~ ')') ~ ')']) }}
    {% elif run_evidence._match('varbinary|.*hyperloglog|.*digest.*', name) %}
        {{ return(['to_base64(cast(' ~ sql ~ ' as varbinary))']) }}
    {% elif name.startswith('timestamp') %}
        {# A copy may be stored with more digits, or in UTC. #}
        {% set utc = '(' ~ sql ~ " at time zone 'UTC')" if 'with time zone' in name else sql %}
        {{ return(['cast(cast(' ~ utc ~ ' as timestamp(12)) as varchar)']) }}
    {% endif %}
    {{ return(['cast(' ~ sql ~ ' as varchar)']) }}
{% endmacro %}

{% macro trino__element_terms(array, element, terms, any_order) %}
    {% set hashes = 'transform(' ~ array ~ ', ' ~ element ~ ' -> to_hex(' ~ run_evidence._trino_digest(terms) ~ '))' %}
    {{ return(['array_join(' ~ ('array_sort(' ~ hashes ~ ')' if any_order else hashes) ~ ", '')"]) }}
{% endmacro %}

{% macro trino__field_of(sql, name, position) %}
    {{ return(sql ~ '[' ~ position ~ ']') }}
{% endmacro %}

{% macro trino__wall_clock(column, zone) %}
    {% set instant = column.sql if 'with time zone' in column.type else 'with_timezone(' ~ column.sql ~ ", 'UTC')" %}
    {{ return('at_timezone(' ~ instant ~ ', ' ~ run_evidence._literal(zone) ~ ')') }}
{% endmacro %}
