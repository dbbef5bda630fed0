"""Other targets and other projects, models that are retired or renamed, clocks, and who did what."""

import json
from datetime import timedelta

import pytest

import evidence_tool as tool
from evidence_tool.store import facts
from tests.datasets.jobs import MON, TUE, Jobs
from tests.support.artifacts import Artifacts
from tests.support.fixtures import configure


def in_schema(schema):
    def edit(manifest):
        for node in manifest["nodes"].values():
            node["schema"] = schema

    return edit


def test_a_build_in_another_schema_changes_nothing_until_it_is_a_move(days):
    days.build(MON, statuses={"orders:row_count": "fail"})
    before = tool.list_datasets(days.workspace), tool.list_events(days.workspace)
    days.edit_manifest = in_schema("pull_request")
    days.project.model("new_in_the_branch")
    with pytest.warns(RuntimeWarning, match="--relocate"):
        records = days.build(MON).assets
    assert {(record.downstream_decision, record.reason_codes[0]) for record in records} == {
        ("dry_run_only", "other_relation")
    }
    assert (tool.list_datasets(days.workspace), tool.list_events(days.workspace)) == before
    days.build(MON, relocate=True)
    assert days.says("total", MON) == "release"


def test_a_model_that_leaves_the_manifest_is_retired_until_it_returns(days):
    days.build(MON)
    removed = {name: days.project.nodes.pop(name) for name in ("total", "total:unique")}
    days.build(TUE)
    (answer,) = tool.gate(days.workspace, "total", MON)
    assert (answer.usable, "retired" in answer.reason) == (False, True)
    assert tool.backfill(days.workspace, f"{MON}..{TUE}").commands == []
    days.project.nodes |= removed
    days.build(TUE)
    assert days.says("total", MON) == "release"


def test_a_renamed_model_keeps_its_history_and_runs_no_consumer_again(days):
    configure(days.workspace, consumers={"mail": {"needs": "total", "command": ["true"]}})
    days.build(f"{MON}..{TUE}", statuses={"orders:row_count": {TUE: "fail"}})
    assert len(tool.dispatch(days.workspace).triggers) == 1
    del days.project.nodes["total"], days.project.nodes["total:unique"]
    days.project.daily("revenue", ["orders"]).nodes["revenue"]["alias"] = "total"
    days.build("2026-04-15")
    assert days.verdicts("revenue") == days.verdicts("total") == "release blocked release"
    assert tool.gate(days.workspace, "total", MON)[0].asset == "model.shop.revenue"
    assert [trigger.partition for trigger in tool.dispatch(days.workspace).triggers] == ["2026-04-15"]


@pytest.fixture
def finance(days, tmp_path):
    """Another project on the ledger. dbt Mesh gives it just the name of the public model `total`."""
    other = Jobs(
        days.workspace, Artifacts(tmp_path / "finance").model("total", tests=[], materialized="view")
    )
    other.project.model("bills", ["total"])
    other.project.nodes["total"]["original_file_path"] = ""
    other.project.nodes = json.loads(json.dumps(other.project.nodes).replace(".shop.bills", ".finance.bills"))
    other.edit_manifest = lambda manifest: manifest["metadata"].update(project_name="finance")
    return other


@pytest.mark.parametrize("is_recorded_first", [False, True])
def test_a_failure_crosses_projects_and_neither_overwrites_the_other(days, finance, is_recorded_first):
    if is_recorded_first:
        finance.build(MON, "bills")
    days.build(f"{MON}..{TUE}", statuses={"orders:row_count": {TUE: "fail"}})
    before = tool.show_dataset(days.workspace, "total")
    finance.build(TUE, "bills")
    assert finance.says("bills", TUE) == "blocked upstream_failed"
    assert [cause.asset for cause in tool.explain(days.workspace, "bills", TUE).upstream] == [
        "model.shop.orders"
    ]
    assert (tool.show_dataset(days.workspace, "total"), days.says("orders", MON)) == (before, "release")
    days.build(TUE)
    finance.build(TUE, "bills")
    assert finance.says("bills", TUE) == "release"


def test_a_result_from_the_future_is_refused(days, tool, tmp_path):
    folder = days.project.build(partition=MON, at=days.clock.now() + timedelta(days=36_500))
    assert "clock" in tool("generate", "--target-dir", folder, status=2).output
    tool("gate", "orders", "--partition", MON, status=1)


def test_a_clock_a_little_ahead_is_allowed_for_and_a_late_run_says_that_it_is_late(days):
    late = days.project.build({"orders:row_count": "error"}, partition=MON)
    tool.generate(
        days.workspace, [days.project.build(partition=MON, at=days.clock.now() + timedelta(minutes=3))]
    )
    with pytest.warns(RuntimeWarning, match="Newer evidence stands"):
        tool.generate(days.workspace, [late])
    assert days.says("orders", MON) == "release"


@pytest.mark.parametrize(
    ("variables", "actor"),
    [
        ({"EVIDENCE_ACTOR": "ben", "GITHUB_ACTOR": "bot"}, "ben"),
        ({"GITHUB_ACTOR": "bot"}, "bot"),
        ({}, "cam"),
    ],
)
def test_each_fact_has_its_actor_and_each_run_its_target(days, monkeypatch, variables, actor):
    for name, value in {"LOGNAME": "cam", **variables}.items():
        monkeypatch.setenv(name, value)
    days.build(MON, target="prod")
    days.load("raw", MON)
    days.recall("orders", MON)
    with days.workspace.ledger.read() as db:
        actors = {(row.type == "recall", row.actor) for row in facts.rows_after(db, 0, 100)}
    assert actors == {(False, actor), (True, "ana")}
    told = tool.explain(days.workspace, "total", MON)
    assert (told.target, told.recorded_by) == ("prod", actor)
