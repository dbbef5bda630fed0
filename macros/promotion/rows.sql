{# Finding partitions' rows. `job.parts` gives each key its `place`, and for a time its `start` and `end`. #}

{# The `types` and `split` of the copy or a stage, and the rows and fingerprint `held` for each of `keys`. #}
{% macro _read_rows(work, relation, keys) %}
    {% set job, hidden = work.job, work.form.get('key_column') if relation == work.promoted else none %}
    {% set types = {} %}
    {% for name, type in adapter.dispatch('stored_types', 'run_evidence')(relation).items() if name != hidden %}
        {% do types.update({name: type}) %}
    {% endfor %}
    {% set split = run_evidence._split(job.table, types, job.partitioning) %}
    {% if split.failure %}
        {{ return(split) }}
    {% endif %}

    {% set held, keys_at, cases = {}, {}, [] %}
    {% for key in keys %}
        {% do held.update({key: run_evidence._no_rows()}) %}
        {% do keys_at.update({job.parts[key].place if split.grain else loop.index | string: key}) %}
        {% if split.column and not split.grain %}
            {% do cases.append('when ' ~ run_evidence._equals(split.column, job.parts[key].place) ~ ' then ' ~ loop.index) %}
        {% endif %}
    {% endfor %}
    {% set places = [] if not split.column else [run_evidence._place(split) if split.grain else 'case ' ~ cases | join(' ') ~ ' end'] %}
    {% set where = run_evidence._rows_of(work, split, keys) %}
    {% if hidden %}
        {% set where = where ~ ' and ' ~ hidden ~ " in ('" ~ run_evidence._folders(job, keys) | join("', '") ~ "')" %}
    {% endif %}

    {% set columns = run_evidence._profiled_columns(types, job.exclude) %}
    {% for group in (run_evidence._fingerprints(relation, columns, places, where) if keys else []) %}
        {% set key = keys_at[group.place.split('.')[0]] if places else keys[0] %}
        {% do held[key].update(rows=group.rows, fingerprint=group.fingerprint) %}
    {% endfor %}
    {{ return({'types': types, 'split': split, 'columns': columns, 'held': held}) }}
{% endmacro %}


{% macro _no_rows() %}
    {{ return({'rows': 0, 'fingerprint': '0' * 16}) }}
{% endmacro %}


{# The condition for just the rows that a profile counts under `keys`. #}
{% macro _rows_of(work, split, keys, alias=none) %}
    {% if not split.column %}
        {{ return('1 = 1' if keys else '1 = 0') }}
    {% endif %}
    {% set split = dict(split, column=dict(split.column, sql=alias ~ '.' ~ split.column.sql)) if alias else split %}
    {% set selection, places = [], [] %}
    {% for key in keys | sort(case_sensitive=true) %}
        {% set part = work.job.parts[key] %}
        {% do places.append(part.place) %}
        {% if not split.grain %}
            {% do selection.append(part.place) %}
        {% else %}
            {% set start = selection.pop()[0] if selection and selection[-1][1] == part.start else part.start %}
            {% do selection.append([start, part.end]) %}
        {% endif %}
    {% endfor %}
    {% set condition = run_evidence._selected(split, selection) %}
    {% if keys and split.grain and split.column.family not in ('date', 'timestamp') %}
        {# '2026-04-31' sorts into April, but is not a real day. #}
        {{ return('(' ~ condition ~ ' and ' ~ run_evidence._place(split) ~ " in ('" ~ places | join("', '") ~ "'))") }}
    {% endif %}
    {{ return(condition) }}
{% endmacro %}


{% macro _column_list(names, alias=none) %}
    {% set quoted = [] %}
    {% for name in names %}
        {% do quoted.append((alias ~ '.' if alias else '') ~ run_evidence._quoted(name)) %}
    {% endfor %}
    {{ return(quoted | join(', ')) }}
{% endmacro %}
