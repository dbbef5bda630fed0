"""dbt-bigquery compiles the cases with no connection, and ZetaSQL checks their names and types."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.dbt_package.cases import CASES
from tests.dbt_package.harness import MODELS, PER_TEST_VARS
from tests.support.engines import Engine
from tests.support.tools import env_bin, free_port

pytestmark = pytest.mark.integration

TYPES = {
    "text": "string",
    "int": "int64",
    "bigint": "int64",
    "date": "date",
    "timestamp": "datetime",
    "timestamptz": "timestamp",
    "decimal(10, 2)": "numeric",
}
# BigQuery allows no such column names as those of `names`.
TABLES = {
    name: {column: TYPES[kind] for column, kind in columns.items()}
    for name, ((columns, _), _) in MODELS.items()
    if name != "names"
}
CHECKED = [case for case in CASES if case.on in TABLES and "source(" not in str(case.arguments)]


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    output = {"type": "bigquery", "method": "oauth-secrets", "token": "none", "project": "p", "schema": "s"}
    engine = Engine(output | {"api_endpoint": f"http://127.0.0.1:{free_port()}"}, env_bin("warehouses"))
    project = engine.project(tmp_path_factory.mktemp("bigquery"), vars=PER_TEST_VARS)
    models = []
    for name, columns in TABLES.items():
        nulls = ", ".join(f"cast(null as {kind}) as {column}" for column, kind in columns.items())
        project.write(f"models/{name}.sql", f"select {nulls}")

        def tests(column, name=name):
            return [case.test for case in CHECKED if (case.on, case.column) == (name, column)]

        declared = [
            {"name": column, "data_type": kind, "data_tests": tests(column)}
            for column, kind in columns.items()
        ]
        models.append(
            {"name": name, "config": MODELS[name][1], "columns": declared, "data_tests": tests(None)}
        )
    project.write("models/schema.yml", {"models": models})
    run = project.dbt("compile", "--no-introspect", "--no-populate-cache")
    assert run.code == 0, run.output

    queries = {case.name: run.results[case.name].sql.replace("`p`.`s`.", "") for case in CHECKED}
    # BigQuery adds these aliases of int64 to ZetaSQL.
    queries = {name: re.sub(r"(?i) as (big)?int\)", " as int64)", sql) for name, sql in queries.items()}
    queries["mistyped"] = queries["rows_pass"].replace("date '", "timestamp '")
    script = [env_bin("warehouses") / "python", Path(__file__).with_name("zetasql_errors.py")]
    return json.loads(
        subprocess.check_output(script, input=json.dumps({"tables": TABLES, "queries": queries}).encode())
    )


@pytest.mark.parametrize("case", CHECKED, ids=lambda case: case.name)
def test_the_query_is_well_typed(errors, case):
    assert errors[case.name] is None


def test_a_wrong_type_would_be_caught(errors):
    assert "No matching signature" in errors["mistyped"]
