{#
  Selects `slot`, the place of each row's partition in the window, and `fields`, a mapping of
  alias to SQL. With `everything`, rows outside the window come too, with a null slot.
#}
{% macro _scan(table, column, window, fields, everything=false) %}
    {%- set span = run_evidence._span(column, window) if window else {'filter': '1 = 1', 'bounds': []} -%}
    {%- set dividers = span.bounds[1:-1] -%}
    {%- set long = run_evidence._is_long(window) -%}
    {%- set by_seconds = long and span.unit == 'instant' -%}
    {%- set place = adapter.dispatch('epoch_seconds', 'run_evidence')(column.sql) if by_seconds
        else span.place if dividers or long else '0' -%}
    {%- set found = run_evidence._calendar_slot(span, window) if long else {
        'slot': run_evidence._bisect('slot_place', dividers, range(dividers | length + 1) | list), 'join': ''
    } -%}
    {%- set placed -%}
        select
            {{ 'case when ' ~ span.filter ~ ' then ' ~ place ~ ' end' if everything else place }} as slot_place
            {%- for alias, sql in fields.items() %},
            {{ sql }} as {{ alias }}
            {%- endfor %}
        from {{ table.relation }}
        {%- if window and not everything %}
        where {{ span.filter }}
        {%- endif %}
    {%- endset -%}
    select
        case when slot_place is not null then {{ found.slot }} end as slot
        {%- for alias in fields %}, {{ alias }}{% endfor %}
    from (
        {%- if by_seconds %}
        select
            case when slot_place is not null
                then {{ run_evidence._wall_seconds('slot_place', window, span.instants) }}
            end as slot_place
            {%- for alias in fields %}, {{ alias }}{% endfor %}
        from ({{ placed }}) timed
        {%- else %}
        {{ placed }}
        {%- endif %}
    ) placed {{ found.join }}
{%- endmacro %}


{# A binary search: the one of `values` that lies between the `dividers` where `sql` does. #}
{% macro _bisect(sql, dividers, values) %}
    {% if not dividers %}
        {{ return(values[0]) }}
    {% endif %}
    {% set middle = dividers | length // 2 %}
    {{ return(
        'case when ' ~ sql ~ ' < ' ~ dividers[middle]
        ~ ' then ' ~ run_evidence._bisect(sql, dividers[:middle], values[:middle + 1])
        ~ ' else ' ~ run_evidence._bisect(sql, dividers[middle + 1:], values[middle + 1:]) ~ ' end'
    ) }}
{% endmacro %}
