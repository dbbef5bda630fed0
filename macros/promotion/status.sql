{# The rows of `evidence_status` as a relation. Each of `job.status_rows` is a batch: lines of tab-separated text. #}
{% macro _status_rows(work) %}
    {% set names = ['asset_key', 'name', 'partition_key', 'usable', 'verdict', 'reason', 'behind', 'run_id', 'evaluated_at'] %}
    {% set text = adapter.dispatch('fingerprint_form', 'run_evidence')().text %}
    {% set blanks, typed = [], [] %}
    {% for name in names %}
        {% do blanks.append("cast('' as " ~ text ~ ') as ' ~ name) %}
        {% do typed.append((
            '(' ~ name ~ " = 'true')" if name in ('usable', 'behind')
            else 'cast(' ~ name ~ ' as ' ~ work.form.instant ~ ')' if name == 'evaluated_at'
            else 'nullif(' ~ name ~ ", '')"
        ) ~ ' as ' ~ name) %}
    {% endfor %}
    {% set texts = run_evidence._stage(work, 'select * from (select ' ~ blanks | join(', ') ~ ') as blank where 1 = 0') %}

    {# A batch is escaped as one text and then cut at tabs and line ends, which no value holds. #}
    {% for rows in work.job.status_rows %}
        {% set values = run_evidence._literal(rows) | replace('\t', "', '") | replace('\n', "'),\n('") %}
        {% do run_query('insert into ' ~ texts ~ ' values\n(' ~ values ~ ')') %}
    {% endfor %}
    {{ return('(select ' ~ typed | join(', ') ~ ' from ' ~ texts ~ ')') }}
{% endmacro %}
