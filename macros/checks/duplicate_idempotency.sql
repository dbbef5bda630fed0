{# No key repeats, as it would after a rerun that appended. NULLs in a key group together. #}
{% test duplicate_idempotency(
    model, key=none, across_partitions=false, max_surplus_rows=0,
    partition_column=none, allow_empty=false, column_name=none
) %}
    {%- do run_evidence._declare() %}
    {%- if not execute %}{{ return('') }}{% endif %}

    {%- set given = run_evidence._arguments({
        'key': [column_name if key is none else key, 'columns'],
        'across_partitions': [across_partitions, 'flag'],
        'max_surplus_rows': [max_surplus_rows, 'count'],
        'partition_column': [partition_column, 'column'],
        'allow_empty': [allow_empty, 'flag'],
    }, required=['key', 'max_surplus_rows'], unknown=kwargs) %}

    {%- set check = run_evidence._begin('duplicate_idempotency', model, given) %}
    {%- set fields = {} %}
    {%- for name in given.key %}
        {%- do fields.update({'key_' ~ loop.index: run_evidence._column(check.table, name, 'key').sql}) %}
    {%- endfor %}
    {%- set across = given.across_partitions and check.window %}

    {%- set keys_sql %}
    select
        slot,
        count(*) as copies_here,
        {{ 'sum(count(*)) over (partition by ' ~ fields | join(', ') ~ ')' if across else 'count(*)' }} as copies
    from (
    {{ run_evidence._scan(check.table, check.column, check.window, fields, everything=across) }}
    ) keyed
    group by slot, {{ fields | join(', ') }}
    {%- endset %}

    {%- set result = run_evidence._measure(
        check,
        keys_sql,
        {
            'row_total': 'sum(copies_here)',
            'repeated_keys': 'count(case when copies > 1 then 1 end)',
            'surplus_rows': 'sum(copies - 1)',
        },
        required=['row_total > 0 or ' ~ check.allowed_empty, 'surplus_rows <= ' ~ given.max_surplus_rows],
        wanted=['surplus_rows = 0'],
    ) %}
    {%- for row in result.rows %}
        {%- do row.update(measurements={
            'rows': row.row_total, 'repeated_keys': row.repeated_keys, 'surplus_rows': row.surplus_rows
        }) %}
    {%- endfor %}
    {%- set thresholds = run_evidence._pick(given, ['across_partitions', 'max_surplus_rows', 'allow_empty']) %}
    {{- run_evidence._report(check, result, thresholds) }}
{% endtest %}
