{# The run's partitions: the var, else dbt's event-time flags, else none. #}
{% macro _run_window(batch_size=none) %}
    {% set key = var('partition_key', none) %}
    {% if key is not none %}
        {{ return(none if key | string | trim == 'unpartitioned' else run_evidence._read_key(key, 'partition_key')) }}
    {% endif %}

    {% set zone = run_evidence._zone() %}
    {% set edges = [] %}
    {% for flag in ('event_time_start', 'event_time_end') if invocation_args_dict.get(flag) %}
        {% set utc = modules.datetime.datetime.fromisoformat((invocation_args_dict[flag] | string)[:19]) %}
        {% do edges.append(utc.replace(tzinfo=modules.pytz.utc).astimezone(modules.pytz.timezone(zone)).replace(tzinfo=none)) %}
    {% endfor %}
    {% if edges | length < 2 %}
        {{ return(none) }}
    {% endif %}

    {# A microbatch model is built in whole UTC batches, so it is checked in them too. #}
    {% set whole_days = edges[0].strftime('%H%M%S') == '000000' and edges[1].strftime('%H%M%S') == '000000' %}
    {% set grain = batch_size if batch_size and zone == 'UTC' else 'day' if whole_days else 'hour' %}
    {% set first = run_evidence._read_period(run_evidence._key_at(edges[0], grain), '--event-time-start') %}
    {{ return(run_evidence._time_window(grain, first.start, edges[1])) }}
{% endmacro %}


{# The periods from `start` up to `end`, on the wall clock of the partition time zone. #}
{% macro _time_window(grain, start, end) %}
    {% set limit = 10000 %}
    {% set bounds, keys = [start], [] %}
    {% for _ in range(limit) %}
        {% do keys.append(run_evidence._key_at(bounds[-1], grain)) %}
        {% do bounds.append(run_evidence._shift(bounds[-1], grain, 1)) %}
        {% if bounds[-1] >= end %}
            {% set key = keys[0] if keys | length == 1 else keys[0] ~ '..' ~ keys[-1] %}
            {{ return({'key': key, 'partitions': keys, 'grain': grain, 'bounds': bounds}) }}
        {% endif %}
    {% endfor %}
    {% do run_evidence._refuse(
        'the range from ' ~ keys[0] ~ ' is over the limit of ' ~ limit ~ ' partitions. '
        ~ 'Shorten `partition_key`, `lookback` or `except_dates`.'
    ) %}
{% endmacro %}


{% macro _key_at(moment, grain) %}
    {{ return(moment.isoformat()[:{'year': 4, 'month': 7, 'day': 10, 'hour': 13}[grain]]) }}
{% endmacro %}


{% macro _shift(start, grain, steps) %}
    {% if grain in ('day', 'hour') %}
        {{ return(start + modules.datetime.timedelta(hours=steps * (24 if grain == 'day' else 1))) }}
    {% endif %}
    {% set months = start.year * 12 + start.month - 1 + steps * (12 if grain == 'year' else 1) %}
    {{ return(start.replace(year=months // 12, month=months % 12 + 1)) }}
{% endmacro %}
