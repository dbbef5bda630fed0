{% macro bigquery__promotion_form(copy, file_format) %}
    {{ return({'transactions': false, 'instant': 'timestamp'}) }}
{% endmacro %}

{% macro bigquery__table_comment(relation) %}
    {% set table = adapter.get_bq_table(relation) %}
    {{ return(none if table is none else (table.description or '') if table.table_type == 'TABLE' else '') }}
{% endmacro %}

{% macro bigquery__begin_promotion(copy, exists) %}{% endmacro %}

{% macro bigquery__create_stage(work, name, sql) %}
    {% set stage = run_evidence._beside(work.promoted, name) %}
    {% do adapter.dispatch('ensure_schema', 'run_evidence')(stage) %}
    {% do run_query(
        'create table ' ~ stage
        ~ ' options (expiration_timestamp = timestamp_add(current_timestamp(), interval 1 day)) as ' ~ sql
    ) %}
    {{ return(stage) }}
{% endmacro %}

{# Clustered, which prunes on every type of partition column and has no limit on partitions. #}
{% macro bigquery__create_copy(work, staged, comment) %}
    {% set column = staged.split.column %}
    {% do run_query(
        'create table ' ~ work.promoted ~ (' cluster by ' ~ column.sql if column and column.family != 'other' else '')
        ~ ' options (description = ' ~ run_evidence._literal(comment) ~ ')'
        ~ ' as select * from ' ~ staged.relation ~ ' where 1 = 0'
    ) %}
{% endmacro %}

{% macro bigquery__replace_rows(work, staged, copied, removed) %}
    {% if not copied %}
        {{ return(run_evidence.default__replace_rows(work, staged, copied, removed)) }}
    {% endif %}
    {% set sql %}
        merge into {{ work.promoted }} as promoted
        using (select * from {{ staged.relation }} where {{ run_evidence._rows_of(work, work.split, copied) }}) as incoming
        on false
        when not matched by source and {{ run_evidence._rows_of(work, work.split, copied + removed, 'promoted') }} then delete
        when not matched then
            insert ({{ run_evidence._column_list(staged.types) }})
            values ({{ run_evidence._column_list(staged.types, 'incoming') }})
    {% endset %}
    {% do run_query(sql) %}
{% endmacro %}
