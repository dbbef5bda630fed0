{# Each partition holds what the producer's load manifest says that it delivered. #}
{% test manifest_consistency(
    model, manifest=none, manifest_partition_column=none, manifest_count_column=none,
    batch_column=none, manifest_batch_column=none, total_column=none, manifest_total_column=none, total_tolerance=none,
    partition_column=none, allow_empty=false
) %}
    {%- do run_evidence._declare() %}
    {%- if not execute %}{{ return('') }}{% endif %}

    {%- set given = run_evidence._arguments({
        'manifest': [manifest, 'relation'],
        'manifest_partition_column': [manifest_partition_column, 'column'],
        'manifest_count_column': [manifest_count_column, 'column'],
        'batch_column': [batch_column, 'column'],
        'manifest_batch_column': [manifest_batch_column, 'column'],
        'total_column': [total_column, 'column'],
        'manifest_total_column': [manifest_total_column, 'column'],
        'total_tolerance': [total_tolerance, 'number'],
        'partition_column': [partition_column, 'column'],
        'allow_empty': [allow_empty, 'flag'],
    }, required=['manifest', 'manifest_count_column'], unknown=kwargs) %}
    {%- do run_evidence._require_with(given, 'batch_column', ['manifest_batch_column']) %}
    {%- do run_evidence._require_with(given, 'total_column', ['manifest_total_column', 'total_tolerance']) %}

    {%- set check = run_evidence._begin('manifest_consistency', model, given) %}
    {%- if check.window and not manifest_partition_column %}
        {%- do run_evidence._refuse(
            "`manifest_partition_column` is missing. Set it to the manifest's column that holds each batch's partition."
        ) %}
    {%- endif %}
    {%- set entries = run_evidence._table(manifest, run_evidence._node_of(manifest)) %}
    {%- set entry_column = run_evidence._column(entries, manifest_partition_column, 'manifest_partition_column')
        if check.window else none %}

    {#- Both sides get the same columns. A `group by` then matches their batches, NULL ids too, with no join. #}
    {%- set actual = {'is_entry': 0, 'row_share': 1, 'batch_key': 0, 'amount': 0} %}
    {%- set declared = dict(
        actual, is_entry=1, row_share=run_evidence._column(entries, manifest_count_column, 'manifest_count_column').sql
    ) %}
    {%- set aggregates = {
        'row_total': 'sum(batch_rows)',
        'manifest_entries': 'sum(entry_count)',
        'declared_rows': 'sum(entry_rows)',
        'invalid_entries': 'sum(invalid_count)',
    } %}
    {%- set required = [
        '(row_total > 0 and manifest_entries > 0) or ' ~ check.allowed_empty,
        'row_total = declared_rows',
        'invalid_entries = 0',
    ] %}
    {%- set thresholds = run_evidence._pick(given, ['allow_empty']) %}

    {%- if batch_column %}
        {%- set ours = run_evidence._column(check.table, batch_column, 'batch_column') %}
        {%- set theirs = run_evidence._column(entries, manifest_batch_column or batch_column, 'manifest_batch_column') %}
        {%- do actual.update(batch_key=run_evidence._as_text(ours)) %}
        {%- do declared.update(batch_key=run_evidence._as_text(theirs)) %}
        {%- for name, condition in {
            'declared_batches': 'entry_count > 0',
            'actual_batches': 'batch_rows > 0',
            'absent_batches': 'entry_rows > 0 and batch_rows = 0',
            'undeclared_batches': 'entry_count = 0',
            'miscounted_batches': 'entry_count > 0 and batch_rows > 0 and batch_rows <> entry_rows',
        }.items() %}
            {%- do aggregates.update({name: 'sum(' ~ run_evidence._one_if(condition) ~ ')'}) %}
        {%- endfor %}
        {%- do required.append('absent_batches + undeclared_batches + miscounted_batches = 0') %}
    {%- endif %}

    {%- if total_column %}
        {%- do actual.update(amount=run_evidence._column(check.table, total_column, 'total_column').sql) %}
        {%- do declared.update(
            amount=run_evidence._column(entries, manifest_total_column or total_column, 'manifest_total_column').sql
        ) %}
        {%- do aggregates.update(declared_total='sum(entry_amount)', actual_total='sum(batch_amount)') %}
        {%- do thresholds.update(total_tolerance=given.total_tolerance or 0) %}
        {%- do required.append(
            'abs(actual_total - declared_total) <= ' ~ run_evidence._literal(thresholds.total_tolerance)
        ) %}
    {%- endif %}

    {%- set batches_sql %}
    select
        slot,
        sum(1 - is_entry) as batch_rows,
        sum(is_entry) as entry_count,
        coalesce(sum(case when is_entry = 1 then row_share end), 0) as entry_rows,
        sum(case when is_entry = 0 or row_share = 0 or (row_share > 0 and amount is not null) then 0 else 1 end)
            as invalid_count,
        sum(case when is_entry = 0 then amount end) as batch_amount,
        sum(case when is_entry = 1 then amount end) as entry_amount
    from (
    {{ run_evidence._scan(check.table, check.column, check.window, actual) }}
    union all
    {{ run_evidence._scan(entries, entry_column, check.window, declared) }}
    ) both_sides
    group by slot, batch_key
    {%- endset %}

    {%- set result = run_evidence._measure(check, batches_sql, aggregates, required) %}
    {%- for row in result.rows %}
        {%- set measurements = run_evidence._pick(row, aggregates | reject('eq', 'row_total')) %}
        {%- do row.update(measurements=dict(measurements, actual_rows=row.row_total)) %}
    {%- endfor %}
    {{- run_evidence._report(check, result, thresholds) }}
{% endtest %}
