{#
  A SQL condition that selects the run's partition or range by a column of `relation`, exactly as
  the checks do. It is always true when the run has no partition.

      select * from {{ ref('stg_orders') }}
      where {{ run_evidence.partition_filter(ref('stg_orders'), 'order_date') }}
#}
{% macro partition_filter(relation=none, column=none) %}
    {% if not execute %}
        {{ return('(1 = 1)') }}
    {% endif %}
    {% do run_evidence._arguments(
        {'relation': [relation, 'relation'], 'column': [column, 'column']},
        required=['relation', 'column'], unknown=kwargs
    ) %}

    {% set window = run_evidence._run_window() %}
    {% if not window %}
        {{ return('(1 = 1)') }}
    {% endif %}
    {% set table = run_evidence._table(relation, run_evidence._node_of(relation)) %}
    {{ return('(' ~ run_evidence._span(run_evidence._column(table, column, 'column'), window).filter ~ ')') }}
{% endmacro %}
