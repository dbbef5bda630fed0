{#
  How a table is split into partitions: its `column`, or none, the `grain`, and the `zone` where that matters.
  Or a `failure`, where the checks would refuse the column too.
#}
{% macro _split(table, types, partitioning) %}
    {% if not partitioning %}
        {{ return({'column': none, 'zone': none}) }}
    {% endif %}
    {% set name, grain = partitioning.column, partitioning.grain %}
    {% set known = dict(table.declared, **types) %}
    {% if run_evidence._match_name(name.strip('"`'), known) is none and run_evidence._match_name(name, types) is none %}
        {{ return({'failure': 'no_partition_column'}) }}
    {% endif %}
    {% set column = run_evidence._column(dict(table, relation=table.sql, types=types), name, 'partition_column') %}
    {% if column.family == 'other' and grain
        or column.family == 'date' and grain == 'hour'
        or column.family in ('date', 'timestamp') and not grain %}
        {{ return({'failure': 'partition_column_type'}) }}
    {% endif %}
    {% set zone = (partitioning.zone or run_evidence._zone()) if column.family == 'timestamp' else none %}
    {{ return({'column': column, 'grain': grain, 'zone': zone}) }}
{% endmacro %}


{#
  A row's place: the digits of its period, such as 2026041706 for an hour, or with no grain its value as text.
  It is a number for a date or timestamp, and text otherwise.
#}
{% macro _place(split) %}
    {% set column = split.column %}
    {% if not split.grain %}
        {{ return(run_evidence._as_text(column)) }}
    {% endif %}
    {% set units = ['year', 'month', 'day', 'hour'] %}
    {% set units = units[:units.index(split.grain) + 1] %}

    {% if column.family in ('date', 'timestamp') %}
        {% set clock = adapter.dispatch('wall_clock', 'run_evidence')(column, split.zone) if split.zone else column.sql %}
        {% set terms = [] %}
        {% for unit in units %}
            {% do terms.append(
                run_evidence._as_bigint(100 ** loop.revindex0) ~ ' * extract(' ~ unit ~ ' from ' ~ clock ~ ')'
            ) %}
        {% endfor %}
        {{ return('(' ~ terms | join(' + ') ~ ')') }}
    {% endif %}

    {% set width = 2 + 2 * units | length %}
    {% if column.family == 'number' %}
        {# As in the checks, a number is a year, month or day, or for hours an hour. #}
        {% set sizes = [] %}
        {% for digits in ([10] if split.grain == 'hour' else range(width, 9, 2)) %}
            {% do sizes.append(run_evidence._within(column.sql, [10 ** (digits - 1), 10 ** digits])) %}
        {% endfor %}
        {% set place = 'substring(' ~ run_evidence._as_text(column) ~ ', 1, ' ~ width ~ ')' %}
        {{ return('case when ' ~ sizes | join(' or ') ~ ' then ' ~ place ~ ' end') }}
    {% endif %}

    {# '2026-05' is the start of May. #}
    {% set digits = "replace(replace(replace(" ~ column.sql ~ ", '-', ''), 'T', ''), ' ', '')" %}
    {% set rest = 'case length(' ~ digits ~ ") when 4 then '010100' when 6 then '0100' else '00' end" %}
    {{ return('substring(' ~ digits ~ ' || ' ~ rest ~ ', 1, ' ~ width ~ ')') }}
{% endmacro %}


{# The checks' own condition for some partitions. Each of `selection` is a value, or the two ends of a span of time. #}
{% macro _selected(split, selection) %}
    {% set filters = [] %}
    {% for part in selection %}
        {% set window = {'key': part | string, 'partitions': [], 'grain': split.grain, 'zone': split.zone} %}
        {% if split.grain %}
            {% set read = modules.datetime.datetime.fromisoformat %}
            {% do window.update(bounds=[read(part[0]), read(part[1])]) %}
        {% else %}
            {% do window.update(value=part) %}
        {% endif %}
        {% do filters.append(run_evidence._span(split.column, window).filter) %}
    {% endfor %}
    {{ return(run_evidence._any_of(filters)) }}
{% endmacro %}


{# A balanced tree, since engines limit how deep an expression goes. #}
{% macro _any_of(conditions) %}
    {% set half = conditions | length // 2 %}
    {% if not half %}
        {{ return('(' ~ (conditions or ['1 = 0'])[0] ~ ')') }}
    {% endif %}
    {{ return('(' ~ run_evidence._any_of(conditions[:half]) ~ ' or ' ~ run_evidence._any_of(conditions[half:]) ~ ')') }}
{% endmacro %}
