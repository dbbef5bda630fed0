{#
  The terms of an array, map or struct; none for any other type. Each is taken apart, so that its floats are
  rounded and its NULLs count. A map is hashed as its entries in any order. `depth` keeps lambdas' names apart.
#}
{% macro _nested_terms(sql, type, depth) %}
    {% set found = modules.re.search('(?is)^(array|map|struct|row|tuple)[<(](.*)[>)]$', type) %}
    {% set suffixed = modules.re.search('(?s)^(.*)\\[[0-9]*\\]$', type) %}
    {% if not (found or suffixed) %}
        {{ return(none) }}
    {% endif %}
    {% set kind = 'array' if suffixed else found.group(1) | lower %}
    {% set parts = [suffixed.group(1)] if suffixed else run_evidence._type_arguments(found.group(2)) %}
    {% set value_terms = adapter.dispatch('value_terms', 'run_evidence') %}
    {% set field_of = adapter.dispatch('field_of', 'run_evidence') %}
    {% set each = adapter.dispatch('element_terms', 'run_evidence') %}
    {% set element = 'evidence_element_' ~ depth %}

    {% if kind == 'array' %}
        {{ return(each(sql, element, value_terms(element, parts[0], depth + 1), false)) }}
    {% elif kind == 'map' %}
        {% set terms = value_terms(field_of(element, 'key', 1), parts[0], depth + 1)
            + value_terms(field_of(element, 'value', 2), parts[1], depth + 1) %}
        {{ return(each('map_entries(' ~ sql ~ ')', element, terms, true)) }}
    {% endif %}
    {% set terms = ['case when ' ~ sql ~ " is null then 'null' else '' end"] %}
    {% for part in parts %}
        {% set field = run_evidence._struct_field(part) %}
        {% do terms.extend(value_terms(field_of(sql, field.name, loop.index), field.type, depth)) %}
    {% endfor %}
    {{ return(terms) }}
{% endmacro %}


{# What is inside a type's brackets, split at its own commas. #}
{% macro _type_arguments(text) %}
    {% set arguments, state = [[]], namespace(depth=0) %}
    {% for token in modules.re.findall('"[^"]*"|`[^`]*`|\'[^\']*\'|[^"`\'()<>,]+|.', text) %}
        {% set state.depth = state.depth + {'(': 1, '<': 1, ')': -1, '>': -1}.get(token, 0) %}
        {% do arguments.append([]) if token == ',' and not state.depth else arguments[-1].append(token) %}
    {% endfor %}
    {{ return(arguments | map('join') | map('trim') | select | list) }}
{% endmacro %}


{# `a INTEGER`, `"a b" INTEGER`, Spark's `a b:int`, or a type with no name. #}
{% macro _struct_field(text) %}
    {% set quoted = modules.re.search('(?s)^(["`])((?:(?!\\1).|\\1\\1)*)\\1[ :](.+)$', text) %}
    {% if quoted %}
        {{ return({'name': quoted.group(2) | replace(quoted.group(1) * 2, quoted.group(1)), 'type': quoted.group(3)}) }}
    {% endif %}
    {% set bare = modules.re.search('(?s)^([^:"\']+):(.+)$', text)
        or modules.re.search('(?is)^(\\w+) (?!with |without |\\w+ to )(.+)$', text) %}
    {{ return({'name': bare.group(1), 'type': bare.group(2)} if bare else {'name': none, 'type': text}) }}
{% endmacro %}
