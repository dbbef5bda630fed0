{# For engines with no transactions and no temporary tables, where one statement is atomic. #}

{# A table in the schema beside the copy's, so that the copy's readers never see a row that is not verified. #}
{% macro _beside(copy, name) %}
    {{ return(copy.replace_path(schema=copy.schema ~ '__evidence', identifier=name)) }}
{% endmacro %}


{# Drops the stages that killed jobs left over a day ago. `names` are the tables beside `stage`. #}
{% macro _drop_old_stages(work, stage, names) %}
    {% for name in names %}
        {% set found = run_evidence._match('evidence_stage_([0-9]+_[0-9a-f]{8})_[0-9]', name) %}
        {% if found and run_evidence._is_old(work, found.group(1)) %}
            {% do run_query('drop table if exists ' ~ stage.replace_path(identifier=name)) %}
        {% endif %}
    {% endfor %}
{% endmacro %}


{# A batch's name starts with the second in which its job was written. #}
{% macro _is_old(work, batch) %}
    {{ return(batch.split('_')[0] | int < work.job.batch.split('_')[0] | int - 86400) }}
{% endmacro %}


{# One MERGE. Each old row matches action 0 or 1, which deletes it. The new rows have action 2, and match nothing. #}
{% macro _merge_rows(work, staged, copied, removed) %}
    {% if not copied %}
        {{ return(run_evidence.default__replace_rows(work, staged, copied, removed)) }}
    {% endif %}
    {% set old = run_evidence._rows_of(work, work.split, copied + removed, 'promoted') %}
    {% set columns = run_evidence._column_list(staged.types) %}
    {# An equality on a column of the copy, since any other join would compare each row with each. #}
    {% set anchor = 'promoted.' ~ run_evidence._quoted(staged.types | first) %}
    {% set sql %}
        merge into {{ work.promoted }} as promoted
        using (
            select 2 as evidence_action, {{ columns }}
            from {{ staged.relation }}
            where {{ run_evidence._rows_of(work, work.split, copied) }}
            union all
            select actions.evidence_action{{ ', null' * staged.types | length }}
            from (values (0), (1)) as actions (evidence_action)
        ) as incoming
        on incoming.evidence_action = {{ run_evidence._one_if(anchor ~ ' is null') }} and {{ old }}
        when matched then delete
        when not matched and incoming.evidence_action = 2 then
            insert ({{ columns }}) values ({{ run_evidence._column_list(staged.types, 'incoming') }})
    {% endset %}
    {% do run_query(sql) %}
{% endmacro %}
