{#
  Brings one promoted table, the copy, to what the `job` asks. Rows are first staged in a table of their own and
  fingerprinted there, so what is verified is what is copied, whatever happens to the working table meanwhile.
  The copy is the only state, so a job that is run again finds its work done.
#}
{% macro _promote(job) %}
    {% set engine = run_evidence._engine() %}
    {% set copy = run_evidence._copy_relation(job.target) %}
    {% set form = engine and adapter.dispatch('promotion_form', 'run_evidence')(copy, job.file_format) %}
    {% if not form %}
        {{ return({'failure': 'no_atomic_replace' if engine else 'unsupported_engine'}) }}
    {% endif %}

    {# Asked before the lock too, so that no table of the user's is ever locked. #}
    {% set comment = adapter.dispatch('table_comment', 'run_evidence')(copy) %}
    {% if comment is not none and not run_evidence._is_ours(comment, job.owners) %}
        {{ return(run_evidence._not_ours(comment)) }}
    {% elif comment is none and job.expected %}
        {% do adapter.dispatch('ensure_schema', 'run_evidence')(copy) %}
    {% endif %}

    {% set work = {'job': job, 'form': form, 'promoted': copy, 'stages': []} %}
    {% do adapter.dispatch('begin_promotion', 'run_evidence')(copy, comment is not none) %}
    {% set answer = run_evidence._promote_locked(work) %}
    {% for stage in work.stages %}
        {% do run_query('drop table ' ~ stage) %}
    {% endfor %}
    {% set at = run_evidence._now() %}
    {% if form.transactions %}
        {% do run_query('rollback' if answer.failure else 'commit') %}
    {% endif %}
    {{ return(dict(answer, at=at, **engine)) }}
{% endmacro %}


{% macro _promote_locked(work) %}
    {% set job, copy = work.job, work.promoted %}
    {% set comment = adapter.dispatch('table_comment', 'run_evidence')(copy) %}
    {% set exists = comment is not none %}
    {% if exists and not run_evidence._is_ours(comment, job.owners) %}
        {{ return(run_evidence._not_ours(comment)) }}
    {% endif %}

    {% set before = run_evidence._read_rows(work, copy, job.parts | list) if exists else none %}
    {% if before and (before.failure or run_evidence._layout(work, before.split) not in comment) %}
        {{ return({'failure': 'partitioning_changed'}) }}
    {% endif %}
    {% set wanted, removed = [], [] %}
    {% for key, fingerprint in job.expected.items() if not exists or before.held[key].fingerprint != fingerprint %}
        {% do wanted.append(key) %}
    {% endfor %}
    {% for key in job.remove if exists and before.held[key].rows %}
        {% do removed.append(key) %}
    {% endfor %}

    {# Bad rows are removed even if new ones cannot be copied. #}
    {% set staged = run_evidence._stage_rows(work, wanted, before) if wanted else {} %}
    {% set copied = [] %}
    {% for key in wanted if not staged.failure and job.expected[key] in (none, staged.held[key].fingerprint) %}
        {% do copied.append(key) %}
    {% endfor %}

    {% set added = [] %}
    {% if copied and not exists %}
        {% set comment = run_evidence._ownership(work, staged.split) %}
        {% do adapter.dispatch('create_copy', 'run_evidence')(work, staged, comment) %}
    {% elif copied %}
        {% for name, type in staged.types.items() if name not in before.types %}
            {% do adapter.dispatch('add_column', 'run_evidence')(copy, run_evidence._quoted(name) ~ ' ' ~ type) %}
            {% do added.append(name) %}
        {% endfor %}
    {% endif %}

    {% set after = none %}
    {% if copied or removed %}
        {% do work.update(comment=comment, split=(before or staged).split) %}
        {% do adapter.dispatch('replace_rows', 'run_evidence')(work, staged, copied, removed) %}
        {% set after = run_evidence._read_rows(work, copy, copied + removed) %}
        {% for key, held in after.held.items() if held != (staged.held[key] if key in copied else run_evidence._no_rows()) %}
            {{ return({'failure': 'copy_differs'}) }}
        {% endfor %}
    {% endif %}
    {% if job.grants and (exists or copied) %}
        {% do dbt.apply_grants(copy, job.grants, should_revoke=true) %}
    {% endif %}

    {{ return({
        'existed': exists,
        'added_columns': added,
        'copied': copied,
        'refusal': {'cause': staged.failure, 'detail': staged.get('detail', '')} if staged.failure else none,
        'before': run_evidence._reading(before),
        'after': run_evidence._reading(after),
    }) }}
{% endmacro %}


{# The working table's rows of `keys`, set aside and fingerprinted; or a `failure`. #}
{% macro _stage_rows(work, keys, before) %}
    {% set job = work.job %}
    {% set source = run_evidence._status_rows(work) if job.status_rows is defined else job.table.sql %}
    {% set types = adapter.dispatch('exact_types', 'run_evidence')(source) if job.partitioning else {} %}
    {% set split = run_evidence._split(job.table, types, job.partitioning) %}
    {% if split.failure %}
        {{ return(split) }}
    {% endif %}
    {% set stage = run_evidence._stage(
        work, 'select * from ' ~ source ~ ' as working where ' ~ run_evidence._rows_of(work, split, keys)
    ) %}
    {% set staged = dict(run_evidence._read_rows(work, stage, keys), relation=stage) %}

    {% set changes = [] %}
    {% for name, type in (before.types if before else {}).items() if staged.types.get(name) != type %}
        {% do changes.append(name ~ ' was ' ~ type ~ ', and is ' ~ staged.types.get(name, 'gone')) %}
    {% endfor %}
    {{ return({'failure': 'schema_changed', 'detail': changes | join('; ')} if changes else staged) }}
{% endmacro %}


{# A new table of the query's rows, which is dropped when the job ends. #}
{% macro _stage(work, sql) %}
    {% set name = 'evidence_stage_' ~ work.job.batch ~ '_' ~ work.stages | length %}
    {% do work.stages.append(adapter.dispatch('create_stage', 'run_evidence')(work, name, sql)) %}
    {{ return(work.stages[-1]) }}
{% endmacro %}


{% macro _reading(read) %}
    {{ return(read and {'columns': read.columns, 'zone': read.split.zone, 'held': read.held}) }}
{% endmacro %}
