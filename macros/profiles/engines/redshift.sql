{# Each is defined, since dbt would otherwise give Redshift PostgreSQL's. #}
{% macro redshift__fingerprint_form() %}
    {{ return({'method': 'redshift-farmfingerprint64-1', 'version': 'version()', 'text': 'varchar(65535)'}) }}
{% endmacro %}

{# The catalog does not list the columns of late-binding views and external tables. #}
{% macro redshift__exact_types(relation) %}
    {{ return(run_evidence.default__exact_types(relation)) }}
{% endmacro %}

{# Each term is the hash of one value, as text: a row's own text could pass the limit of 65,535 bytes. #}
{% macro redshift__row_hash(terms) %}
    {% if terms | length <= 50 %}
        {{ return('cast(farmFingerprint64(' ~ terms | join(" || ',' || ") ~ ') as decimal(38, 0))') }}
    {% endif %}
    {% set pieces = [] %}
    {% for some in terms | batch(50) %}
        {% do pieces.append('cast(' ~ run_evidence.redshift__row_hash(some) ~ ' as varchar(20))') %}
    {% endfor %}
    {{ return(run_evidence.redshift__row_hash(pieces)) }}
{% endmacro %}

{% macro redshift__value_terms(sql, type, depth) %}
    {% set name = type | lower %}
    {% set values = run_evidence._rounded(sql, 'double precision') if run_evidence._match('real|float.*|double.*', name)
        else ['cast(' ~ sql ~ ' as integer)'] if name.startswith('bool')
        else ['json_serialize(' ~ sql ~ ')'] if name == 'super'
        else ['st_asewkt(' ~ sql ~ ')'] if name in ('geometry', 'geography')
        else ['to_hex(' ~ sql ~ ')'] if run_evidence._match('varbyte.*|.*binary.*', name)
        else ["timezone('UTC', " ~ sql ~ ')'] if run_evidence._match('timestamptz|timestamp with time zone', name)
        else [sql] %}
    {% set terms = [] %}
    {% for value in values %}
        {% do terms.append('coalesce(cast(farmFingerprint64(cast(' ~ value ~ " as varchar(65535))) as varchar(20)), '')") %}
    {% endfor %}
    {{ return(terms) }}
{% endmacro %}

{% macro redshift__wall_clock(column, zone) %}
    {% set zoned = run_evidence._match('timestamptz|timestamp with time zone', column.type) %}
    {% set utc = "timezone('UTC', " ~ column.sql ~ ')' if zoned else column.sql %}
    {{ return(utc if zone == 'UTC' else "convert_timezone('UTC', " ~ run_evidence._literal(zone) ~ ', ' ~ utc ~ ')') }}
{% endmacro %}
