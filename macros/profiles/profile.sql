{#
  One asset's profile. evidence_tool.warehouse writes the `job` and reads the answer: a `failure`, or a
  group for each place that has rows. A place is a partition as SQL can name it: see places.sql.
#}
{% macro _profile(job) %}
    {% set engine = run_evidence._engine() %}
    {% if not engine %}
        {{ return({'failure': 'unsupported_engine'}) }}
    {% endif %}
    {% set types = adapter.dispatch('exact_types', 'run_evidence')(job.table.sql) %}
    {% set split = run_evidence._split(job.table, types, job.partitioning) %}
    {% if split.failure %}
        {{ return(split) }}
    {% endif %}

    {% set columns = run_evidence._profiled_columns(types, job.exclude) %}
    {% set places, where = [], none %}
    {% if split.column %}
        {% set is_null = split.column.sql ~ ' is null' %}
        {% set places = [run_evidence._place(split), run_evidence._one_if(is_null)] %}
        {% if job.selection is not none %}
            {% set where = run_evidence._selected(split, job.selection) ~ ' or ' ~ is_null %}
        {% endif %}
    {% endif %}
    {% set started = run_evidence._now() %}
    {% set groups = run_evidence._fingerprints(job.table.sql, columns, places, where, nulls=true, limit=job.limit) %}
    {{ return(dict(
        engine,
        columns=columns,
        zone=split.zone,
        numeric=split.column is not none and split.column.family == 'number',
        started=started,
        finished=run_evidence._now(),
        groups=groups
    )) }}
{% endmacro %}


{# The `method` of this engine's fingerprints, and its `version`. None where it has no method. #}
{% macro _engine() %}
    {% set form = adapter.dispatch('fingerprint_form', 'run_evidence')() %}
    {% if not form %}
        {{ return(none) }}
    {% endif %}
    {% set version = run_query('select ' ~ form.version ~ ' as engine_version')[0][0] %}
    {{ return({'method': form.method, 'version': version | string}) }}
{% endmacro %}


{# Types by name, in the order of the names: moving a column changes no fingerprint. #}
{% macro _profiled_columns(types, exclude) %}
    {% set excluded = exclude | map('lower') | list %}
    {% set columns = {} %}
    {% for name in types | sort(case_sensitive=true) if name | lower not in excluded %}
        {% do columns.update({name: types[name]}) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}


{% macro _now() %}
    {{ return(modules.datetime.datetime.now(modules.pytz.utc).isoformat()) }}
{% endmacro %}
