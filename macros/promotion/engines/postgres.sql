{% macro postgres__promotion_form(copy, file_format) %}
    {{ return({'transactions': true, 'instant': 'timestamptz'}) }}
{% endmacro %}

{% macro postgres__table_comment(relation) %}
    {% set sql %}
        select case when relkind = 'r' then obj_description(pg_class.oid, 'pg_class') end
        from pg_catalog.pg_class
        join pg_catalog.pg_namespace on pg_namespace.oid = relnamespace
        where nspname = {{ run_evidence._literal(relation.schema) }}
            and relname = {{ run_evidence._literal(relation.identifier) }}
    {% endset %}
    {{ return(run_evidence._comment_in(sql)) }}
{% endmacro %}

{# Under a lock, since `if not exists` fails when two run at once. #}
{% macro postgres__ensure_schema(relation) %}
    {% do run_evidence._postgres_lock(relation.schema) %}
    {% if not run_query('select 1 from pg_catalog.pg_namespace where nspname = ' ~ run_evidence._literal(relation.schema)) %}
        {% do run_query('create schema ' ~ run_evidence._quoted(relation.schema)) %}
    {% endif %}
    {% do run_query('commit') %}
{% endmacro %}

{% macro postgres__begin_promotion(copy, exists) %}
    {% do run_evidence._postgres_lock(copy.schema ~ '.' ~ copy.identifier) %}
{% endmacro %}

{# Begins a transaction that sees the last lock holder's writes. The lock is advisory, so readers do not wait. #}
{% macro _postgres_lock(name) %}
    {% do run_query('commit') %}
    {% do run_query('begin isolation level read committed') %}
    {% do run_query('select 1 from pg_advisory_xact_lock(' ~ local_md5('evidence_tool ' ~ name)[:15] | int(base=16) ~ ')') %}
{% endmacro %}

{% macro postgres__create_copy(work, staged, comment) %}
    {% do run_evidence.default__create_copy(work, staged, comment) %}
    {% if staged.split.column and staged.split.column.family != 'other' %}
        {% do run_query('create index on ' ~ work.promoted ~ ' (' ~ staged.split.column.sql ~ ')') %}
    {% endif %}
{% endmacro %}
