{#
  A partition column whose type is unknown, as in an ephemeral model, as text on the clock of `zone`.
  The warehouse looks at the type, so this is right for each of them, but it does not prune.
#}
{% macro default__wall_clock_text(column, zone) %}
    {% if run_evidence._is_real_run() and model.resource_type != 'unit_test' %}
        {% do run_evidence._refuse(
            'the type of the partition column ' ~ tojson(column.name) ~ ' cannot be read from an ephemeral model. '
            ~ "Set the column's `data_type` in that model's YAML."
        ) %}
    {% endif %}
    {{ return(run_evidence._as_text(column)) }}
{% endmacro %}

{% macro redshift__wall_clock_text(column, zone) %}
    {{ return(run_evidence.default__wall_clock_text(column, zone)) }}
{% endmacro %}


{% macro postgres__wall_clock_text(column, zone) -%}
    {%- set text = run_evidence._as_text(column) -%}
    {%- set type = 'lower(cast(pg_typeof(' ~ column.sql ~ ') as text))' -%}
    case
        when {{ type }} = 'timestamp with time zone'
            then cast(timezone('{{ zone }}', cast({{ text }} as timestamptz)) as text)
        when {{ type }} like 'timestamp%'
            then cast(timezone('{{ zone }}', timezone('UTC', cast({{ text }} as timestamp))) as text)
        else {{ text }}
    end
{%- endmacro %}

{% macro duckdb__wall_clock_text(column, zone) %}
    {{ return(run_evidence.postgres__wall_clock_text(column, zone)) }}
{% endmacro %}


{% macro spark__wall_clock_text(column, zone) -%}
    {%- set text = run_evidence._as_text(column) -%}
    case typeof({{ column.sql }})
        when 'timestamp'
            then cast(convert_timezone(current_timezone(), '{{ zone }}', cast({{ text }} as timestamp_ntz)) as string)
        when 'timestamp_ntz'
            then cast(convert_timezone('UTC', '{{ zone }}', cast({{ text }} as timestamp_ntz)) as string)
        else {{ text }}
    end
{%- endmacro %}
