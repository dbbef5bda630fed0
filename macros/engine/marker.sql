{#
  The comment that carries a check's measurements into dbt's artifacts. docs/checks.md gives its format.
  It goes to the warehouse with the query, and several warehouses take no more than a million characters.
#}
{% macro _marker(check, thresholds, rows, query_length) %}
    {% set partitions = [] %}
    {% for row in rows %}
        {% do partitions.append({
            'key': row.partition_key,
            'level': ['pass', 'warn', 'fail'][row.fault_level],
            'measurements': row.measurements,
        }) %}
    {% endfor %}

    {% set marker = {
        'kind': check.kind,
        'scope': 'partition' if check.window else 'table',
        'partition_key': check.run_key,
        'partition_column': check.column.name if check.column else none,
        'run_flags': run_evidence._run_flags(),
        'thresholds': thresholds,
    } %}
    {% if config.get('where') %}
        {% do marker.update(filtered=true) %}
    {% endif %}
    {% set null_partition_rows = run_evidence._count_null_partition(check) if rows else 0 %}
    {% if null_partition_rows %}
        {% do marker.update(null_partition_rows=null_partition_rows) %}
    {% endif %}

    {% set room = 900000 - query_length %}
    {% set comment = run_evidence._comment(1, dict(marker, partitions=partitions)) %}
    {% if comment | length <= room or rows | length < 2 %}
        {{ return(comment) }}
    {% endif %}
    {# If even the packed form is too long, drop the measurements of the passes first, and then all of them. #}
    {% for least_level in (0, 1, 3) %}
        {% set packed = run_evidence._comment(2, dict(marker, packed=run_evidence._pack(rows, least_level))) %}
        {% if packed | length <= room or loop.last %}
            {{ return(packed) }}
        {% endif %}
    {% endfor %}
{% endmacro %}


{# The rows with no name or key repeated. Those under `least_level` keep only their level. #}
{% macro _pack(rows, least_level) %}
    {% set names = {} %}
    {% for row in rows %}
        {% for name, value in row.measurements.items() if not names.get(name) %}
            {% do names.update({name: value | list if value is mapping else none}) %}
        {% endfor %}
    {% endfor %}
    {% set values = [] %}
    {% for row in rows %}
        {% do values.append([]) %}
        {% for name, columns in names.items() if row.fault_level >= least_level %}
            {% set value = row.measurements[name] %}
            {% do values[-1].append(value if columns is none else value.values() | list) %}
        {% endfor %}
    {% endfor %}
    {{ return({
        'keys': rows[0].partition_key ~ '..' ~ rows[-1].partition_key,
        'levels': rows | map(attribute='fault_level') | join,
        'names': names,
        'values': values,
    }) }}
{% endmacro %}


{% macro _comment(version, marker) %}
    {# Escape these characters. They occur only inside JSON strings, where they could end the comment or mislead a SQL lexer. #}
    {% set json = namespace(text=tojson(marker) | replace('\\\\', '\\u005c') | replace('\\"', '\\u0022')) %}
    {% for character, code in {'*': '2a', '/': '2f', "'": '27', '`': '60', ';': '3b', '$': '24', '%': '25'}.items() %}
        {% set json.text = json.text | replace(character, '\\u00' ~ code) %}
    {% endfor %}
    {{ return('/* run_evidence:v' ~ version ~ ' ' ~ json.text ~ ' */') }}
{% endmacro %}


{# Only dbt 1.x is known to show both flags to a macro. #}
{% macro _run_flags() %}
    {% if not dbt_version.startswith('1.') %}
        {{ return(none) }}
    {% endif %}
    {{ return({'empty': flags.EMPTY is true, 'sample': invocation_args_dict.get('sample') is not none}) }}
{% endmacro %}


{# Adapters return decimals, which JSON lacks, as it lacks NaN and infinity. #}
{% macro _json_number(value) %}
    {% if value is none or (value | float | string | lower) in ('nan', 'inf', '-inf') %}
        {{ return(none) }}
    {% endif %}
    {{ return(value | int if value == value | int else value | float) }}
{% endmacro %}


{# The named entries of a mapping, less those that are none. #}
{% macro _pick(values, names) %}
    {% set picked = {} %}
    {% for name in names if values[name] is not none %}
        {% do picked.update({name: values[name]}) %}
    {% endfor %}
    {{ return(picked) }}
{% endmacro %}
