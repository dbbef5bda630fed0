{#
  Reads a partition key or range into a window. The Python tool reads the same spellings;
  tests/data/partition_keys.json has the cases for both.

  A window has `key`, its stored spelling, and `partitions`, the key of each partition. A window of
  times has a `grain` and `bounds`, one more than its partitions; any other has a `value` to match.
#}
{% macro _read_key(written, argument) %}
    {% set text = written | string | trim %}
    {# YAML reads 2026.10 as the number 2026.1, which would be January. #}
    {% if not (written is string or written is integer or written.isoformat is defined) %}
        {% do run_evidence._refuse_key(argument, text, 'is not text, so put it in quotes') %}
    {% elif not text or not run_evidence._is_printable(text) or text | length > 500 %}
        {% do run_evidence._refuse_key(argument, text, 'is not 1 to 500 printable characters') %}
    {% endif %}

    {% set ends = text.split('..', 1) %}
    {% set first = run_evidence._read_period(ends[0] | trim, argument) %}
    {% set last = run_evidence._read_period(ends[1] | trim, argument) if ends[1:] else first %}
    {% if not first and not last %}
        {{ return({'key': text, 'partitions': [text], 'grain': none, 'value': run_evidence._key_value(text)}) }}
    {% elif not first or not last or first.grain != last.grain or last.start < first.start %}
        {% do run_evidence._refuse_key(argument, text, 'needs two times of one grain, the earlier first') %}
    {% endif %}
    {{ return(run_evidence._time_window(first.grain, first.start, run_evidence._shift(last.start, last.grain, 1))) }}
{% endmacro %}


{# The grain and start of the period that a key names; none if the key is not a time. #}
{% macro _read_period(key, argument) %}
    {% set value = run_evidence._key_value(key) %}
    {% set match = run_evidence._match('([0-9]{4})[-/.]([0-9]{1,2})(?:[-/.]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}))?)?', value)
        or run_evidence._match('((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})()', value)
        or run_evidence._match('((?:19|20)[0-9]{2})()()()', key) %}
    {% if not match %}
        {% if run_evidence._match('[0-9]{4}[-/.][0-9]{1,2}([^0-9][^=]*)?|([0-9]{1,2}[-/.]){2}[0-9]{4}', value) %}
            {% do run_evidence._refuse_key(argument, key, 'is not a date that can be read') %}
        {% endif %}
        {{ return(none) }}
    {% endif %}

    {% set parts = [match.group(1), match.group(2), match.group(3), match.group(4)] | select | map('int') | list %}
    {% set year, month, day, hour = parts + [1, 1, 0][parts | length - 1:] %}
    {% if 1000 <= year <= 9000 and 1 <= month <= 12 and hour < 24 %}
        {# Jinja cannot catch the error of an impossible date, so add the days to the 1st and check the month. #}
        {% set start = modules.datetime.datetime(year, month, 1, hour) + modules.datetime.timedelta(days=day - 1) %}
        {% if start.month == month %}
            {{ return({'grain': ['year', 'month', 'day', 'hour'][parts | length - 1], 'start': start}) }}
        {% endif %}
    {% endif %}
    {% do run_evidence._refuse_key(argument, key, 'is no real date') %}
{% endmacro %}


{% macro _key_value(key) %}
    {% set named = run_evidence._match('\\w+=(.*)', key) %}
    {{ return(named.group(1) | trim if named else key) }}
{% endmacro %}


{% macro _refuse_key(argument, text, problem) %}
    {% do run_evidence._refuse(
        '`' ~ argument ~ '` ' ~ tojson(text[:60]) ~ ' ' ~ problem
        ~ '. Write 2026-04-17, 2026-04-17T06, 2026-04, 2026-04-01..2026-04-30 or region=emea.'
    ) %}
{% endmacro %}
