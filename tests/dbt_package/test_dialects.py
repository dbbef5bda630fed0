"""The engines' dispatched SQL must at least parse, and keep text as text."""

import pytest
import sqlglot
from sqlglot import exp

from tests.dbt_package.harness import PER_TEST_VARS, Case
from tests.dbt_package.tables import AWKWARD
from tests.support.dbt import user_project

pytestmark = pytest.mark.integration

# Each dialect's dispatch order, and its lower bound for a timestamp without and with a zone.
DIALECTS = {
    "bigquery": (["bigquery"], "datetime '2026-04-17 00:00:00'", "timestamp '2026-04-17 00:00:00+00:00'"),
    "databricks": (["spark"], "'2026-04-17 00:00:00+00:00'", "'2026-04-17 00:00:00+00:00'"),
    "redshift": (["redshift", "postgres"], "'2026-04-17 00:00:00+00:00'", "'2026-04-17 00:00:00+00:00'"),
    "snowflake": (
        ["snowflake"],
        "cast('2026-04-17 00:00:00' as timestamp_ntz)",
        "cast('2026-04-17 00:00:00 +00:00' as timestamp_tz)",
    ),
    "trino": (["trino"], "timestamp '2026-04-17 00:00:00'", "timestamp '2026-04-17 00:00:00 UTC'"),
}
COLUMNS = {"naive": "datetime", "zoned": "timestamp with time zone", "region": "text", "n": "int"}
CHECKS = {
    "row_count": {"input": "ref('orders')", "input_partition_column": "zoned", "min_ratio": 0.5},
    "duplicate_idempotency": {"key": ["n", "region"], "across_partitions": True},
    "required_field_null_rate": {"columns": "region", "blank_is_null": True, "max_rate": 0.1},
    "partition_completeness": {"lookback": 2, "expected_column": "region", "expected_values": [AWKWARD]},
    "manifest_consistency": {
        "manifest": "ref('orders')",
        "manifest_partition_column": "zoned",
        "manifest_count_column": "n",
        "batch_column": "region",
        "total_column": "n",
    },
}
# Sends DuckDB's dispatch to the macros of the dialect that the test's tags name.
SHIM = """
{% macro duckdb__NAME() %}
    {% for prefix in model.tags + ['default'] if prefix ~ '__NAME' in run_evidence %}
        {{ return(run_evidence[prefix ~ '__NAME'](*varargs)) }}
    {% endfor %}
{% endmacro %}
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    dispatch = [{"macro_namespace": "run_evidence", "search_order": ["user", "run_evidence"]}]
    project = user_project(tmp_path_factory.mktemp("dialects"), dispatch=dispatch, vars=PER_TEST_VARS)
    names = ("text_literal", "decimal_literal", "utc_literal", "select_rows")
    project.write("macros/shims.sql", "".join(SHIM.replace("NAME", name) for name in names))
    tests = [
        Case(
            f"{dialect}_{check}", check, "2026-04-17..2026-04-19", {}, arguments, config={"tags": order}
        ).test
        for dialect, (order, *_) in DIALECTS.items()
        for check, arguments in CHECKS.items()
    ]
    columns = [{"name": name, "data_type": kind} for name, kind in COLUMNS.items()]
    orders = {"name": "orders", "config": {"event_time": "naive"}, "columns": columns, "data_tests": tests}
    project.write("models/orders.sql", "select 1")
    project.write("models/schema.yml", {"models": [orders]})
    run = project.dbt("compile")  # with nothing built, so the types are the declared ones
    assert run.code == 0, run.output
    return run.results


def parsed(compiled, dialect, check):
    sql = compiled[f"{dialect}_{check}"].sql.replace('"user"."main"."orders"', "orders")
    return sqlglot.parse_one(sql, dialect=dialect)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_check_parses(compiled, dialect, check):
    query = parsed(compiled, dialect, check)
    assert isinstance(query, exp.Select)
    assert (query.find(exp.Values) is None) is (dialect in ("bigquery", "redshift"))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_text_stays_text(compiled, dialect):
    literals = parsed(compiled, dialect, "partition_completeness").find_all(exp.Literal)
    assert AWKWARD in [literal.name.replace("\\u0024", "$") for literal in literals]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_timestamps_get_literals_of_their_own_type(compiled, dialect):
    _, naive, zoned = DIALECTS[dialect]
    sql = compiled[f"{dialect}_row_count"].sql
    assert f"naive >= {naive} and" in sql
    assert f"zoned >= {zoned} and" in sql
