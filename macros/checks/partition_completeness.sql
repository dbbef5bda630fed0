{# The partition, those in its lookback, and each expected value in the partition have rows. #}
{% test partition_completeness(
    model, lookback=0, expected_column=none, expected_values=none, except_dates=none,
    partition_column=none, allow_empty=false, column_name=none
) %}
    {%- do run_evidence._declare() %}
    {%- if not execute %}{{ return('') }}{% endif %}

    {%- set given = run_evidence._arguments({
        'lookback': [lookback, 'count'],
        'expected_column': [column_name if expected_column is none else expected_column, 'column'],
        'expected_values': [expected_values, 'values'],
        'except_dates': [none if except_dates == [] else except_dates, 'values'],
        'partition_column': [partition_column, 'column'],
        'allow_empty': [allow_empty, 'flag'],
    }, required=['lookback'], unknown=kwargs) %}
    {%- do run_evidence._require_with(given, 'expected_column', ['expected_values']) %}
    {%- do run_evidence._require_with(given, 'expected_values', ['expected_column']) %}

    {%- set check = run_evidence._begin('partition_completeness', model, given, given.lookback) %}
    {%- do check.excused.extend(run_evidence._excepted_slots(check.window, given.except_dates or [])) %}

    {%- set values = given.expected_values or [] %}
    {%- set column = run_evidence._column(check.table, given.expected_column, 'expected_column') if values else none %}
    {%- set fields, aggregates = {}, {'row_total': 'count(*)'} %}
    {%- set required = ['row_total > 0 or excused = 1 or ' ~ check.allowed_empty] %}
    {%- for value in values %}
        {%- set alias = 'value_' ~ loop.index ~ '_rows' %}
        {%- do fields.update({'is_value_' ~ loop.index: run_evidence._one_if(run_evidence._equals(column, value))}) %}
        {%- do aggregates.update({alias: 'sum(is_value_' ~ loop.index ~ ')'}) %}
        {%- do required.append(alias ~ ' > 0 or excused = 1 or ' ~ check.allowed_empty) %}
    {%- endfor %}
    {%- if check.lookback %}
        {%- do required.append(
            'min(row_total + excused) over (order by slot rows between '
            ~ check.lookback ~ ' preceding and 1 preceding) > 0'
        ) %}
    {%- endif %}

    {#- A run with no partition has nothing to check here, so this only warns. #}
    {%- set required, wanted = (required, []) if check.window else (['1 = 1'], ['1 = 0']) %}
    {%- set scan = run_evidence._scan(check.table, check.column, check.window, fields) %}
    {%- set result = run_evidence._measure(check, scan, aggregates, required, wanted) %}

    {%- set gaps = [] %}
    {%- for row in result.rows %}
        {%- set slot = loop.index0 %}
        {%- set is_gap = check.window and not row.row_total and slot not in check.excused %}
        {%- set excused = slot in check.excused or (given.allow_empty and not row.row_total) %}
        {%- set missing_values = [] %}
        {%- for value in values %}
            {%- do missing_values.extend([] if excused or row['value_' ~ loop.index ~ '_rows'] else [value]) %}
        {%- endfor %}
        {%- set earlier = gaps[-check.lookback:] | select | list if check.lookback else [] %}
        {%- do row.update(measurements={
            'rows': row.row_total,
            'missing_partitions': earlier + ([row.partition_key] if is_gap and not excused else []),
            'missing_values': missing_values,
        }) %}
        {%- do gaps.append(row.partition_key if is_gap else none) %}
    {%- endfor %}
    {{- run_evidence._report(check, result, run_evidence._pick(given, ['lookback', 'allow_empty'])) }}
{% endtest %}


{# The slots of the window that lie within one of the dates or ranges. #}
{% macro _excepted_slots(window, dates) %}
    {% set excepted = {} %}
    {% for date in dates %}
        {% set periods = run_evidence._read_key(date, 'except_dates') %}
        {% if not periods.grain %}
            {% do run_evidence._refuse(
                '`except_dates` holds ' ~ tojson(date)
                ~ ', which is no date. Write 2026-12-25 or 2026-12-24..2026-12-26.'
            ) %}
        {% endif %}
        {% for key in periods.partitions %}
            {% do excepted.update({key: true}) %}
        {% endfor %}
    {% endfor %}

    {% set slots = [] %}
    {% for key in (window.partitions if window and window.grain else []) %}
        {% if [key[:4], key[:7], key[:10], key] | select('in', excepted) | list %}
            {% do slots.append(loop.index0) %}
        {% endif %}
    {% endfor %}
    {{ return(slots) }}
{% endmacro %}
