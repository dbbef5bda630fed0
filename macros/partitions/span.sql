{#
  How a window applies to a column: `filter` selects its rows, and `place` is a value of the row
  that can be compared with `bounds`, the literals between partitions. Its `unit` is date, instant or digits.
#}
{% macro _span(column, window) %}
    {% if column.family == 'other' and window.grain
        or column.family == 'date' and window.grain == 'hour'
        or column.family in ('date', 'timestamp') and not window.grain %}
        {% do run_evidence._refuse(
            'the column ' ~ tojson(column.name) ~ ', of type ' ~ column.type ~ ', cannot hold the partition '
            ~ tojson(window.key) ~ '. Name another partition column, or change `partition_key`.'
        ) %}
    {% elif not window.grain %}
        {{ return({'filter': run_evidence._equals(column, window.value), 'bounds': []}) }}
    {% elif column.family not in ('date', 'timestamp') %}
        {{ return(run_evidence._span_of_digits(column, window)) }}
    {% endif %}

    {% set bounds = [] %}
    {% set instants = run_evidence._utc_bounds(window) if column.family == 'timestamp' else none %}
    {% set literal = adapter.dispatch('utc_literal', 'run_evidence') %}
    {% for bound in run_evidence._listed(window, instants or window.bounds) %}
        {% do bounds.append(literal(bound, column.type) if instants else "date '" ~ bound.date() ~ "'") %}
    {% endfor %}
    {{ return({
        'filter': run_evidence._within(column.sql, bounds),
        'place': column.sql,
        'unit': 'instant' if instants else 'date',
        'bounds': bounds,
        'instants': instants,
    }) }}
{% endmacro %}


{# Strings, integers and columns of unknown type are placed by their digits: 2026-04-17 06:30 as 2026041706. #}
{% macro _span_of_digits(column, window) %}
    {% set first, last = window.bounds[0], window.bounds[-1] %}
    {% set bounds = [] %}
    {% for bound in run_evidence._listed(window, window.bounds) %}
        {% do bounds.append(run_evidence._shortest_literal(bound, '')) %}
    {% endfor %}

    {% if column.family == 'number' %}
        {% set ranges = [] %}
        {% set formats = {
            'year': ['%Y', '%Y%m', '%Y%m%d'], 'month': ['%Y%m', '%Y%m%d'], 'day': ['%Y%m%d'], 'hour': ['%Y%m%d%H']
        } %}
        {% for format in formats[window.grain] %}
            {% do ranges.append(run_evidence._within(column.sql, [first.strftime(format), last.strftime(format)])) %}
        {% endfor %}
        {% set filter = '(' ~ ranges | join(' or ') ~ ')' %}
        {{ return({'filter': filter, 'place': run_evidence._as_text(column), 'unit': 'digits', 'bounds': bounds}) }}
    {% endif %}

    {% set text = column.sql if column.family == 'string'
        else adapter.dispatch('wall_clock_text', 'run_evidence')(column, run_evidence._zone()) %}
    {% set place = "replace(replace(replace(" ~ text ~ ", '-', ''), 'T', ''), ' ', '')" %}
    {% set filters = [run_evidence._within(place, bounds)] %}
    {% if column.family == 'string' %}
        {# Whole days on the bare column, with dashes and without, so that the warehouse prunes. #}
        {% set start, end = first.replace(hour=0), run_evidence._shift(last, 'hour', -last.hour % 24) %}
        {% set ranges = [] %}
        {% for dash in ('-', '') %}
            {% do ranges.append(run_evidence._within(
                column.sql, [run_evidence._shortest_literal(start, dash), run_evidence._shortest_literal(end, dash)]
            )) %}
        {% endfor %}
        {% do filters.insert(0, '(' ~ ranges | join(' or ') ~ ')') %}
    {% endif %}
    {{ return({'filter': filters | join(' and '), 'place': place, 'unit': 'digits', 'bounds': bounds}) }}
{% endmacro %}


{# The shortest spelling of a moment sorts before all its others: '2026-05' before '2026-05-01 00:00'. #}
{% macro _shortest_literal(moment, dash) %}
    {% set parts = 4 if moment.hour else 3 if moment.day > 1 else 2 if moment.month > 1 else 1 %}
    {{ return("'" ~ moment.strftime(['%Y', '%m', '%d', '%H'][:parts] | join(dash)) ~ "'") }}
{% endmacro %}


{# The bounds that the query spells out. #}
{% macro _listed(window, bounds) %}
    {{ return([bounds[0], bounds[-1]] if run_evidence._is_long(window) else bounds) }}
{% endmacro %}


{% macro _within(sql, bounds) %}
    {{ return('(' ~ sql ~ ' >= ' ~ bounds[0] ~ ' and ' ~ sql ~ ' < ' ~ bounds[-1] ~ ')') }}
{% endmacro %}


{% macro _equals(column, text) %}
    {% if column.family == 'number' and run_evidence._match('-?[0-9]+([.][0-9]+)?', text) %}
        {{ return(column.sql ~ ' = ' ~ text) }}
    {% endif %}
    {{ return(run_evidence._as_text(column) ~ ' = ' ~ run_evidence._literal(text)) }}
{% endmacro %}
