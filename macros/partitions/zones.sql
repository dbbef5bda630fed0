{# The name of the time zone in which partitions start and end. #}
{% macro _zone() %}
    {% set name = var('partition_timezone', none) or 'UTC' %}
    {# dbt Fusion has no list of zones. There, pytz.timezone refuses a wrong name in its own words. #}
    {% set known = modules.pytz.all_timezones if modules.pytz.all_timezones is defined else [name] %}
    {% if name is not string or name not in known %}
        {% do run_evidence._refuse(
            '`partition_timezone` ' ~ tojson(name | string)
            ~ ' is no time zone. Use an IANA name, such as Europe/Paris.'
        ) %}
    {% endif %}
    {{ return(name) }}
{% endmacro %}


{# The UTC instant at which the wall clock first reaches each bound. #}
{% macro _utc_bounds(window) %}
    {% set name = window.get('zone') or run_evidence._zone() %}
    {% if name == 'UTC' %}
        {{ return(window.bounds) }}
    {% endif %}
    {% set zone, utc, day = modules.pytz.timezone(name), modules.pytz.utc, modules.datetime.timedelta(days=1) %}
    {% set instants = [] %}
    {% for bound in window.bounds %}
        {# The bound under the offset of the day before and of the day after. They differ near a clock change. #}
        {% set wall = bound.replace(tzinfo=utc) %}
        {% set before = wall - ((wall - day).astimezone(zone).replace(tzinfo=utc) - (wall - day)) %}
        {% set after = wall - ((wall + day).astimezone(zone).replace(tzinfo=utc) - (wall + day)) %}
        {% set changed = before.astimezone(zone).replace(tzinfo=utc) != wall
            and after.astimezone(zone).replace(tzinfo=utc) == wall %}
        {% do instants.append((after if changed else before).replace(tzinfo=none)) %}
    {% endfor %}
    {{ return(instants) }}
{% endmacro %}


{# The slots that cannot have rows: the hour that is skipped when summer time starts. #}
{% macro _skipped_by_clock(window) %}
    {% set instants = run_evidence._utc_bounds(window) if window.grain else [] %}
    {% set slots = [] %}
    {% for instant in instants[1:] %}
        {% if instant == instants[loop.index0] %}
            {% do slots.append(loop.index0) %}
        {% endif %}
    {% endfor %}
    {{ return(slots) }}
{% endmacro %}
