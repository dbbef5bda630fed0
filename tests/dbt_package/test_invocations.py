"""dbt's flags, and a project that installs the package from a git URL."""

import json
import shutil
import subprocess

import pytest

from tests.support.dbt import EXAMPLE, copy_from_root, user_project

VISITS = """
{{ config(materialized='table', event_time='seen_at') }}
select * from (values
    (1, timestamp '2026-04-16 12:00:00'),
    (2, timestamp '2026-04-17 06:00:00'),
    (3, timestamp '2026-04-17 07:00:00')
) as t (id, seen_at)
"""
BATCHED = """
{{ config(
    materialized='incremental', incremental_strategy='microbatch',
    event_time='seen_at', batch_size='month', begin='2026-04-01'
) }}
select * from {{ ref('visits') }}
"""
SELECTED = """
select * from {{ ref('visits') }}
where {{ run_evidence.partition_filter(ref('visits'), 'seen_at') }}
"""
SCHEMA = """
models:
  - name: visits
    data_tests:
      - run_evidence.row_count: {name: visits_rows}
  - name: batched
    data_tests:
      - run_evidence.row_count: {name: batched_rows}
  - name: selected
    data_tests:
      - run_evidence.row_count: {name: selected_rows, arguments: {warn_min_rows: 3}}
      - run_evidence.partition_completeness:
          name: selected_complete
          arguments: {partition_column: seen_at, lookback: 1, except_dates: [2026-04-15, 2026-04-16]}
unit_tests:
  - name: selects_the_day
    model: selected
    overrides: {vars: {partition_key: "2026-04-17"}}
    given:
      - input: ref('visits')
        rows: [{id: 1, seen_at: "2026-04-17 23:59:59"}, {id: 2, seen_at: "2026-04-18 00:00:00"}]
    expect:
      rows: [{id: 1}]
"""
NOT_BATCHED = ("--exclude", "batched")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    origin = tmp_path_factory.mktemp("origin")
    copy_from_root(EXAMPLE, origin)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "package"], ["tag", "v1"]):
        subprocess.run([*git, *command], cwd=origin, check=True, capture_output=True)

    project = user_project(tmp_path_factory.mktemp("user"))
    shutil.rmtree(project.folder / "dbt_packages")
    project.write("packages.yml", {"packages": [{"git": origin.as_uri(), "revision": "v1"}]})
    for name, sql in {"visits": VISITS, "batched": BATCHED, "selected": SELECTED}.items():
        project.write(f"models/{name}.sql", sql)
    project.write("models/schema.yml", SCHEMA)
    assert project.dbt("deps").code == 0
    return project


def counts(result):
    return {
        measured["key"]: measured["measurements"]["output_rows"] for measured in result.marker["partitions"]
    }


def test_an_install_brings_macros_and_nothing_else(project):
    run = project.dbt("build", "--warn-error", "--exclude", "batched", "selected_complete")
    assert run.code == 0, run.output
    assert "WARNING" not in run.output
    assert run.results["visits_rows"].marker["partition_key"] is None
    assert counts(run.results["selected_rows"]) == {None: 3}

    manifest = json.loads((project.folder / "target" / "manifest.json").read_bytes())
    sections = {name: section for name, section in manifest.items() if isinstance(section, dict)}
    assert {name for name, section in sections.items() if any(".run_evidence." in id for id in section)} == {
        "macros"
    }


def test_event_time_flags_give_days_or_a_models_own_batches(project):
    run = project.dbt("build", "--event-time-start", "2026-04-16", "--event-time-end", "2026-04-18")
    assert counts(run.results["visits_rows"]) == {"2026-04-16": 1, "2026-04-17": 2}
    assert counts(run.results["batched_rows"]) == {"2026-04": 3}
    assert run.results["batched_rows"].marker["partition_key"] == "2026-04-16..2026-04-17"
    assert run.results["selected_complete"].levels == {"2026-04-16": "pass", "2026-04-17": "pass"}


def test_event_time_flags_within_a_day_give_hours_and_a_retry_keeps_the_flags(project):
    window = ("--event-time-start", "2026-04-17 05:30:00", "--event-time-end", "2026-04-17 07:00:01")
    hours = {"2026-04-17T05": 0, "2026-04-17T06": 1, "2026-04-17T07": 1}
    for command in (("build", "--select", "visits", "--sample", "3 days", *window), ("retry",)):
        result = project.dbt(*command).results["visits_rows"]
        assert counts(result) == hours
        assert result.marker["run_flags"] == {"empty": False, "sample": True}


def test_empty_lets_dbt_succeed_and_measures_nothing(project):
    run = project.dbt("build", *NOT_BATCHED, "--empty", "--warn-error", "--store-failures")
    assert run.code == 0, run.output
    for name in ("visits_rows", "selected_rows", "selected_complete"):
        marker = run.results[name].marker
        assert (marker["run_flags"], marker["partitions"]) == ({"empty": True, "sample": False}, [])


def test_the_var_wins_over_event_time_and_warn_error_fails_a_warning(project):
    window = ("--event-time-start", "2026-04-01", "--event-time-end", "2026-04-03")
    # Unquoted, the key reaches the macros as an integer.
    run = project.dbt("build", *NOT_BATCHED, *window, "--warn-error", "--vars", "partition_key: 20260417")
    assert counts(run.results["visits_rows"]) == {"2026-04-17": 2}
    assert counts(run.results["selected_rows"]) == {None: 2}
    assert run.results["selected_rows"].levels == {None: "warn"}
    assert run.named("fail") == {"selected_rows"}
