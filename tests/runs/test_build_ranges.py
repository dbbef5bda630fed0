"""A range `build` with real dbt does what `dbt build` does, and then catches up on the good days."""

import duckdb
import pytest

from evidence_tool import Workspace, build, gate
from tests.support.dbt import user_project

pytestmark = pytest.mark.integration

GOOD, BAD = "2026-03-01", "2026-03-02"
BY_DAY = {"meta": {"partition_column": "d"}}
FILES = {
    "models/trips.sql": f"""select date '{GOOD}' as d, 1 as id
        {{% if target.name == 'test' %}}
        union all select date '{BAD}', {{{{ var('id', 'null') }}}}
        {{% endif %}}""",
    "models/lookup.sql": "select 1 as id",
    "models/joined.sql": "select trips.* from {{ ref('trips') }}, {{ ref('lookup') }}",
    "models/daily.sql": "select * from {{ ref('trips') }}",
    "models/weekly.sql": "select * from {{ ref('daily') }}",
    "models/log.sql": "{{ config(materialized='incremental') }} select * from {{ ref('daily') }}",
    "models/current.sql": "select d, id from {{ ref('history') }}",
    "models/broken.sql": "select * from {{ ref('trips') }} {{ 'nonsense here' if var('break', false) }}",
    "models/doubled.sql": "select d, id * {{ 3 if var('break', 0) else 2 }} as id from {{ ref('trips') }}",
    "snapshots/history.yml": {
        "snapshots": [
            {"name": name, "relation": f"ref('{parent}')"}
            | {"config": {"unique_key": "id", "strategy": "check", "check_cols": "all"}}
            for name, parent in (("history", "daily"), ("lookup_history", "lookup"))
        ]
    },
    "models/schema.yml": {
        "models": [
            {"name": name, "config": BY_DAY}
            | {"columns": [{"name": "id", "data_tests": ["run_evidence.required_field_null_rate"]}]}
            for name in ("trips", "joined", "daily", "weekly", "broken", "doubled")
        ],
        "unit_tests": [
            {"name": "doubles", "model": "doubled"}
            | {"given": [{"input": "ref('trips')", "rows": [{"id": 1}]}], "expect": {"rows": [{"id": 2}]}}
        ],
    },
    "selectors.yml": {"selectors": [{"name": "all", "default": True, "definition": "package:user"}]},
}


@pytest.fixture
def project(tmp_path):
    hooks = ["create table if not exists main.starts (n int)", "insert into main.starts values (1)"]
    project = user_project(tmp_path, **{"on-run-start": hooks, "models": {"+materialized": "table"}})
    output = {"type": "duckdb", "path": str(tmp_path / "user.duckdb")}
    outputs = {"test": output, "prod": output | {"schema": "prod"}}
    project.write("profiles.yml", {"user": {"target": "test", "outputs": outputs}})
    for path, content in FILES.items():
        project.write(path, content)
    return project


def build_range(project, *words):
    workspace = Workspace(project.folder)
    built = build(workspace, f"{GOOD}..{BAD}", words, dbt=str(project.program()))
    return built, lambda name, day: gate(workspace, name, day)[0]


def query(project, sql):
    with duckdb.connect(project.folder / "user.duckdb", read_only=True) as connection:
        return {value for (value,) in connection.execute(sql).fetchall()}


def tables(project):
    return query(project, "select table_name from duckdb_tables() where schema_name = 'main'") - {"starts"}


def test_a_good_range_is_one_dbt_command(project):
    built, _ = build_range(
        project, "--vars", "{id: 2}", "--sqlparse", "{MAX_GROUPING_DEPTH: 200}", "--warn-error"
    )
    assert built.ok
    assert query(project, "select count(*) from starts") == {1}
    assert query(project, "select count(*) from history") == {2}


def test_bad_rows_reach_nothing_that_a_rebuild_cannot_undo(project):
    built, answer = build_range(project, "--vars", "{break: true}", "--sqlparse", "{MAX_GROUPING_DEPTH: 200}")
    assert (built.ok, built.dbt_exit_status) == (False, 1)
    assert tables(project) == {"trips", "lookup", "lookup_history", "joined", "daily", "weekly"}
    assert [answer("weekly", day).usable for day in (GOOD, BAD)] == [True, False]
    assert not any(answer(name, GOOD).usable for name in ("broken", "doubled", "log", "history", "current"))
    broken = [record for record in built.generated.records if record.asset_key.endswith(".broken")]
    assert [check.ran for record in broken for check in record.checks] == [False, False]


def test_under_favor_state_only_this_targets_tables_are_judged(project):
    assert (
        project.dbt("run", "--select", "trips", "lookup", "--target", "prod", "--target-path", "state").code
        == 0
    )
    deferring = ("--defer", "--favor-state", "--state", "state")
    _, answer = build_range(project, "--select", "trips", "daily", "joined", *deferring)
    assert tables(project) == {"trips", "daily"}
    assert query(project, "select count(*) from daily") == {2}
    assert answer("daily", GOOD).usable
    assert "100% null" in answer("trips", BAD).reason
