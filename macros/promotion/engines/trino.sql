{# Of Trino's connectors, these commit a MERGE as one snapshot, and refuse one that conflicts with another. #}
{% macro trino__promotion_form(copy, file_format) %}
    {% set atomic = run_query(
        "select 1 as found from system.metadata.catalogs where connector_name in ('iceberg', 'delta_lake', 'delta-lake')"
        ~ ' and catalog_name = ' ~ run_evidence._literal(copy.database | lower)
    ) %}
    {{ return({'transactions': false, 'instant': 'timestamp(3) with time zone'} if atomic else none) }}
{% endmacro %}

{% macro trino__table_comment(relation) %}
    {% set sql %}
        select comment from system.metadata.table_comments
        where catalog_name = {{ run_evidence._literal(relation.database | lower) }}
            and schema_name = {{ run_evidence._literal(relation.schema | lower) }}
            and table_name = {{ run_evidence._literal(relation.identifier | lower) }}
    {% endset %}
    {{ return(run_evidence._comment_in(sql)) }}
{% endmacro %}

{% macro trino__begin_promotion(copy, exists) %}{% endmacro %}

{% macro trino__create_stage(work, name, sql) %}
    {% set stage = run_evidence._beside(work.promoted, name) %}
    {% do adapter.dispatch('ensure_schema', 'run_evidence')(stage) %}
    {% do run_evidence._drop_old_stages(work, stage, run_query('show tables from ' ~ stage.without_identifier()) | map('first')) %}
    {% do run_query('create table ' ~ stage ~ ' as ' ~ sql) %}
    {{ return(stage) }}
{% endmacro %}

{% macro trino__create_copy(work, staged, comment) %}
    {% do run_query(
        'create table ' ~ work.promoted ~ ' comment ' ~ run_evidence._literal(comment)
        ~ ' as select * from ' ~ staged.relation ~ ' with no data'
    ) %}
{% endmacro %}

{% macro trino__replace_rows(work, staged, copied, removed) %}
    {% do run_evidence._merge_rows(work, staged, copied, removed) %}
{% endmacro %}
