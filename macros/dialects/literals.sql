{# Text, a number or none, as SQL. #}
{% macro _literal(value) %}
    {% if value is string %}
        {{ return(adapter.dispatch('text_literal', 'run_evidence')(value)) }}
    {% elif value is float %}
        {# Without an exponent it is an exact decimal, so 29 of 100 is not over 0.29. #}
        {% set digits = ('%.15f' | format(value)).rstrip('0') ~ '0' if 'e' in value | string else value | string %}
        {{ return(adapter.dispatch('decimal_literal', 'run_evidence')(digits)) }}
    {% endif %}
    {{ return('cast(null as ' ~ dbt.type_int() ~ ')' if value is none else value | string) }}
{% endmacro %}


{# dbt.string_literal escapes nothing, and dbt.escape_single_quotes leaves backslashes. #}
{% macro default__text_literal(text) %}
    {{ return("'" ~ text | replace("'", "''") ~ "'") }}
{% endmacro %}

{% macro _backslash_literal(text) %}
    {{ return("'" ~ text | replace('\\', '\\\\') | replace("'", "\\'") ~ "'") }}
{% endmacro %}

{% macro bigquery__text_literal(text) %}{{ return(run_evidence._backslash_literal(text)) }}{% endmacro %}
{% macro snowflake__text_literal(text) %}{{ return(run_evidence._backslash_literal(text)) }}{% endmacro %}

{% macro redshift__text_literal(text) %}
    {{ return(run_evidence.default__text_literal(text | replace('\\', '\\\\'))) }}
{% endmacro %}

{# Spark substitutes ${variables} even inside a string. #}
{% macro spark__text_literal(text) %}
    {{ return(run_evidence._backslash_literal(text) | replace('$', '\\u0024')) }}
{% endmacro %}


{% macro default__decimal_literal(digits) %}{{ return(digits) }}{% endmacro %}
{% macro bigquery__decimal_literal(digits) %}{{ return("bignumeric '" ~ digits ~ "'") }}{% endmacro %}


{# An untyped literal takes the column's type, with or without a zone, so the session's zone does not matter. #}
{% macro default__utc_literal(instant, type) %}
    {{ return("'" ~ instant ~ "+00:00'") }}
{% endmacro %}

{% macro bigquery__utc_literal(instant, type) %}
    {{ return("datetime '" ~ instant ~ "'" if type == 'datetime' else "timestamp '" ~ instant ~ "+00:00'") }}
{% endmacro %}

{% macro snowflake__utc_literal(instant, type) %}
    {% set zoned = modules.re.search('(?<!n)tz|with (local )?time zone', type) %}
    {{ return("cast('" ~ instant ~ (" +00:00' as timestamp_tz)" if zoned else "' as timestamp_ntz)")) }}
{% endmacro %}

{% macro trino__utc_literal(instant, type) %}
    {{ return("timestamp '" ~ instant ~ (" UTC'" if 'with time zone' in type else "'")) }}
{% endmacro %}


{# A select over rows of values. #}
{% macro _literal_rows(names, rows) %}
    {% set literals = [] %}
    {% for row in rows %}
        {% do literals.append([]) %}
        {% for value in row %}
            {% set literal = value if value is integer else run_evidence._literal(value) %}
            {# Redshift, like PostgreSQL before 10, cannot sort or compare a string that was selected with no type. #}
            {% set untyped = value is string and literals | length == 1 %}
            {% do literals[-1].append('cast(' ~ literal ~ ' as ' ~ dbt.type_string() ~ ')' if untyped else literal) %}
        {% endfor %}
    {% endfor %}
    {{ return(adapter.dispatch('select_rows', 'run_evidence')(names, literals)) }}
{% endmacro %}

{% macro default__select_rows(names, rows) -%}
    select * from (values
        {%- for row in rows %}
        ({{ row | join(', ') }}){{ ',' if not loop.last }}
        {%- endfor %}
    ) as literal_rows ({{ names | join(', ') }})
{%- endmacro %}

{% macro bigquery__select_rows(names, rows) -%}
    select * from unnest([
        {%- for row in rows %}
        struct({% for value in row %}{{ value }} as {{ names[loop.index0] }}{{ ', ' if not loop.last }}{% endfor %})
        {{- ',' if not loop.last }}
        {%- endfor %}
    ])
{%- endmacro %}

{% macro redshift__select_rows(names, rows) -%}
    {%- for row in rows %}
    {{ 'union all ' if not loop.first -}}
    select {% for value in row %}{{ value }} as {{ names[loop.index0] }}{{ ', ' if not loop.last }}{% endfor %}
    {%- endfor %}
{%- endmacro %}


{% macro _one_if(condition) %}
    {{ return('case when ' ~ condition ~ ' then 1 else 0 end') }}
{% endmacro %}


{% macro _quoted(name) %}
    {% set mark = adapter.quote('a')[0] %}
    {{ return(mark ~ name | replace(mark, mark ~ mark) ~ mark) }}
{% endmacro %}
