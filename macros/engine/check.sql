{#
  The steps of a check:

    _declare   at parse time, tells dbt how to read a level: 0 pass, 1 warn, 2 fail
    _begin     decides which partitions of which table are checked
    _measure   builds the one query that counts and grades each partition, and runs it if it can
    _report    gives dbt the partitions at fault, with the marker
#}

{% macro _declare() %}
    {% set levels = {'fail_calc': 'coalesce(max(fault_level), 0)', 'warn_if': '>= 1', 'error_if': '>= 2'} %}
    {% do config(dict(levels)) %}
    {% if execute and not run_evidence._dbt_counts_rows() %}
        {% set defaults = run_evidence._row_counting() %}
        {% set wrong = [] %}
        {% for name, value in levels.items() if config.get(name) != value %}
            {% do wrong.insert(wrong | length if config.get(name) == defaults[name] else 0, name) %}
        {% endfor %}
        {% if wrong %}
            {% do run_evidence._refuse(
                'the config `' ~ wrong[0] ~ '` would hide failures, since the check returns a level and not a row '
                ~ 'count. Remove it, and set thresholds in the arguments, or `severity: warn`.'
            ) %}
        {% endif %}
    {% endif %}
{% endmacro %}


{#
  While it parses, dbt looks a test up without its package. So if the project or another package has a test
  of the same name, `_declare` is never called, and dbt's default configs stand.
#}
{% macro _dbt_counts_rows() %}
    {% for name, value in run_evidence._row_counting().items() if config.get(name) != value %}
        {{ return(false) }}
    {% endfor %}
    {{ return(true) }}
{% endmacro %}


{% macro _row_counting() %}
    {{ return({'fail_calc': 'count(*)', 'warn_if': '!= 0', 'error_if': '!= 0'}) }}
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
  a NULL never passes, and warns unless each of `wanted` is. `constants` are the same in every partition.
#}
{% macro _measure(check, rows_sql, aggregates, required, wanted=[], constants={}) %}
    {% set keys = check.window.partitions if check.window else [none] %}
    {% set names = ['partition_key', 'fault_level'] + aggregates | list + constants | list %}

    {% set sql -%}
with spine as (
    {{ run_evidence._spine(check, keys) }}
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
        {%- for name, constant in constants.items() %},
        {{ constant }} as {{ name }}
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
            {% set row = {'partition_key': keys[loop.index0]} %}
            {% for value in found %}
                {% set number = value if value is integer else run_evidence._json_number(value) %}
                {% do row.update({names[loop.index]: number}) %}
            {% endfor %}
            {% do rows.append(row) %}
        {% endfor %}
        {% if rows | length != keys | length %}
            {% do run_evidence._refuse(
                'the adapter returned ' ~ rows | length ~ ' of ' ~ keys | length
                ~ ' partitions. Check a shorter range.'
            ) %}
        {% endif %}
    {% endif %}
    {{ return({'sql': sql, 'names': names, 'rows': rows}) }}
{% endmacro %}


{# A row for each partition, with or without data: `slot`, `partition_key` and `excused`. #}
{% macro _spine(check, keys) %}
    {% if run_evidence._is_long(check.window) %}
        {{ return(run_evidence._calendar_spine(check.window, check.excused)) }}
    {% endif %}
    {% set rows = [] %}
    {% for key in keys %}
        {% do rows.append([loop.index0, key, 1 if loop.index0 in check.excused else 0]) %}
    {% endfor %}
    {{ return(run_evidence._literal_rows(['slot', 'partition_key', 'excused'], rows)) }}
{% endmacro %}


{# How many rows no partition's check can see, because their partition column is NULL. #}
{% macro _count_null_partition(check) %}
    {% if not check.window %}
        {{ return(0) }}
    {% endif %}
    {% set sql = 'select count(*) as null_rows from ' ~ check.table.relation ~ ' where ' ~ check.column.sql ~ ' is null' %}
    {{ return(run_query(sql)[0][0] | int) }}
{% endmacro %}


{# dbt adds an ephemeral model's SQL only after the test is compiled, too late for run_query. #}
{% macro _can_measure() %}
    {% for id in model.depends_on.nodes if id in graph.nodes and graph.nodes[id].config.materialized == 'ephemeral' %}
        {{ return(false) }}
    {% endfor %}
    {{ return(run_evidence._is_real_run()) }}
{% endmacro %}
