{#
  Selects `slot`, the place of each row's partition in the window, and `fields`, a mapping of
  alias to SQL. With `everything`, rows outside the window come too, with a null slot.
#}
{% macro _scan(table, column, window, fields, everything=false) %}
    {%- set span = run_evidence._span(column, window) if window else {'filter': '1 = 1', 'bounds': []} -%}
    {%- set dividers = span.bounds[1:-1] -%}
    {%- set place = span.place if dividers else '0' -%}
    select
        case when slot_place is not null then {{ run_evidence._bisect(dividers, 0) }} end as slot
        {%- for alias in fields %}, {{ alias }}{% endfor %}
    from (
        select
            {{ 'case when ' ~ span.filter ~ ' then ' ~ place ~ ' end' if everything else place }} as slot_place
            {%- for alias, sql in fields.items() %},
            {{ sql }} as {{ alias }}
            {%- endfor %}
        from {{ table.relation }}
        {%- if window and not everything %}
        where {{ span.filter }}
        {%- endif %}
    ) placed
{%- endmacro %}


{# A binary search over literal bounds needs no date function or time zone table of the warehouse. #}
{% macro _bisect(dividers, first) %}
    {% if not dividers %}
        {{ return(first) }}
    {% endif %}
    {% set middle = dividers | length // 2 %}
    {{ return(
        'case when slot_place < ' ~ dividers[middle]
        ~ ' then ' ~ run_evidence._bisect(dividers[:middle], first)
        ~ ' else ' ~ run_evidence._bisect(dividers[middle + 1:], first + middle + 1) ~ ' end'
    ) }}
{% endmacro %}
