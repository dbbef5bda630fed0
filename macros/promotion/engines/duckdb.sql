{# DuckDB lets one process write, so there is no other promotion to wait for. #}
{% macro duckdb__promotion_form(copy, file_format) %}
    {{ return({'transactions': true, 'instant': 'timestamptz'}) }}
{% endmacro %}

{% macro duckdb__table_comment(relation) %}
    {% set sql %}
        select comment
        from (
            select database_name, schema_name, table_name, comment from duckdb_tables()
            union all
            select database_name, schema_name, view_name, '' from duckdb_views()
        )
        where lower(database_name) = lower({{ run_evidence._literal(relation.database) }})
            and lower(schema_name) = lower({{ run_evidence._literal(relation.schema) }})
            and lower(table_name) = lower({{ run_evidence._literal(relation.identifier) }})
    {% endset %}
    {{ return(run_evidence._comment_in(sql)) }}
{% endmacro %}

{% macro duckdb__ensure_schema(relation) %}
    {% do run_query('create schema if not exists ' ~ relation.without_identifier()) %}
{% endmacro %}
