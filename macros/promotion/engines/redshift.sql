{# Redshift takes PostgreSQL's form and `table_comment`. It has no advisory locks and no indexes. #}
{% macro redshift__ensure_schema(relation) %}
    {% if not run_query('select 1 from pg_catalog.pg_namespace where nspname = ' ~ run_evidence._literal(relation.schema)) %}
        {% do run_query('create schema if not exists ' ~ run_evidence._quoted(relation.schema)) %}
    {% endif %}
{% endmacro %}

{# The lock comes before the transaction's snapshot is taken. Readers wait for it too. #}
{% macro redshift__begin_promotion(copy, exists) %}
    {% do run_query('commit') %}
    {% do run_query('begin') %}
    {% if exists %}
        {% do run_query('lock ' ~ copy) %}
    {% endif %}
{% endmacro %}

{# With lengths, which the description of a query lacks. #}
{% macro redshift__stored_types(relation) %}
    {{ return(run_evidence.postgres__exact_types(relation)) }}
{% endmacro %}

{% macro redshift__create_copy(work, staged, comment) %}
    {% do run_evidence.default__create_copy(work, staged, comment) %}
{% endmacro %}
