"""The table of cases and the example on the other supported versions of dbt."""

import pytest

from evidence_tool import Workspace, build, gate
from tests.dbt_package.cases import CASES
from tests.dbt_package.harness import case_project
from tests.support.dbt import example_project, user_project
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


def test_build_forks_this_dbt_and_catches_up_on_a_range(tmp_path, programs):
    project = user_project(tmp_path)
    project.write("models/trips.sql", "select date '2026-03-01' as d")
    project.write("models/daily.sql", "select * from {{ ref('trips') }}")
    checked = {"config": {"meta": {"partition_column": "d"}}, "data_tests": ["run_evidence.row_count"]}
    project.write("models/schema.yml", {"models": [{"name": name} | checked for name in ("trips", "daily")]})
    workspace = Workspace(tmp_path)
    build(workspace, "2026-03-01..2026-03-02", ["--profiles-dir", str(tmp_path)], dbt=str(programs / "dbt"))
    answers = [gate(workspace, "daily", day, strict=True)[0] for day in ("2026-03-01", "2026-03-02")]
    assert [answer.usable for answer in answers] == [True, False]
