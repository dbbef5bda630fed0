{#
  The macros that each engine defines. The defaults suit an engine whose transactions cover both data and DDL.

  The form is none where a partition cannot be replaced atomically. Otherwise it says whether the engine has
  `transactions`, and gives its type for an `instant`.
#}
{% macro default__promotion_form(copy, file_format) %}{{ return(none) }}{% endmacro %}

{# None if there is no such relation. Empty if it has no comment, or is no table. #}
{% macro default__table_comment(relation) %}{% do run_evidence._undefined('table_comment') %}{% endmacro %}

{# Looks first, since `if not exists` may need the right to create schemas even where this one exists. #}
{% macro default__ensure_schema(relation) %}
    {% if not adapter.check_schema_exists(relation.database, relation.schema) %}
        {% do run_query('create schema if not exists ' ~ relation.without_identifier()) %}
    {% endif %}
{% endmacro %}

{# Begins the transaction, and keeps other promotions of this copy waiting. #}
{% macro default__begin_promotion(copy, exists) %}{% do run_query('begin') %}{% endmacro %}

{% macro default__stored_types(relation) %}
    {{ return(adapter.dispatch('exact_types', 'run_evidence')(relation)) }}
{% endmacro %}

{% macro default__create_stage(work, name, sql) %}
    {% do run_query('create temporary table ' ~ name ~ ' as ' ~ sql) %}
    {{ return(name) }}
{% endmacro %}

{# Never `or replace`, nor `if not exists`: a table that has appeared meanwhile is not ours. #}
{% macro default__create_copy(work, staged, comment) %}
    {% do run_query('create table ' ~ work.promoted ~ ' as select * from ' ~ staged.relation ~ ' where 1 = 0') %}
    {% do run_query('comment on table ' ~ work.promoted ~ ' is ' ~ run_evidence._literal(comment)) %}
{% endmacro %}

{% macro default__add_column(relation, definition) %}
    {% do run_query('alter table ' ~ relation ~ ' add column ' ~ definition) %}
{% endmacro %}

{% macro default__replace_rows(work, staged, copied, removed) %}
    {% do run_query('delete from ' ~ work.promoted ~ ' where ' ~ run_evidence._rows_of(work, work.split, copied + removed)) %}
    {% if copied %}
        {% set columns = run_evidence._column_list(staged.types) %}
        {% do run_query(
            'insert into ' ~ work.promoted ~ ' (' ~ columns ~ ') select ' ~ columns ~ ' from ' ~ staged.relation
            ~ ' where ' ~ run_evidence._rows_of(work, work.split, copied)
        ) %}
    {% endif %}
{% endmacro %}


{# For `table_comment`, from a query that has a row if the relation exists. #}
{% macro _comment_in(sql) %}
    {% set rows = run_query(sql) %}
    {{ return((rows[0][0] or '') | string if rows | length else none) }}
{% endmacro %}
