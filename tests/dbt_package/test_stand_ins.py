"""The table of cases on stand-ins for two cloud warehouses. docs/engines.md says what each shows."""

import re

import pytest

from tests.dbt_package.cases import CASES
from tests.dbt_package.harness import case_project

pytestmark = pytest.mark.integration
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)

AS_REDSHIFT = """
{% macro postgres__select_rows(names, rows) %}
    {{ return(run_evidence.redshift__select_rows(names, rows)) }}
{% endmacro %}
"""


@pytest.fixture(scope="module")
def snowflake(tmp_path_factory, snowflake_engine):
    return case_project(tmp_path_factory.mktemp("snowflake"), CASES, snowflake_engine).dbt("build")


@pytest.fixture(scope="module")
def redshift(tmp_path_factory, postgres9_engine):
    project = case_project(tmp_path_factory.mktemp("redshift"), CASES, postgres9_engine)
    project.write("macros/as_redshift.sql", AS_REDSHIFT)
    return project.dbt("build")


@each_case
def test_dbt_snowflake_on_fakesnow(snowflake, case):
    result = snowflake.results[case.name]
    # Here a decimal sum comes back with a float's noise, though the SQL compared it exactly.
    result.sql = re.sub(r'(?<=_total": )\d+\.\d{15,}', lambda noisy: f"{float(noisy[0]):.12g}", result.sql)
    case.verify(result, untyped_ephemerals=False)


@each_case
def test_redshifts_literal_rows_on_postgres_9(redshift, case):
    result = redshift.results[case.name]
    case.verify(result)
    assert "(values" not in result.sql or "ephemeral" in case.name
