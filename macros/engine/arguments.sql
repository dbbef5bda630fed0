{# Stops the node with a compiler error that names the check and the asset. #}
{% macro _refuse(problem) %}
    {% if model.get('test_metadata') %}
        {% set subject = model.test_metadata.name ~ ' on ' ~ run_evidence._tested_node().name %}
    {% else %}
        {% set subject = 'partition_filter' %}
    {% endif %}
    {% do exceptions.raise_compiler_error('run_evidence.' ~ subject ~ ': ' ~ problem) %}
{% endmacro %}


{# Checks `given`, a mapping of name to [value, form], and returns the values by name. #}
{% macro _arguments(given, required, unknown) %}
    {% for name in unknown %}
        {% do run_evidence._refuse(
            'there is no argument `' ~ name ~ '`. Use one of: ' ~ given | join(', ') ~ '.'
        ) %}
    {% endfor %}
    {% set forms = {
        'count': 'a whole number, 0 or more',
        'number': 'a number, 0 or more',
        'rate': 'a number from 0 to 1, such as 0.05 for 5%',
        'flag': 'true or false',
        'column': 'the name of a column',
        'columns': 'the name of a column, or a list of names',
        'values': 'a list of strings, numbers or dates',
        'relation': "ref('a_model') or source('a_source', 'a_table')",
    } %}
    {% set arguments = {} %}
    {% for name, (value, form) in given.items() %}
        {% set read = run_evidence._read_argument(value, form) if value is not none else none %}
        {% if read is none and (value is not none or name in required) %}
            {% set found = 'is missing' if value is none else 'cannot be ' ~ tojson(value | string) %}
            {% do run_evidence._refuse('`' ~ name ~ '` ' ~ found ~ '. Set it to ' ~ forms[form] ~ '.') %}
        {% endif %}
        {% do arguments.update({name: read}) %}
    {% endfor %}
    {{ return(arguments) }}
{% endmacro %}


{# The value in the given form, or none. Numbers and flags may be text, as var() and env_var() give them. #}
{% macro _read_argument(value, form) %}
    {% set text = value | string | trim | lower %}
    {% set items = value if value is sequence and value is not string and value is not mapping else [value] %}

    {% if form in ('count', 'number', 'rate') %}
        {% if run_evidence._match('([0-9]{1,18}([.][0-9]*)?|[.][0-9]+)(e-[0-9]+|e[+]?0*[0-9])?', text) %}
            {% set number = run_evidence._json_number(text | int if text.isdigit() else text | float) %}
            {% if form == 'number' or (form == 'count' and number is integer) or (form == 'rate' and number <= 1) %}
                {{ return(number) }}
            {% endif %}
        {% endif %}
    {% elif form == 'flag' %}
        {{ return({'true': true, 'false': false}.get(text)) }}
    {% elif form == 'relation' and value.identifier is defined %}
        {{ return(value) }}
    {% elif form == 'column' and value is string and text %}
        {{ return(value) }}
    {% elif form == 'columns' and items and items | select('string') | select | list == items | list %}
        {{ return(items | unique(case_sensitive=true) | list) }}
    {% elif form == 'values' and items %}
        {% set texts = [] %}
        {% for item in items if item is string or item is number or item.isoformat is defined %}
            {% do texts.append(item | lower if item is boolean else item | string) %}
        {% endfor %}
        {% if texts | length == items | length and run_evidence._is_printable(texts | join) %}
            {{ return(texts | unique(case_sensitive=true) | list) }}
        {% endif %}
    {% endif %}
    {{ return(none) }}
{% endmacro %}


{# Thresholds out of order would fail every partition, or never warn. #}
{% macro _require_ascending(arguments, names) %}
    {% for name in names if arguments[name] is not none %}
        {% if not loop.first and arguments[loop.previtem] > arguments[name] %}
            {% do run_evidence._refuse(
                '`' ~ loop.previtem ~ '` (' ~ arguments[loop.previtem] ~ ') is above `' ~ name ~ '` ('
                ~ arguments[name] ~ '). Set them so that ' ~ names | join(' <= ') ~ '.'
            ) %}
        {% endif %}
    {% endfor %}
{% endmacro %}


{# Refuses an argument that has no effect without another. The user would think that it was being checked. #}
{% macro _require_with(arguments, needed, names) %}
    {% for name in names if arguments[name] is not none and arguments[needed] is none %}
        {% do run_evidence._refuse(
            '`' ~ name ~ '` needs `' ~ needed ~ '`. Set `' ~ needed ~ '`, or remove `' ~ name ~ '`.'
        ) %}
    {% endfor %}
{% endmacro %}
