"""The table of cases, pruning and the example, on PostgreSQL and on a Spark cluster."""

import json
import re
from urllib.parse import urlsplit

import pytest

from tests.dbt_package.cases import CASES
from tests.dbt_package.harness import Case, case_project
from tests.dbt_package.shop import FORTNIGHT, verify_fortnight
from tests.support.dbt import example_project
from tests.support.tools import env_bin

pytestmark = pytest.mark.integration

# For each type of partition column: its SQL type, and how it spells a day of April.
PARTITIONED = {
    "date": ("date", "'2026-04-{}'"),
    "instant": ("timestamptz", "'2026-04-{} 00:00:00+00:00'"),
    "text": ("text", "'2026-04-{}'"),
    "integer": ("int", "202604{}"),
}
DAYS = (16, 17, 18)
PRUNED_CHECKS = {
    "row_count": {},
    "duplicate_idempotency": {"key": "id"},
    "required_field_null_rate": {"columns": "id"},
    "partition_completeness": {},
    "manifest_consistency": {
        "manifest": "source('parts', 'by_date')",
        "manifest_partition_column": "part",
        "manifest_count_column": "id",
    },
}
PRUNED = [("date", check) for check in PRUNED_CHECKS] + [
    (kind, "row_count") for kind in list(PARTITIONED)[1:]
]
# Logs the plan of the very query that a check runs.
EXPLAIN = """
{% macro run_query(sql) %}
    {% if model.name.startswith('pruned_') %}
        {% set plan = dbt.run_query(('explain formatted ' if target.type == 'spark' else 'explain ') ~ sql) %}
        {% do log('plan of ' ~ model.name ~ ' ' ~ tojson(plan.columns[0].values() | join(' ')), info=true) %}
    {% endif %}
    {{ return(dbt.run_query(sql)) }}
{% endmacro %}
"""


def partitioned_tables(engine):
    for kind, (sql_type, day) in PARTITIONED.items():
        table = f"{{{{ target.schema }}}}.by_{kind}"
        if engine == "spark":
            sql_type = {"timestamptz": "timestamp", "text": "string"}.get(sql_type, sql_type)
            yield f"create table {table} (id int, part {sql_type}) using parquet partitioned by (part)"
        else:
            yield f"create table {table} (id int, part {sql_type}) partition by list (part)"
            for n in DAYS:
                yield f"create table {table}_{n} partition of {table} for values in ({day.format(n)})"
        rows = [f"(1, cast({day.format(n)} as {sql_type}))" for n in DAYS]
        yield f"insert into {table} values {', '.join(rows)}"


def build_cases(folder, engine):
    hooks = list(partitioned_tables(engine.adapter))
    project = case_project(folder, CASES, engine, hooks)
    tables = {kind: {"name": f"by_{kind}", "config": {"event_time": "part"}} for kind in PARTITIONED}
    for kind, check in PRUNED:
        case = Case(f"pruned_{kind}_{check}", check, "2026-04-17", {}, PRUNED_CHECKS[check])
        tables[kind].setdefault("data_tests", []).append(case.test)
    source = {"name": "parts", "schema": "{{ target.schema }}", "tables": list(tables.values())}
    project.write("models/parts.yml", {"sources": [source]})
    project.write("macros/run_query.sql", EXPLAIN)
    return project.dbt("build")


@pytest.fixture(scope="module")
def postgres(tmp_path_factory, postgres_engine):
    return build_cases(tmp_path_factory.mktemp("postgres"), postgres_engine)


@pytest.fixture(scope="module")
def spark(tmp_path_factory, spark_engine):
    return build_cases(tmp_path_factory.mktemp("spark"), spark_engine)


@pytest.fixture(params=["postgres", "spark"])
def built(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(built, case):
    case.verify(built.results[case.name])


def plan_of(run, name):
    assert run.results[name].levels == {"2026-04-17": "pass"}
    return json.loads(re.search(rf"plan of {name} (.*)", run.output)[1])


@pytest.mark.parametrize(("kind", "check"), PRUNED)
def test_postgres_reads_only_the_partition(postgres, kind, check):
    plan = plan_of(postgres, f"pruned_{kind}_{check}")
    assert set(re.findall(rf"Scan on by_{kind}_(\d+)", plan)) == {"17"}, plan


@pytest.mark.parametrize(("kind", "check"), PRUNED)
def test_spark_reads_only_the_partition(spark, kind, check):
    plan = plan_of(spark, f"pruned_{kind}_{check}")
    folders = re.findall(r"Location: \w+ \[(.*?)\]", plan)
    assert folders, plan
    assert all(re.fullmatch(rf"[^,]*/by_{kind}/part=2026-?04-?17[^,]*", folder) for folder in folders), plan


def test_the_example_on_postgres(tmp_path, postgres_url):
    url = urlsplit(postgres_url)
    env = {
        "PGHOST": url.hostname,
        "PGPORT": str(url.port),
        "PGUSER": url.username,
        "PGDATABASE": url.path[1:],
    }
    verify_example(example_project(tmp_path, env_bin("engines"), env | {"DBT_TARGET": "postgres"}))


def test_the_example_on_spark(tmp_path, spark_engine):
    verify_example(example_project(tmp_path, env_bin("engines"), spark_engine.env | {"DBT_TARGET": "spark"}))


def verify_example(project):
    first = project.dbt("build")
    assert first.code == 0, first.output
    assert not first.named("warn")
    # The marts now exist, so this rebuilds them incrementally.
    verify_fortnight(project.dbt("build", "--select", "fct_orders", "--vars", f"partition_key: {FORTNIGHT}"))
