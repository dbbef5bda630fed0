{# The model, seed, snapshot or source that the running test checks. #}
{% macro _tested_node() %}
    {% if model.get('attached_node') %}
        {% set attached = graph.nodes[model.attached_node] %}
        {# Where two packages have a model of one name, dbt may attach the test to the one that it does not read. #}
        {% for id in model.depends_on.nodes if id in graph.nodes and model.attached_node not in model.depends_on.nodes %}
            {% if graph.nodes[id].name == attached.name %}
                {{ return(graph.nodes[id]) }}
            {% endif %}
        {% endfor %}
        {{ return(attached) }}
    {% endif %}
    {% for id in model.depends_on.nodes if id in graph.sources %}
        {% set node = graph.sources[id] %}
        {% if "source('" ~ node.source_name ~ "', '" ~ node.name ~ "')" in model.test_metadata.kwargs.model %}
            {{ return(node) }}
        {% endif %}
    {% endfor %}
    {{ return({'name': model.name}) }}
{% endmacro %}


{# The node behind a relation that the running node reads or writes; empty if there is none. #}
{% macro _node_of(relation) %}
    {% set named = [] %}
    {% for id in model.get('depends_on', {}).get('nodes', []) + [model.unique_id] %}
        {# The graph is empty in a unit test. #}
        {% set node = graph.get('nodes', {}).get(id) or graph.get('sources', {}).get(id) or {} %}
        {% set identifier = node.get('alias') or node.get('identifier') %}
        {% if identifier and relation.identifier in (identifier, '__dbt__cte__' ~ identifier) %}
            {% do named.append(node) %}
        {% endif %}
    {% endfor %}
    {# A deferred relation is in another schema than its node, so the schema only breaks ties. #}
    {% set placed = named | selectattr('schema', 'eq', relation.schema) | list %}
    {% set exact = placed | selectattr('database', 'eq', relation.database) | list %}
    {{ return((exact or placed or named or [{}])[0]) }}
{% endmacro %}


{# What is known of a relation. `types` is none where the warehouse cannot be asked. #}
{% macro _table(relation, node) %}
    {% set settings = node.get('config') or {} %}
    {% set meta = {} %}
    {% for layer in (node.get('source_meta'), node.get('meta'), settings.get('meta')) %}
        {% do meta.update(layer or {}) %}
    {% endfor %}

    {% if settings.get('materialized') == 'ephemeral' or relation.is_cte %}
        {% set exists = false %}
    {% elif run_evidence._is_real_run() %}
        {% set exists = true %}
    {% else %}
        {# `dbt compile` and `dbt docs generate` must work before anything is built. #}
        {% set exists = flags.INTROSPECT is not false and node.get('alias')
            and adapter.get_relation(node.database, node.schema, node.alias) is not none %}
    {% endif %}

    {{ return({
        'relation': relation,
        'name': node.get('name') or relation.identifier,
        'partitioned': meta.get('partitioned') is not false,
        'partition_column': meta.get('partition_column') or settings.get('event_time'),
        'declared': node.get('columns') or {},
        'types': adapter.dispatch('column_types', 'run_evidence')(relation) if exists else none,
    }) }}
{% endmacro %}


{% macro _is_real_run() %}
    {{ return(flags.WHICH in ('build', 'test', 'retry', 'run', 'snapshot')) }}
{% endmacro %}


{# A column of the table: its name, its SQL, its type, and the family of that type. #}
{% macro _column(table, written, argument) %}
    {% set in_quotes = run_evidence._match('(["`])(.+)\\1', written | string) %}
    {% set name = in_quotes.group(2) if in_quotes else written | string %}
    {% set actual = run_evidence._match_name(name, table.types or {}) %}
    {% set declared = table.declared.get(run_evidence._match_name(name, table.declared), {}) %}

    {% if run_evidence._is_field(table, actual or name) %}
        {% do run_evidence._refuse(
            '`' ~ argument ~ '` names ' ~ tojson(name) ~ ', a field inside a column of ' ~ table.name
            ~ '. Select the field as a column of its own, here or in a view over it, and check that column.'
        ) %}
    {% endif %}

    {# `select *` does not show a pseudo-column, so a column with a declared type is accepted unseen. #}
    {% if table.types and actual is none and not declared.get('data_type') and run_evidence._is_real_run() %}
        {% do run_evidence._refuse(
            '`' ~ argument ~ '` names the column ' ~ tojson(name) ~ ', which ' ~ table.name
            ~ ' does not have. Use one of: ' ~ table.types | join(', ') ~ '.'
        ) %}
    {% endif %}

    {% set bare = actual is none and not in_quotes and not declared.get('quote')
        and run_evidence._match('[A-Za-z_][A-Za-z0-9_]*', name) %}
    {% set type = (table.types[actual] if actual else declared.get('data_type') or '') | lower %}
    {{ return({
        'name': name,
        'sql': name if bare else run_evidence._quoted(actual or name),
        'type': type,
        'family': run_evidence._type_family(type),
    }) }}
{% endmacro %}


{# Whether a name such as `payload.id` is a field inside a column, and not a column with a dot in its name. #}
{% macro _is_field(table, name) %}
    {% set path = run_evidence._match('([^.:\\[]+)[.:\\[].+', name) %}
    {% if not path or run_evidence._match_name(path.group(1), table.types or table.declared) is none %}
        {{ return(false) }}
    {% endif %}
    {# Some adapters list a field just as they do a column with a dot in its name. #}
    {{ return(name not in (table.types or {}) or name not in dbt.get_columns_in_query('select * from ' ~ table.relation)) }}
{% endmacro %}


{# The name as spelt, else the only one that differs from it in case. #}
{% macro _match_name(name, names) %}
    {% set alike = [] %}
    {% for other in names if other | lower == name | lower %}
        {% do alike.append(other) %}
    {% endfor %}
    {{ return(name if name in alike else alike[0] if alike | length == 1 else none) }}
{% endmacro %}
