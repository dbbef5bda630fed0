{% macro spark__fingerprint_form() %}
    {{ return({'method': 'spark-xxhash64-1', 'version': "split(version(), ' ')[0]", 'text': 'string'}) }}
{% endmacro %}

{# `describe` cuts a struct off after 25 fields, and `typeof` does not. #}
{% macro spark__exact_types(relation) %}
    {% set types = run_evidence._described('describe query select * from ' ~ relation) %}
    {% for name, type in types.items() | list if ' more field' in type %}
        {% set sql = 'select typeof(first(' ~ run_evidence._quoted(name) ~ ')) as type from ' ~ relation ~ ' where 1 = 0' %}
        {% do types.update({name: run_query(sql)[0][0]}) %}
    {% endfor %}
    {{ return(types) }}
{% endmacro %}

{% macro spark__row_hash(terms) %}
    {{ return('cast(xxhash64(' ~ terms | join(', ') ~ ') as decimal(20, 0))') }}
{% endmacro %}

{# `xxhash64` skips a NULL, and takes 'a' and 'A' as equal under a collation. #}
{% macro spark__value_terms(sql, type, depth) %}
    {% set nested = run_evidence._nested_terms(sql, type, depth) %}
    {% if nested %}
        {{ return(nested) }}
    {% endif %}
    {% set terms = run_evidence._rounded(sql, 'double') if type in ('float', 'double')
        else ['to_json(' ~ sql ~ ", map('timeZone', 'UTC'))"] if type == 'variant'
        else ['cast(' ~ sql ~ ' as binary)'] if ' collate ' in type | lower
        else [sql] %}
    {{ return(terms + [sql ~ ' is null']) }}
{% endmacro %}

{% macro spark__element_terms(array, element, terms, any_order) %}
    {% set hashes = 'transform(' ~ array ~ ', ' ~ element ~ ' -> xxhash64(' ~ terms | join(', ') ~ '))' %}
    {{ return(['sort_array(' ~ hashes ~ ')' if any_order else hashes, 'coalesce(size(' ~ array ~ '), -1)']) }}
{% endmacro %}

{# Not from_utc_timestamp, whose result is read on the session's clock. #}
{% macro spark__wall_clock(column, zone) %}
    {% set seconds = 'unix_seconds(' ~ column.sql ~ ')' %}
    {% set utc = column.sql if 'ntz' in column.type else "(timestamp_ntz '1970-01-01 00:00:00' + make_dt_interval("
        ~ 'cast(' ~ seconds ~ ' div 86400 as int), 0, 0, ' ~ seconds ~ ' % 86400))' %}
    {{ return(utc if zone == 'UTC' else "convert_timezone('UTC', " ~ run_evidence._literal(zone) ~ ', ' ~ utc ~ ')') }}
{% endmacro %}
