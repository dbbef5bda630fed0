{# BigQuery has no version, and promises that farm_fingerprint never changes. #}
{% macro bigquery__fingerprint_form() %}
    {{ return({'method': 'bigquery-farm-fingerprint-1', 'version': "'bigquery'", 'text': 'string'}) }}
{% endmacro %}

{# From the API, since a query of a table that requires a partition filter would be refused. #}
{% macro bigquery__exact_types(relation) %}
    {% set database, schema, identifier = (relation | string | replace('`', '')).rsplit('.', 2) %}
    {% set types = {} %}
    {% for column in adapter.get_columns_in_relation(api.Relation.create(database, schema, identifier)) %}
        {% do types.update({column.name: column.data_type}) %}
    {% endfor %}
    {{ return(types) }}
{% endmacro %}

{% macro bigquery__row_hash(terms) %}
    {{ return('cast(' ~ run_evidence._bigquery_digest(terms) ~ ' as bignumeric)') }}
{% endmacro %}

{% macro _bigquery_digest(terms) %}
    {% set fields = [] %}
    {% for term in terms %}
        {% do fields.append(term ~ ' as t' ~ loop.index) %}
    {% endfor %}
    {{ return('farm_fingerprint(to_json_string(struct(' ~ fields | join(', ') ~ ')))') }}
{% endmacro %}

{% macro bigquery__value_terms(sql, type, depth) %}
    {% set nested = run_evidence._nested_terms(sql, type, depth) %}
    {% if nested %}
        {{ return(nested) }}
    {% elif type | lower in ('float64', 'float') %}
        {{ return(run_evidence._rounded(sql, 'float64')) }}
    {% endif %}
    {{ return([sql, sql ~ ' is null'] if type | lower == 'json' else [sql]) }}
{% endmacro %}

{# A NULL array counts as empty, which is how BigQuery stores it. #}
{% macro bigquery__element_terms(array, element, terms, any_order) %}
    {{ return([
        'array(select ' ~ run_evidence._bigquery_digest(terms) ~ ' from unnest(' ~ array ~ ') as ' ~ element
        ~ ' with offset as ' ~ element ~ '_at order by ' ~ element ~ '_at)'
    ]) }}
{% endmacro %}

{% macro bigquery__wall_clock(column, zone) %}
    {{ return('datetime(cast(' ~ column.sql ~ ' as timestamp), ' ~ run_evidence._literal(zone) ~ ')') }}
{% endmacro %}
