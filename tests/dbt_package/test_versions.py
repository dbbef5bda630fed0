"""The table of cases and the example on the other supported versions of dbt."""

import pytest

from tests.dbt_package.cases import CASES
from tests.dbt_package.harness import case_project
from tests.support.dbt import example_project
from tests.support.engines import duckdb_engine_in
from tests.support.tools import env_bin

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module", params=["dbt110", "dbt112"])
def programs(request):
    return env_bin(request.param)


@pytest.fixture(scope="module")
def built(tmp_path_factory, programs):
    folder = tmp_path_factory.mktemp("cases")
    return case_project(folder, CASES, duckdb_engine_in(folder, programs)).dbt("build")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(built, case):
    case.verify(built.results[case.name])


@pytest.mark.parametrize("empty", [False, True])
def test_the_example_builds(tmp_path, programs, empty):
    run = example_project(tmp_path, programs).dbt("build", *(["--empty"] if empty else []))
    assert run.code == 0, run.output
    assert not run.named("warn")
    assert "Deprecat" not in run.output
    assert run.results["fct_orders_row_count"].marker["run_flags"] == {"empty": empty, "sample": False}
