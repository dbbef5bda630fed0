{# DDL commits in Snowflake, so the transaction holds only the delete and the insert. #}
{% macro snowflake__promotion_form(copy, file_format) %}
    {{ return({'transactions': false, 'instant': 'timestamp_tz'}) }}
{% endmacro %}

{% macro snowflake__table_comment(relation) %}
    {% set names = {} %}
    {% for part in ('schema', 'identifier') %}
        {% do names.update({part: run_evidence._literal(relation[part] if relation.quote_policy[part] else relation[part] | upper)}) %}
    {% endfor %}
    {% set sql %}
        select case when table_type = 'BASE TABLE' then comment end as table_comment
        from {{ relation.include(schema=false, identifier=false) }}.information_schema.tables
        where table_schema = {{ names.schema }} and table_name = {{ names.identifier }}
    {% endset %}
    {{ return(run_evidence._comment_in(sql)) }}
{% endmacro %}

{% macro snowflake__begin_promotion(copy, exists) %}{% endmacro %}

{% macro snowflake__create_stage(work, name, sql) %}
    {# A temporary table needs a schema, and the profile's own may not exist. #}
    {% do run_query('use schema ' ~ work.promoted.without_identifier()) %}
    {{ return(run_evidence.default__create_stage(work, name, sql)) }}
{% endmacro %}

{% macro snowflake__create_copy(work, staged, comment) %}
    {% do run_query(
        'create table ' ~ work.promoted ~ ' comment = ' ~ run_evidence._literal(comment)
        ~ ' as select * from ' ~ staged.relation ~ ' where 1 = 0'
    ) %}
{% endmacro %}

{% macro snowflake__replace_rows(work, staged, copied, removed) %}
    {% do run_query('begin') %}
    {% do run_evidence.default__replace_rows(work, staged, copied, removed) %}
    {% do run_query('commit') %}
{% endmacro %}
