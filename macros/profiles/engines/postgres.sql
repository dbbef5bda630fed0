{# A row is hashed as text, so the settings that shape text are fixed until the transaction ends. #}
{% macro postgres__fingerprint_form() %}
    {{ return({
        'method': 'postgres-hashtextextended-1',
        'version': "split_part(current_setting('server_version'), ' ', 1)",
        'text': 'text',
        'settings': "set local timezone = 'UTC'; set local datestyle = 'ISO'; set local intervalstyle = 'postgres'; "
            ~ "set local bytea_output = 'hex'; set local extra_float_digits = 0; set local lc_monetary = 'C';\n",
    }) }}
{% endmacro %}

{% macro postgres__exact_types(relation) %}
    {% set sql %}
        select attname, case when typtype = 'd' then format_type(typbasetype, typtypmod) else format_type(atttypid, atttypmod) end
        from pg_catalog.pg_attribute
        join pg_catalog.pg_type on pg_type.oid = atttypid
        where attrelid = cast({{ run_evidence._literal(relation | string) }} as regclass) and attnum > 0 and not attisdropped
        order by attnum
    {% endset %}
    {{ return(run_evidence._described(sql)) }}
{% endmacro %}

{# A row has at most 1,664 fields. #}
{% macro postgres__row_hash(terms) %}
    {% set texts = [] %}
    {% for some in terms | batch(1000) %}
        {% do texts.append('cast(row(' ~ some | join(', ') ~ ') as text)') %}
    {% endfor %}
    {{ return('hashtextextended((' ~ texts | join(' || ') ~ ') collate "C", 0)') }}
{% endmacro %}

{% macro postgres__value_terms(sql, type, depth) %}
    {% if type in ('real', 'double precision') %}
        {{ return(run_evidence._rounded(sql, 'double precision')) }}
    {% elif type in ('real[]', 'double precision[]') %}
        {% set rounded = run_evidence._rounded('evidence_element', 'double precision') | join(', ') %}
        {{ return([
            'array(select row(' ~ rounded ~ ') from unnest(' ~ sql ~ ') as evidence_element)',
            'array_dims(' ~ sql ~ ')',
            sql ~ ' is null',
        ]) }}
    {% endif %}
    {{ return([sql]) }}
{% endmacro %}

{% macro postgres__wall_clock(column, zone) %}
    {% set zoned = 'with time zone' in column.type %}
    {% if zone == 'UTC' and not zoned %}
        {{ return(column.sql) }}
    {% endif %}
    {# PostgreSQL would read these four as abbreviations, which have no summer time. #}
    {% set cities = {'CET': 'Europe/Brussels', 'MET': 'Europe/Brussels', 'EET': 'Europe/Athens', 'WET': 'Europe/Lisbon'} %}
    {% set instant = column.sql if zoned else "timezone('UTC', " ~ column.sql ~ ')' %}
    {{ return('timezone(' ~ run_evidence._literal(cities.get(zone, zone)) ~ ', ' ~ instant ~ ')') }}
{% endmacro %}
