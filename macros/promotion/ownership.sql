{#
  A copy is known by its comment, which is set as it is created. That names its owners, of which one must match
  (the asset, or its working table, so that either can be renamed), and how its rows are divided.
#}
{% macro _ownership(work, split) %}
    {{ return(
        'Promoted by evidence_tool. Keep this comment: ' ~ work.job.owners | join(' ') ~ ' '
        ~ run_evidence._layout(work, split) ~ ' created=' ~ work.job.batch
    ) }}
{% endmacro %}


{% macro _is_ours(comment, owners) %}
    {{ return(owners | select('in', comment.split()) | list | length > 0) }}
{% endmacro %}


{% macro _not_ours(comment) %}
    {{ return({'failure': 'target_shared' if 'Promoted by evidence_tool.' in comment else 'target_not_ours'}) }}
{% endmacro %}


{# The grain counts only where each partition is stored apart. #}
{% macro _layout(work, split) %}
    {% set parts = [split.column.name | lower, split.zone] if split.column else [] %}
    {% if work.form.get('key_column') %}
        {% do parts.append(split.get('grain')) %}
    {% endif %}
    {{ return('layout=' ~ local_md5(tojson(parts))[:12]) }}
{% endmacro %}


{# A name is quoted where the adapter always quotes, where the working table's is, or where it is no plain word. #}
{% macro _copy_relation(names) %}
    {% set parts = dict(names, database=names.database or target.database) %}
    {% set usual = api.Relation.get_default_quote_policy() %}
    {% set policy = {} %}
    {% for part in ('database', 'schema', 'identifier') %}
        {% set plain = run_evidence._match('[A-Za-z_][A-Za-z0-9_]*', parts[part] or 'none') %}
        {% do policy.update({part: true if usual[part] or part in names.quoted or not plain else false}) %}
    {% endfor %}
    {{ return(api.Relation.create(
        database=none if target.type == 'spark' else parts.database,
        schema=parts.schema, identifier=parts.identifier, type='table', quote_policy=policy
    )) }}
{% endmacro %}
