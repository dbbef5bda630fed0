{#
  A long window is worked out by arithmetic in the warehouse, so that its query does not grow with it.
  A short one lists its keys and bounds, so the warehouse only has to compare.
#}
{% macro _is_long(window) %}
    {{ return(window is not none and window.partitions | length > 100) }}
{% endmacro %}


{# A long window's spine. `digits` is each key without its punctuation: 2026041706. #}
{% macro _calendar_spine(window, excused) %}
    {%- set start, count = window.bounds[0], window.partitions | length -%}
    {%- set parts = ['year', 'month', 'day', 'hour'].index(window.grain) + 1 -%}
    {%- if window.grain == 'year' -%}
        {%- set number = 'slot + ' ~ start.year -%}
    {%- elif window.grain == 'month' -%}
        {%- set months = '(slot + ' ~ (start.year * 12 + start.month - 1) ~ ')' -%}
        {%- set number = months ~ ' + 1 + (100 - 12) * floor(' ~ months ~ ' / 12)' -%}
    {%- else -%}
        {%- set hours = '(slot + ' ~ start.hour ~ ')' -%}
        {%- set days = 'floor(' ~ hours ~ ' / 24)' if window.grain == 'hour' else 'slot' -%}
        {%- set date = run_evidence._days_after(start, days) -%}
        {%- set number = run_evidence._as_bigint(
            'extract(year from ' ~ date ~ ') * 10000 + extract(month from ' ~ date ~ ') * 100'
            ~ ' + extract(day from ' ~ date ~ ')'
        ) -%}
        {%- if window.grain == 'hour' -%}
            {%- set number = number ~ ' * 100 + ' ~ hours ~ ' - 24 * ' ~ days -%}
        {%- endif -%}
    {%- endif -%}
    {%- set pieces = [
        'substring(digits, 1, 4)', "'-'", 'substring(digits, 5, 2)', "'-'", 'substring(digits, 7, 2)',
        "'T'", 'substring(digits, 9, 2)',
    ] -%}
    {%- set ten = [[0], [1], [2], [3], [4], [5], [6], [7], [8], [9]] -%}
    select
        slot,
        {{ dbt.concat(pieces[:parts * 2 - 1]) if parts > 1 else 'digits' }} as partition_key,
        {{ run_evidence._one_if('slot in (' ~ excused | join(', ') ~ ')') if excused else 0 }} as excused,
        digits
    from (
        select slot, cast({{ run_evidence._as_bigint(number) }} as {{ dbt.type_string() }}) as digits
        from (
            select n1 + 10 * n10 + 100 * n100 + 1000 * n1000 as slot
            from {% for place in (1, 10, 100, 1000) -%}
            ({{ run_evidence._literal_rows(['n' ~ place], ten) }}) d{{ place }}{{ ' cross join ' if not loop.last }}
            {%- endfor %}
        ) numbered
        where slot < {{ count }}
    ) dated
{%- endmacro %}


{# The slot of `slot_place`, which `span.place` selected, as `slot` and any `join` that it needs. #}
{% macro _calendar_slot(span, window) %}
    {% set start = window.bounds[0] %}
    {% if span.unit == 'digits' %}
        {# Text may not be a valid date, so it is looked up and never cast. '2026-05' is the start of May. #}
        {% set rest = "case length(slot_place) when 4 then '010100' when 6 then '0100' else '00' end" %}
        {% set width = {'year': 4, 'month': 6, 'day': 8, 'hour': 10}[window.grain] %}
        {% set digits = 'substring(' ~ dbt.concat(['slot_place', rest]) ~ ', 1, ' ~ width ~ ')' %}
        {{ return({'slot': 'spine.slot', 'join': 'left join spine on spine.digits = ' ~ digits}) }}
    {% endif %}

    {% set date = 'slot_place' %}
    {% if span.unit == 'instant' and window.grain in ('hour', 'day') %}
        {% set slot = 'floor(slot_place / ' ~ (3600 if window.grain == 'hour' else 86400) ~ ')' %}
    {% elif window.grain == 'day' %}
        {% set slot = dbt.datediff("date '" ~ start.date() ~ "'", date, 'day') %}
    {% else %}
        {% set date = run_evidence._days_after(start, 'floor(slot_place / 86400)') if span.unit == 'instant' else date %}
        {% set slot = '(extract(year from ' ~ date ~ ') - ' ~ start.year ~ ')' %}
        {% if window.grain == 'month' %}
            {% set slot = slot ~ ' * 12 + extract(month from ' ~ date ~ ') - ' ~ start.month %}
        {% endif %}
    {% endif %}
    {{ return({'slot': 'cast(' ~ slot ~ ' as ' ~ dbt.type_int() ~ ')', 'join': ''}) }}
{% endmacro %}


{#
  Seconds on the wall clock since the window's start, from the SQL `epoch`. The offset is constant between
  clock changes. The partition in which the clock changes has an odd length, so all of it counts as its start.
#}
{% macro _wall_seconds(epoch, window, instants) %}
    {% set utc = modules.pytz.utc %}
    {% set origin = window.bounds[0].replace(tzinfo=utc).timestamp() | int %}
    {% set starts, shifts = [], [] %}
    {% for instant in instants %}
        {% do starts.append(instant.replace(tzinfo=utc).timestamp() | int) %}
        {% do shifts.append(window.bounds[loop.index0].replace(tzinfo=utc).timestamp() | int - origin - starts[-1]) %}
    {% endfor %}

    {% set dividers, values = [], [] %}
    {% for slot in range(window.partitions | length) %}
        {% set value = epoch ~ ' + (' ~ shifts[slot] ~ ')' if shifts[slot] == shifts[slot + 1]
            else starts[slot] + shifts[slot] %}
        {% if not values or value != values[-1] %}
            {% do dividers.append(starts[slot]) %}
            {% do values.append(value) %}
        {% endif %}
    {% endfor %}
    {{ return(run_evidence._bisect(epoch, dividers[1:], values)) }}
{% endmacro %}


{% macro _days_after(start, days) %}
    {{ return(dbt.dateadd('day', 'cast(' ~ days ~ ' as ' ~ dbt.type_int() ~ ')', "date '" ~ start.date() ~ "'") | trim) }}
{% endmacro %}
