{# Types by column name. A query also describes what the catalog does not: a `where` subquery, a file. #}
{% macro default__column_types(relation) %}
    {% set types = {} %}
    {% for column in adapter.get_column_schema_from_query(dbt.get_empty_subquery_sql('select * from ' ~ relation)) %}
        {% do types.update({column.name: column.dtype}) %}
        {# Some adapters list a struct only by its fields. #}
        {% do types.setdefault(column.name.split('.')[0], 'struct') %}
    {% endfor %}
    {{ return(types) }}
{% endmacro %}

{# dbt-trino cuts `timestamp(6) with time zone` off at the bracket, so ask Trino for the rest. #}
{% macro trino__column_types(relation) %}
    {% set types = run_evidence.default__column_types(relation) %}
    {% for name, type in types.items() | list if type | lower == 'timestamp' %}
        {% set sql = 'select typeof(max(' ~ run_evidence._quoted(name) ~ ')) from ' ~ relation ~ ' where 1 = 0' %}
        {% do types.update({name: run_query(sql)[0][0]}) %}
    {% endfor %}
    {{ return(types) }}
{% endmacro %}


{#
  date, timestamp, string, number or other, from any adapter's name for a type; none for no type.
  dbt-spark gives `date_type` and the like over Thrift, and Python's names, such as `str`, over ODBC.
#}
{% macro _type_family(type) %}
    {% for family, pattern in {
        'other': '.*\\]$|array|interval',
        'date': 'date(_type)?$',
        'timestamp': 'timestamp|datetime',
        'string': '(n?var|bp|n)?char|text|string|str$|unicode',
        'number': '(u?(tiny|small|big|huge)?|long)int|long$|numeric|bignumeric|decimal|number|fixed',
    }.items() if modules.re.search('^(?:' ~ pattern ~ ')', type) %}
        {{ return(family) }}
    {% endfor %}
    {{ return('other' if type else none) }}
{% endmacro %}


{% macro _as_text(column) %}
    {{ return(column.sql if column.family == 'string' else 'cast(' ~ column.sql ~ ' as ' ~ dbt.type_string() ~ ')') }}
{% endmacro %}


{# A sum can have a type so wide that its product with a decimal is a float. #}
{% macro _as_bigint(sql) %}
    {{ return('cast(' ~ sql ~ ' as ' ~ dbt.type_bigint() ~ ')') }}
{% endmacro %}
