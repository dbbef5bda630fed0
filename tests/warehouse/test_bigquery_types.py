"""dbt-bigquery renders the statements with no connection, and ZetaSQL checks their names and types."""

import json
import re
import subprocess

import pytest

from tests.support.engines import Engine
from tests.support.tools import ROOT, env_bin, free_port

pytestmark = pytest.mark.integration

# Each statement goes to a file in place of BigQuery.
RECORD = """
import agate, json
from dbt.adapters.bigquery import BigQueryAdapter, BigQueryConnectionManager
from dbt.adapters.contracts.connection import AdapterResponse
def record(self, sql, *args, **kwargs):
    print(json.dumps(sql), file=open("statements", "a"))
    return AdapterResponse("OK"), agate.Table([])
BigQueryConnectionManager.execute = record
"""
COLUMNS = {"d": "date", "at": "timestamp", "clock": "datetime", "text": "string", "n": "int64"}
TYPES = [
    *COLUMNS.values(),
    *("FLOAT64", "NUMERIC", "BIGNUMERIC", "BOOLEAN", "BYTES", "TIME", "INTERVAL", "JSON", "GEOGRAPHY"),
    *("ARRAY<FLOAT64>", "STRUCT<`a` FLOAT64, `b` ARRAY<STRUCT<`c` STRING>>>"),
]
STATEMENTS = """
{% macro statements(columns, types) %}
    {% for type in types %}
        {% set relation = '(select cast(null as ' ~ type ~ ') as v)' %}
        {% do run_evidence._fingerprints(relation, {'v': type}, nulls=true) %}
    {% endfor %}
    {% set parts = {'day': {'place': '20260417', 'start': '2026-04-17', 'end': '2026-04-18'}} %}
    {% for name in columns %}
        {% set by = {'column': name, 'grain': 'day' if name == 'd' else 'hour', 'zone': 'Asia/Tokyo'} %}
        {% set split = run_evidence._split({'declared': {}}, columns, by) %}
        {% set work = {'job': {'parts': parts}, 'promoted': 'promoted_table', 'split': split} %}
        {% set staged = {'relation': 'stage', 'types': columns, 'split': split} %}
        {% set where = run_evidence._rows_of(work, split, ['day']) %}
        {% do run_evidence._fingerprints('stage', columns, [run_evidence._place(split)], where, limit=9) %}
        {% do run_evidence.bigquery__create_copy(work, staged, 'a comment') %}
        {% do run_evidence.bigquery__replace_rows(work, staged, ['day'], []) %}
        {% do run_evidence.bigquery__replace_rows(work, staged, [], ['day']) %}
    {% endfor %}
{% endmacro %}
"""


def test_each_statement_is_well_typed(tmp_path):
    output = {"type": "bigquery", "method": "oauth-secrets", "token": "none", "project": "p", "schema": "s"}
    output["api_endpoint"] = f"http://127.0.0.1:{free_port()}"
    project = Engine(output, env_bin("warehouses"), prelude=RECORD).project(tmp_path)
    project.write("macros/statements.sql", STATEMENTS)
    run = project.dbt(
        "run-operation", "statements", "--args", json.dumps({"columns": COLUMNS, "types": TYPES})
    )
    assert run.code == 0, run.output

    statements = map(json.loads, (tmp_path / "statements").read_text().splitlines())
    # BigQuery adds this alias of int64 to ZetaSQL.
    queries = {sql: re.sub(r"(?i) as bigint\)", " as int64)", sql) for sql in statements}
    assert len(queries) == len(TYPES) + 4 * len(COLUMNS)
    script = [env_bin("warehouses") / "python", ROOT / "tests/dbt_package/zetasql_errors.py"]
    given = {"tables": {"stage": COLUMNS, "promoted_table": COLUMNS}, "queries": queries}
    errors = json.loads(subprocess.check_output(script, input=json.dumps(given).encode()))
    assert [error for error in errors.values() if error] == []
