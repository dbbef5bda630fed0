{# The comment that carries a check's measurements into dbt's artifacts. docs/checks.md gives its format. #}
{% macro _marker(check, thresholds, rows) %}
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
        'partitions': partitions,
    } %}
    {% if config.get('where') %}
        {% do marker.update(filtered=true) %}
    {% endif %}

    {# These occur only inside JSON strings, where they could end the comment or mislead a SQL lexer. #}
    {% set json = namespace(text=tojson(marker) | replace('\\\\', '\\u005c') | replace('\\"', '\\u0022')) %}
    {% for character, code in {'*': '2a', '/': '2f', "'": '27', '`': '60', ';': '3b', '$': '24', '%': '25'}.items() %}
        {% set json.text = json.text | replace(character, '\\u00' ~ code) %}
    {% endfor %}
    {{ return('/* run_evidence:v1 ' ~ json.text ~ ' */') }}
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
    {% if value is none or (value | float | string) in ('nan', 'inf', '-inf') %}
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
