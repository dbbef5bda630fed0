{# Each partition has a plausible number of rows, in itself and against the relation it was built from. #}
{% test row_count(
    model, min_rows=1, max_rows=none, warn_min_rows=none, warn_max_rows=none,
    input=none, input_partition_column=none, min_ratio=none, max_ratio=none, warn_min_ratio=none, warn_max_ratio=none,
    partition_column=none, allow_empty=false
) %}
    {%- do run_evidence._declare() %}
    {%- if not execute %}{{ return('') }}{% endif %}

    {%- set given = run_evidence._arguments({
        'min_rows': [min_rows, 'count'],
        'max_rows': [max_rows, 'count'],
        'warn_min_rows': [warn_min_rows, 'count'],
        'warn_max_rows': [warn_max_rows, 'count'],
        'input': [input, 'relation'],
        'input_partition_column': [input_partition_column, 'column'],
        'min_ratio': [min_ratio, 'number'],
        'max_ratio': [max_ratio, 'number'],
        'warn_min_ratio': [warn_min_ratio, 'number'],
        'warn_max_ratio': [warn_max_ratio, 'number'],
        'partition_column': [partition_column, 'column'],
        'allow_empty': [allow_empty, 'flag'],
    }, required=['min_rows'], unknown=kwargs) %}
    {%- set row_limits = ['min_rows', 'warn_min_rows', 'warn_max_rows', 'max_rows'] %}
    {%- set ratio_limits = ['min_ratio', 'warn_min_ratio', 'warn_max_ratio', 'max_ratio'] %}
    {%- do run_evidence._require_ascending(given, row_limits) %}
    {%- do run_evidence._require_ascending(given, ratio_limits) %}
    {%- do run_evidence._require_with(given, 'input', ratio_limits + ['input_partition_column']) %}

    {%- set check = run_evidence._begin('row_count', model, given) %}
    {%- set scans = [run_evidence._scan(check.table, check.column, check.window, {'is_output': 1})] %}
    {%- set aggregates = {'row_total': 'sum(is_output)'} %}
    {%- if input is not none %}
        {%- set table = run_evidence._table(input, run_evidence._node_of(input)) %}
        {%- set column = run_evidence._column(
            table, input_partition_column or table.partition_column or check.column.name, 'input_partition_column'
        ) if check.window else none %}
        {%- do scans.append(run_evidence._scan(table, column, check.window, {'is_output': 0})) %}
        {%- do aggregates.update(input_rows='sum(1 - is_output)') %}
    {%- endif %}

    {%- set required, wanted = [], [] %}
    {%- for name, limit in run_evidence._pick(given, row_limits + ratio_limits).items() %}
        {%- set within = 'row_total ' ~ ('>= ' if 'min' in name else '<= ') ~ run_evidence._literal(limit) %}
        {%- if name in row_limits %}
            {%- set condition = within ~ ' or ' ~ check.allowed_empty %}
        {%- else %}
            {#- The ratio applies even with allow_empty. Output from no input has no ratio, so it is out of range. #}
            {%- set condition = within ~ ' * ' ~ run_evidence._as_bigint('input_rows')
                ~ ' and (input_rows > 0 or row_total = 0)' %}
        {%- endif %}
        {%- do (wanted if name.startswith('warn') else required).append(condition) %}
    {%- endfor %}

    {%- set result = run_evidence._measure(check, scans | join('\nunion all\n'), aggregates, required, wanted) %}
    {%- for row in result.rows %}
        {%- do row.update(measurements={'output_rows': row.row_total}) %}
        {%- if input is not none %}
            {%- do row.measurements.update(
                input_rows=row.input_rows, ratio=row.row_total / row.input_rows if row.input_rows else none
            ) %}
        {%- endif %}
    {%- endfor %}
    {{- run_evidence._report(check, result, run_evidence._pick(given, row_limits + ratio_limits + ['allow_empty'])) }}
{% endtest %}
