{# The share of missing values in each required column stays within a limit. One scan serves all columns. #}
{% test required_field_null_rate(
    model, columns=none, max_rate=0, warn_rate=none, blank_is_null=false,
    partition_column=none, allow_empty=false, column_name=none
) %}
    {%- do run_evidence._declare() %}
    {%- if not execute %}{{ return('') }}{% endif %}

    {%- set given = run_evidence._arguments({
        'columns': [column_name if columns is none else columns, 'columns'],
        'max_rate': [max_rate, 'rate'],
        'warn_rate': [warn_rate, 'rate'],
        'blank_is_null': [blank_is_null, 'flag'],
        'partition_column': [partition_column, 'column'],
        'allow_empty': [allow_empty, 'flag'],
    }, required=['columns', 'max_rate'], unknown=kwargs) %}
    {%- do run_evidence._require_ascending(given, ['warn_rate', 'max_rate']) %}

    {%- set check = run_evidence._begin('required_field_null_rate', model, given) %}
    {%- set aliases, fields, unplaced, aggregates = {}, {}, {}, {'row_total': 'count(*)'} %}
    {%- set required, wanted = ['row_total > 0 or ' ~ check.allowed_empty], [] %}
    {%- for name in given.columns %}
        {%- set column = run_evidence._column(check.table, name, 'columns') %}
        {%- set alias = 'nulls_' ~ loop.index %}
        {%- set missing = column.sql ~ ' is null' %}
        {%- if given.blank_is_null and column.family not in ('date', 'timestamp', 'number') %}
            {%- set missing = missing ~ ' or trim(replace(replace(replace(' ~ run_evidence._as_text(column)
                ~ ", chr(9), ''), chr(10), ''), chr(13), '')) = ''" %}
        {%- endif %}
        {%- set total = 'row_total' %}
        {%- do aliases.update({column.name: alias}) %}
        {%- set same = check.window and (
            column.sql == check.column.sql if check.table.types else column.name | lower == check.column.name | lower
        ) %}
        {%- if same %}
            {#- A row with no partition value is in no partition, and may belong to any. So it counts in each. #}
            {%- do unplaced.update({alias: '(select count(*) from ' ~ check.table.relation ~ ' where ' ~ missing ~ ')'}) %}
            {%- set total = 'row_total + ' ~ alias %}
        {%- else %}
            {%- do fields.update({'is_null_' ~ loop.index: run_evidence._one_if(missing)}) %}
            {%- do aggregates.update({alias: 'sum(is_null_' ~ loop.index ~ ')'}) %}
        {%- endif %}
        {%- for rate, conditions in [(given.max_rate, required), (given.warn_rate, wanted)] if rate is not none %}
            {%- do conditions.append(
                alias ~ ' <= ' ~ run_evidence._literal(rate) ~ ' * ' ~ run_evidence._as_bigint(total)
            ) %}
        {%- endfor %}
    {%- endfor %}

    {%- set scan = run_evidence._scan(check.table, check.column, check.window, fields) %}
    {%- set result = run_evidence._measure(check, scan, aggregates, required, wanted, unplaced) %}
    {%- for row in result.rows %}
        {%- set nulls, rates = {}, {} %}
        {%- for name, alias in aliases.items() %}
            {%- set total = row.row_total + (row[alias] if alias in unplaced else 0) %}
            {%- do nulls.update({name: row[alias]}) %}
            {%- do rates.update({name: row[alias] / total} if row.row_total else {}) %}
        {%- endfor %}
        {%- do row.update(measurements={'rows': row.row_total, 'nulls': nulls, 'rates': rates}) %}
    {%- endfor %}
    {%- set thresholds = run_evidence._pick(given, ['max_rate', 'warn_rate', 'blank_is_null', 'allow_empty']) %}
    {{- run_evidence._report(check, result, thresholds) }}
{% endtest %}
