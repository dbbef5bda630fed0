{# The test's SQL. Each of `result.rows` has been given its `measurements`. #}
{% macro _report(check, result, thresholds) %}
    {%- set rows = result.rows[check.lookback:] -%}
    {%- if rows -%}
        {#- Under --empty the query has shown only that it runs. -#}
        {{ run_evidence._marker(check, thresholds, [] if flags.EMPTY else rows) }}
        {%- set faults = rows | selectattr('fault_level') | sort(attribute='fault_level', reverse=true) -%}
        {%- do run_evidence._log_faults([] if flags.EMPTY else faults) -%}
        {%- set literals = [] -%}
        {#- With none at fault, one row still gives store_failures its column types. -#}
        {%- for row in faults or rows[:1] -%}
            {%- set values = [] -%}
            {%- for name in result.names -%}
                {%- do values.append(row[name]) -%}
            {%- endfor -%}
            {%- do literals.append(values) -%}
        {%- endfor %}
with graded as (
    {{ run_evidence._literal_rows(result.names, literals) }}
)
    {%- else -%}
        {{ result.sql }}
    {%- endif %}

select {{ result.names | join(', ') }}
from graded
where {{ '1 = 0' if flags.EMPTY else 'fault_level > 0' }}
{#- Failures first, so that a `limit` config cannot leave only the warnings. #}
order by fault_level desc, partition_key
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
