{#
  The life of a check:

    _declare   at parse time, tells dbt how to read a level: 0 pass, 1 warn, 2 fail
    _begin     settles which partitions of which table are checked
    _measure   builds the one query that counts and grades each partition, and runs it if it can
    _report    gives dbt the partitions at fault, with the marker
#}

{% macro _declare() %}
    {% set levels = {'fail_calc': 'coalesce(max(fault_level), 0)', 'warn_if': '>= 1', 'error_if': '>= 2'} %}
    {% do config(levels.copy()) %}
    {% for name, value in levels.items() if execute and config.get(name) != value %}
        {% do run_evidence._refuse(
            'the config `' ~ name ~ '` would hide failures, since the check returns a level and not a row count. '
            ~ 'Remove it, and set thresholds in the arguments, or `severity: warn`.'
        ) %}
    {% endfor %}
{% endmacro %}


{# `window` holds the partitions to read, the lookback first; it is none for the whole table. #}
{% macro _begin(kind, relation, arguments, lookback=0) %}
    {% set node = run_evidence._tested_node() %}
    {% set table = run_evidence._table(relation, node) %}
    {% set name = (arguments.partition_column or table.partition_column) if table.partitioned else none %}
    {% set column = run_evidence._column(table, name, 'partition_column') if name else none %}
    {% set run = run_evidence._run_window() %}
    {% set batch_size = node.get('config', {}).get('batch_size') %}
    {% set window = none if not column else run_evidence._run_window(batch_size) if batch_size else run %}

    {% if window and lookback %}
        {% if not window.grain %}
            {% do run_evidence._refuse(
                '`lookback` needs a partition key that is a time, and ' ~ tojson(window.key)
                ~ ' has no earlier partitions. Remove `lookback`.'
            ) %}
        {% endif %}
        {% set start = run_evidence._shift(window.bounds[0], window.grain, -lookback) %}
        {% set window = run_evidence._time_window(window.grain, start, window.bounds[-1]) %}
    {% endif %}

    {{ return({
        'kind': kind,
        'table': table,
        'column': column,
        'run_key': run.key if run else none,
        'window': window,
        'lookback': lookback if window else 0,
        'excused': run_evidence._skipped_by_clock(window) if window else [],
        'allowed_empty': '(row_total = 0' ~ (')' if arguments.allow_empty else ' and excused = 1)'),
    }) }}
{% endmacro %}


{#
  `rows_sql` selects `slot`, the partition's place in the window, and what `aggregates` reads.
  One aggregate is `row_total`. A partition fails unless each of `required` is true, so that
  a NULL never passes, and warns unless each of `wanted` is.
#}
{% macro _measure(check, rows_sql, aggregates, required, wanted=[]) %}
    {% set spine = [] %}
    {% for key in (check.window.partitions if check.window else [none]) %}
        {% do spine.append([loop.index0, key, 1 if loop.index0 in check.excused else 0]) %}
    {% endfor %}
    {% set names = ['partition_key', 'fault_level'] + aggregates | list %}

    {% set sql -%}
with spine as (
    {{ run_evidence._literal_rows(['slot', 'partition_key', 'excused'], spine) }}
),

scanned as (
    {{ rows_sql | trim }}
),

counted as (
    select
        slot
        {%- for name, aggregate in aggregates.items() %},
        {{ aggregate }} as {{ name }}
        {%- endfor %}
    from scanned
    group by slot
),

measured as (
    select
        spine.*
        {%- for name in aggregates %},
        coalesce(counted.{{ name }}, 0) as {{ name }}
        {%- endfor %}
    from spine
    left join counted on counted.slot = spine.slot
),

graded as (
    select
        measured.*,
        case
            {%- if check.lookback %}
            when slot < {{ check.lookback }} then 0
            {%- endif %}
            when ({{ required | join(')\n                and (') }})
            then case when ({{ (wanted or ['1 = 1']) | join(') and (') }}) then 0 else 1 end
            else 2
        end as fault_level
    from measured
)
    {%- endset %}

    {% set rows = [] %}
    {% if run_evidence._can_measure() %}
        {% for found in run_query(sql ~ '\nselect ' ~ names[1:] | join(', ') ~ ' from graded order by slot') %}
            {% set row = {'partition_key': spine[loop.index0][1]} %}
            {% for value in found %}
                {% set number = value if value is integer else run_evidence._json_number(value) %}
                {% do row.update({names[loop.index]: number}) %}
            {% endfor %}
            {% do rows.append(row) %}
        {% endfor %}
        {% if rows | length != spine | length %}
            {% do run_evidence._refuse(
                'the adapter returned ' ~ rows | length ~ ' of ' ~ spine | length
                ~ ' partitions. Check a shorter range.'
            ) %}
        {% endif %}
    {% endif %}
    {{ return({'sql': sql, 'names': names, 'rows': rows}) }}
{% endmacro %}


{# dbt adds an ephemeral model's SQL only after the test is compiled, too late for run_query. #}
{% macro _can_measure() %}
    {% for id in model.depends_on.nodes if id in graph.nodes and graph.nodes[id].config.materialized == 'ephemeral' %}
        {{ return(false) }}
    {% endfor %}
    {{ return(run_evidence._is_real_run()) }}
{% endmacro %}
