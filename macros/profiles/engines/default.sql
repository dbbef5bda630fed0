{# The macros that each engine defines. dbt resolves each dispatch as it parses any project, so each needs a default. #}

{# The `method`'s name, SQL for the engine's `version`, its `text` type, and any `settings` to run first. #}
{% macro default__fingerprint_form() %}{{ return(none) }}{% endmacro %}

{# Types by column name, in the table's order, spelled in full. #}
{% macro default__exact_types(relation) %}
    {{ return(adapter.dispatch('column_types', 'run_evidence')(relation)) }}
{% endmacro %}

{# A 64-bit hash of the terms, in a type whose sum does not overflow. #}
{% macro default__row_hash(terms) %}{% do run_evidence._undefined('row_hash') %}{% endmacro %}

{% macro default__value_terms(sql, type, depth) %}{{ return([sql]) }}{% endmacro %}

{# An array's terms, given those of its `element`. #}
{% macro default__element_terms(array, element, terms, any_order) %}
    {% do run_evidence._undefined('element_terms') %}
{% endmacro %}

{% macro default__field_of(sql, name, position) %}
    {{ return(sql ~ '.' ~ run_evidence._quoted(name)) }}
{% endmacro %}

{# A timestamp column on the clock of `zone`. One without a zone is in UTC. #}
{% macro default__wall_clock(column, zone) %}{% do run_evidence._undefined('wall_clock') %}{% endmacro %}


{% macro _undefined(name) %}
    {% do exceptions.raise_compiler_error('Define the macro ' ~ target.type ~ '__' ~ name ~ ' in your project.') %}
{% endmacro %}
