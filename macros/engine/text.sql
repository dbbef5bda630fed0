{# Text helpers that use only what the Jinja of both dbt Core and dbt Fusion has. #}

{# The match of the whole text, or none. Write [0-9] in a pattern: \d takes in other scripts' digits. #}
{% macro _match(pattern, text) %}
    {{ return(none if '\n' in text else modules.re.search('^(?:' ~ pattern ~ ')$', text)) }}
{% endmacro %}


{# No control character, invisible character or unusual space. #}
{% macro _is_printable(text) %}
    {{ return(not modules.re.search(
        '[\\x00-\\x1f\\x7f-\\xa0\\xad\\u061c\\u1680\\u180e\\u2000-\\u200f\\u2028-\\u202f\\u205f-\\u206f\\u3000'
        ~ '\\ue000-\\uf8ff\\ufeff\\ufff9-\\ufffb]',
        text
    )) }}
{% endmacro %}
