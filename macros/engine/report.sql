{# The test's SQL. Each of `result.rows` has been given its `measurements`. #}
{% macro _report(check, result, thresholds) %}
    {%- set rows = result.rows[check.lookback:] -%}
    {%- set faults = rows | selectattr('fault_level') | sort(attribute='fault_level', reverse=true) -%}
    {%- set most_listed = 100 -%}

    {%- set query -%}
    {#- dbt needs only the worst level, unless it stores the rows. Then a long list is queried again, not written out. -#}
    {%- if rows and not (faults[most_listed:] and dbt.should_store_failures()) -%}
        {%- set literals = [] -%}
        {#- With none at fault, one row still gives store_failures its column types. -#}
        {%- for row in faults[:most_listed] or rows[:1] -%}
            {%- set values = [] -%}
            {%- for name in result.names -%}
                {%- do values.append(row[name]) -%}
            {%- endfor -%}
            {%- do literals.append(values) -%}
        {%- endfor -%}
with graded as (
    {{ run_evidence._literal_rows(result.names, literals) }}
)
    {%- else -%}
        {{ result.sql }}
    {%- endif %}

select {{ result.names | join(', ') }}
from graded
where {{ '1 = 0' if flags.EMPTY else 'fault_level > ' ~ run_evidence._level_kept_from_dbt(rows) }}
{#- Failures first, so that a `limit` config cannot leave only the warnings. #}
order by fault_level desc, partition_key
    {%- endset -%}

    {%- if rows -%}
        {#- Under --empty the query has shown only that it runs. -#}
        {%- do run_evidence._log_faults([] if flags.EMPTY else faults) -%}
        {{ run_evidence._marker(check, thresholds, [] if flags.EMPTY else rows, query | length) }}
{% endif -%}
    {{ query }}
{% endmacro %}


{#
  The highest level whose partitions are not returned. Where dbt counts rows, any row is a failure to it,
  so a warning is left to the marker, if there is one and dbt would not treat the two levels alike anyway.
#}
{% macro _level_kept_from_dbt(measured) %}
    {% if not (measured and run_evidence._dbt_counts_rows()) %}
        {{ return(0) }}
    {% endif %}
    {% set options = flags.WARN_ERROR_OPTIONS %}
    {% set raised = flags.WARN_ERROR or (options and options.includes is defined and options.includes('LogTestResult')) %}
    {{ return(0 if raised or config.get('severity') | lower == 'warn' else 1) }}
{% endmacro %}


{# dbt's own message, "Got 2 results", gives only the level. #}
{% macro _log_faults(faults) %}
    {% for row in faults[:3] %}
        {% set scope = row.partition_key or 'the whole table' %}
        {% do log(model.name ~ ' at ' ~ scope ~ ': ' ~ tojson(row.measurements), info=true) %}
    {% endfor %}
    {% if faults[3:] %}
        {% do log(model.name ~ ': and ' ~ faults[3:] | length ~ ' more at fault', info=true) %}
    {% endif %}
{% endmacro %}
