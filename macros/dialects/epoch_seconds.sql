{# A timestamp as whole seconds since 1970, whatever the session's zone. One without a zone is in UTC. #}
{% macro default__epoch_seconds(sql) %}
    {{ return(run_evidence._as_bigint('floor(extract(epoch from ' ~ sql ~ '))')) }}
{% endmacro %}

{% macro bigquery__epoch_seconds(sql) %}
    {{ return('unix_seconds(cast(' ~ sql ~ ' as timestamp))') }}
{% endmacro %}

{% macro snowflake__epoch_seconds(sql) %}
    {{ return("date_part(epoch_second, date_trunc('second', " ~ sql ~ '))') }}
{% endmacro %}

{# Not to_unixtime, which reads a timestamp without a zone in the session's. #}
{% macro trino__epoch_seconds(sql) -%}
    date_diff('day', date '1970-01-01', cast({{ sql }} as date)) * 86400
    + hour({{ sql }}) * 3600 + minute({{ sql }}) * 60 + second({{ sql }})
    - case when typeof({{ sql }}) like '%with time zone'
        then timezone_hour({{ sql }}) * 3600 + timezone_minute({{ sql }}) * 60 else 0 end
{%- endmacro %}

{# Thrift and ODBC do not tell the two kinds of timestamp apart, so Spark is asked. #}
{% macro spark__epoch_seconds(sql) -%}
    case typeof({{ sql }})
        when 'timestamp_ntz' then cast(unix_date(cast({{ sql }} as date)) as bigint) * 86400
            + hour({{ sql }}) * 3600 + minute({{ sql }}) * 60 + second({{ sql }})
        else unix_seconds(cast({{ sql }} as timestamp))
    end
{%- endmacro %}
