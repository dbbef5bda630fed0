{#
  A SQL condition that selects the run's partition or range from `relation`, exactly as the checks
  do. It is always true when the run has no partition. `column` defaults to the relation's own
  meta.partition_column or event_time.

      select * from {{ ref('stg_orders') }}
      {% if is_incremental() %} where {{ run_evidence.partition_filter(ref('stg_orders')) }} {% endif %}
#}
{% macro partition_filter(relation, column=none) %}
    {% set window = run_evidence._run_window() if execute else none %}
    {% if not window %}
        {{ return('(1 = 1)') }}
    {% endif %}

    {% do run_evidence._arguments({'relation': [relation, 'relation'], 'column': [column, 'column']}, ['relation'], []) %}
    {% set table = run_evidence._table(relation, run_evidence._node_of(relation)) %}
    {% set name = column or table.partition_column %}
    {% if not name %}
        {% do run_evidence._refuse(
            table.name ~ ' has no partition column. Pass `column`, or set its meta.partition_column.'
        ) %}
    {% endif %}
    {{ return('(' ~ run_evidence._span(run_evidence._column(table, name, 'column'), window).filter ~ ')') }}
{% endmacro %}
