{#
  Delta and Iceberg tables take one MERGE. Plain files have no atomic write: `insert overwrite` deletes a folder
  and then fills it. So there the rows go to a new folder of a storage table, and the copy's partition is pointed
  at that folder, which is one change in the metastore. The copy is partitioned by its `key_column`.
#}
{% macro spark__promotion_form(copy, file_format) %}
    {% set format = file_format if file_format in ('delta', 'iceberg') else 'delta' if target.type == 'databricks' else 'parquet' %}
    {{ return({
        'transactions': false,
        'instant': 'timestamp',
        'format': format,
        'key_column': 'evidence_partition' if format == 'parquet' else none,
    }) }}
{% endmacro %}

{% macro spark__table_comment(relation) %}
    {% if relation.identifier | lower not in run_evidence._spark_tables(relation) %}
        {{ return(none) }}
    {% endif %}
    {% set details = run_evidence._spark_details('describe table extended ' ~ relation, '# Detailed Table Information') %}
    {{ return('' if details.get('Type') == 'VIEW' else details.get('Comment') or '') }}
{% endmacro %}

{% macro _spark_tables(relation) %}
    {% set names = [] %}
    {% if run_evidence._spark_has_schema(relation) %}
        {% for row in run_query('show tables in ' ~ relation.without_identifier()) %}
            {% do names.append(row[1] | string | lower) %}
        {% endfor %}
    {% endif %}
    {{ return(names) }}
{% endmacro %}

{% macro _spark_has_schema(relation) %}
    {% set catalog = ' in ' ~ run_evidence._quoted(relation.database) if relation.database else '' %}
    {{ return(relation.schema | lower in run_query('show schemas' ~ catalog) | map('first') | map('lower') | map('trim', '`')) }}
{% endmacro %}

{# The first value of each name below a heading in the output of `describe`. The rows above it are columns. #}
{% macro _spark_details(sql, heading) %}
    {% set details = {} %}
    {% for row in run_query(sql) if details or row[0] == heading %}
        {% do details.setdefault(row[0], row[1]) %}
    {% endfor %}
    {{ return(details) }}
{% endmacro %}

{% macro spark__ensure_schema(relation) %}
    {% if not run_evidence._spark_has_schema(relation) %}
        {% do run_query('create schema if not exists ' ~ relation.without_identifier()) %}
    {% endif %}
{% endmacro %}

{% macro spark__begin_promotion(copy, exists) %}{% endmacro %}

{% macro spark__create_stage(work, name, sql) %}
    {% set stage = run_evidence._beside(work.promoted, name) %}
    {% do run_evidence.spark__ensure_schema(stage) %}
    {% do run_evidence._drop_old_stages(work, stage, run_evidence._spark_tables(stage)) %}
    {% do run_query('create table ' ~ stage ~ ' using ' ~ work.form.format ~ ' as ' ~ sql) %}
    {{ return(stage) }}
{% endmacro %}

{% macro spark__create_copy(work, staged, comment) %}
    {% set key = work.form.key_column %}
    {% do run_query(
        'create table ' ~ work.promoted ~ ' using ' ~ work.form.format ~ (' partitioned by (' ~ key ~ ')' if key else '')
        ~ ' comment ' ~ run_evidence._literal(comment)
        ~ ' as select *' ~ (", '' as " ~ key if key else '') ~ ' from ' ~ staged.relation ~ ' where 1 = 0'
    ) %}
{% endmacro %}

{% macro spark__add_column(relation, definition) %}
    {% do run_query('alter table ' ~ relation ~ ' add columns (' ~ definition ~ ')') %}
{% endmacro %}

{% macro spark__replace_rows(work, staged, copied, removed) %}
    {% if not work.form.key_column %}
        {{ return(run_evidence._merge_rows(work, staged, copied, removed)) }}
    {% endif %}
    {% set storage = run_evidence._spark_storage(work) %}
    {% set keys = copied + removed %}
    {% for folder in run_evidence._folders(work.job, keys) %}
        {% set partition = "partition (evidence_partition = '" ~ folder ~ "'" %}
        {% set batch = partition ~ ", evidence_batch = '" ~ work.job.batch ~ "')" %}
        {% do run_query('alter table ' ~ storage ~ ' add ' ~ batch) %}
        {% if keys[loop.index0] in copied %}
            {% set columns = run_evidence._column_list(staged.types) %}
            {% do run_query(
                'insert into ' ~ storage ~ ' ' ~ batch ~ ' (' ~ columns ~ ') select ' ~ columns ~ ' from ' ~ staged.relation
                ~ ' where ' ~ run_evidence._rows_of(work, work.split, [keys[loop.index0]])
            ) %}
        {% endif %}
        {% set details = run_evidence._spark_details(
            'describe table extended ' ~ storage ~ ' ' ~ batch, '# Detailed Partition Information'
        ) %}
        {% set location = ' location ' ~ run_evidence._literal(details.Location) %}
        {% do run_query('alter table ' ~ work.promoted ~ ' add if not exists ' ~ partition ~ ')' ~ location) %}
        {% do run_query('alter table ' ~ work.promoted ~ ' ' ~ partition ~ ') set' ~ location) %}

        {# The last folder stays for queries that are still reading it, and a recent one may be another job's. #}
        {% set listed = run_query('show partitions ' ~ storage ~ ' ' ~ partition ~ ')') | map('first') | sort %}
        {% for name in listed[:-2] if run_evidence._is_old(work, name.split('=')[-1]) %}
            {% set old = partition ~ ", evidence_batch = '" ~ name.split('=')[-1] ~ "')" %}
            {% do run_query('alter table ' ~ storage ~ ' drop if exists ' ~ old) %}
        {% endfor %}
    {% endfor %}
{% endmacro %}

{# The table that owns the copy's folders. Its name comes from the copy's comment, so a new copy gets a new one. #}
{% macro _spark_storage(work) %}
    {% set created = modules.re.search('created=([0-9a-f_]+)', work.comment).group(1) %}
    {% set storage = run_evidence._beside(work.promoted, work.promoted.identifier ~ '_' ~ created) %}
    {% do run_query(
        'create table if not exists ' ~ storage ~ ' using parquet partitioned by (evidence_partition, evidence_batch)'
        ~ " as select *, '' as evidence_batch from " ~ work.promoted ~ ' where 1 = 0'
    ) %}
    {% set stored = run_evidence.spark__exact_types(storage) %}
    {% for name, type in run_evidence.spark__exact_types(work.promoted).items() if name not in stored %}
        {% do run_evidence.spark__add_column(storage, run_evidence._quoted(name) ~ ' ' ~ type) %}
    {% endfor %}
    {{ return(storage) }}
{% endmacro %}

{# Each key's value of `evidence_partition`, in letters and digits. #}
{% macro _folders(job, keys) %}
    {% set folders = [] %}
    {% for key in keys %}
        {% set place = job.parts[key].place %}
        {% do folders.append(place if run_evidence._match('[0-9a-z]+', place) else local_md5(place)) %}
    {% endfor %}
    {{ return(folders) }}
{% endmacro %}
