import shutil
from datetime import timedelta

import pytest

import evidence_tool as tool
from evidence_tool.review import report_commands
from evidence_tool.store import tables
from tests.support.artifacts import Artifacts
from tests.support.fixtures import HandClock, configure
from tests.support.incidents import Shop, bad_week, learned_shop, promoted_shop, revenue_graph
from tests.support.profiles import ProfiledShop


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    return bad_week(tool.Workspace(folder, clock=HandClock(), actor="ci"), Artifacts(folder / "artifacts"))


@pytest.fixture
def shop(local_workspace, artifacts):
    return Shop(local_workspace, artifacts)


def row_of(report, name):
    return next(row for row in report.assets if row.name == name)


def story_of(report, name, key):
    row = row_of(report, name)
    return report.values[row.cells[report.keys.index(key) if row.partitioned else 0].story]


def history(report, name, key):
    return [report.values[number].kind for number in story_of(report, name, key).history]


def marked(report, mark):
    return [
        (row.name, key)
        for row in report.assets
        for key, cell in zip(report.keys if row.partitioned else ["all"], row.cells, strict=True)
        if cell and mark in report.values[cell.story].marks
    ]


@pytest.mark.parametrize("step", [4, 7, None])
def test_every_cell_agrees_with_the_gate_and_with_explain(week, step):
    workspace, as_of = week.workspace, step and week.moments[step]
    report = tool.report(workspace, as_of=as_of)
    values, asked = report.values, f"{report.keys[0]}..{report.keys[-1]}"
    for row in report.assets:
        answers = tool.gate(workspace, row.id, asked if row.partitioned else None, as_of=as_of)
        for cell, answer in zip(row.cells, answers, strict=True):
            assert (cell.verdict if cell else "unknown") == answer.verdict
            assert cell is None or values[cell.reason] == answer.reason
            if cell and cell.verdict in ("blocked", "waived"):
                told, story = (
                    tool.explain(workspace, row.id, answer.partition, as_of=as_of),
                    values[cell.story],
                )
                assert [list(values[number]) for number in story.commands] == told.commands
                assert [values[number] for number in story.upstream] == told.upstream
                assert dict(values[cell.facts])["Next"] == told.advice
    assert len(report.exposures) == 2
    for row in report.exposures:
        answers = tool.gate(workspace, row["id"], asked, as_of=as_of)
        assert [values[number].verdict for number in row["cells"]] == [answer.verdict for answer in answers]


@pytest.mark.parametrize(
    ("name", "day", "kinds"),
    [
        ("orders", 10, "failed fixed"),
        ("total", 10, "blocked fixed"),
        ("orders", 11, "released recalled fixed"),
        ("total", 11, "released consumed blocked"),
        ("orders", 12, "failed waived"),
        ("total", 12, "blocked on_waiver"),
        ("orders", 14, "failed waived waiver_ended"),
        ("total", 14, "blocked on_waiver blocked"),
        ("orders", 15, "released recalled lifted released"),
        ("orders", 16, "released"),
    ],
)
def test_a_cell_has_its_history(week, name, day, kinds):
    assert history(tool.report(week.workspace, f"2026-04-{day}"), name, f"2026-04-{day}") == kinds.split()


def test_a_history_never_calls_a_blocked_partition_fixed(shop):
    shop.artifacts.source("raw").daily("held").model("whole")
    shop.build("2026-04-10", {"raw:unique": "fail"})
    for step in (tool.begin, tool.ready):
        shop.do(step, "raw", "2026-04-10")
    shop.do(tool.skip, "held", "2026-04-10")
    shop.build("2026-04-10", {"held": None}, only=["held"])
    shop.build("2026-04-11", {"whole:unique": None}, only=["whole"])
    report = tool.report(shop.workspace)
    assert [history(report, name, "2026-04-10") for name in ("raw.raw", "held", "whole")] == [
        ["failed", "reloaded"],
        ["released", "held", "tested"],
        ["released", "blocked_now"],
    ]


def test_the_past_knows_nothing_of_what_came_later(week):
    report = tool.report(week.workspace, as_of=week.moments[1])
    assert history(report, "orders", "2026-04-10") == ["failed"]
    assert history(report, "total", "2026-04-11") == ["released"]
    assert [(found.state, found.seconds) for found in report.incidents] == [("open", 3720)]
    assert report.waivers == []


def test_incidents_by_root_cause(week):
    incidents = {found.partitions[0][-2:]: found for found in tool.report(week.workspace).incidents}
    states = {day: found.state for day, found in incidents.items()}
    assert states == {"14": "open", "11": "waiting", "15": "false_alarm", "12": "waived", "10": "ended"}
    assert incidents["10"].causes == ["check_failed: orders:row_count: 4 rows (at least 10, warns under 15)"]
    assert [incidents[day].seconds for day in ("10", "11", "15")] == [7200, 3600, 3600]
    assert list(incidents["15"].reached) == ["model.shop.orders", "model.shop.total"]
    assert incidents["11"].waiting == ["model.shop.total"]
    assert {day: [use.consumer for use in found.uses] for day, found in incidents.items() if found.uses} == {
        "11": ["export"]
    }


def test_a_consumer_that_ran_after_the_fix_is_not_blamed(shop):
    week = bad_week(shop.workspace, shop.artifacts)
    week.do(tool.dispatch, partition="2026-04-10..2026-04-12")
    uses = [use for found in tool.report(shop.workspace).incidents for use in found.uses]
    assert sorted((use.partition, use.waived) for use in uses) == [
        ("2026-04-11", False),
        ("2026-04-12", True),
    ]


def test_why_a_waiver_ended(shop):
    shop.artifacts.daily("orders", tests=["row_count", "unique"])
    failed, not_run = {"orders:row_count": "fail"}, {"orders:row_count": None, "orders:unique": None}
    steps = {"01": (failed, {}), "02": (not_run, {}), "03": (failed, failed)}
    steps["04"] = failed, failed | {"orders:unique": "fail"}
    for day, (first, then) in steps.items():
        shop.build(f"2026-04-{day}", first)
        shop.do(tool.waive, "orders", f"2026-04-{day}", by="ana", reason="known")
        shop.build(f"2026-04-{day}", then)
    found = [
        (row["in_force"], row["ended_at"], row["why"][:34]) for row in tool.report(shop.workspace).waivers
    ]
    assert found == [
        (False, "2026-04-19 02:00:00 UTC", "the failure was fixed"),
        (False, "2026-04-19 05:00:00 UTC", "a newer run replaced what it cover"),
        (True, None, ""),
        (False, None, "something else shuts the partition"),
    ]


def test_a_waiver_of_a_whole_table_shows_on_the_other_days_that_it_opens(shop):
    shop.artifacts.model("orders")
    shop.build("2026-04-10")
    shop.build("2026-04-11", {"orders:unique": "fail"})
    shop.do(tool.waive, "orders", "2026-04-11", by="ana", reason="known")
    report = tool.report(shop.workspace, "2026-04-10")
    assert [row["in_force"] for row in report.waivers] == [True]
    assert history(report, "orders", "2026-04-10") == ["released", "failed", "waived"]


def test_a_waiver_ends_when_its_rows_change(local_workspace, artifacts):
    shop = ProfiledShop(local_workspace, artifacts.daily("orders", tests=["row_count"], event_time="at"))
    shop.rows["orders"] = {"2026-04-10": [1]}
    shop.build("2026-04-10", {"orders:row_count": "fail"})
    tool.waive(local_workspace, "orders", "2026-04-10", by="ana", reason="known")
    shop.rows["orders"] = {"2026-04-10": [2]}
    shop.look("orders", "2026-04-10")
    report = tool.report(local_workspace)
    assert [row["why"] for row in report.waivers] == ["the rows that it was given for changed"]
    assert history(report, "orders", "2026-04-10") == ["failed", "waived", "restated", "waiver_ended"]


def test_a_cell_has_the_ranges_that_explain_shows(local_workspace, artifacts):
    learned_shop(local_workspace, artifacts)
    report = tool.report(local_workspace)
    cell = row_of(report, "orders").cells[-1]
    volume, nulls = (
        check.thresholds for check in tool.explain(local_workspace, "orders", "2026-04-17").checks[-2:]
    )
    assert (cell.rows, cell.expected_rows) == (20, (volume["min_rows"], volume["max_rows"]))
    assert (cell.null_rate, cell.expected_null_rate[1]) == (0.9, nulls["max_rates"]["value"])
    assert marked(report, "restated") == [("orders", "2026-04-16")]
    assert report.incidents == []


def test_promoted_copies_agree_with_the_gate(workspace, artifacts):
    promoted_shop(workspace, artifacts)
    days = "2026-04-14..2026-04-17"
    report = tool.report(workspace, days)
    copies = [story_of(report, "orders", key).copy for key in report.keys]
    assert [copy.state for copy in copies] == ["promoted", "bad", "waiting", "held"]
    assert [(copy.verdict, copy.reason) for copy in copies] == [
        (answer.verdict, answer.reason) for answer in tool.gate(workspace, "orders", days, promoted=True)
    ]
    assert history(report, "orders", "2026-04-15") == ["released", "promoted", "failed"]
    assert report.verification.ok
    _execute(workspace, _FACTS.update().where(_FACTS.c.type == "promoted").values(actor="x"))
    assert marked(tool.report(workspace, "2026-04-14"), "tampered") == [("orders", "2026-04-14")]


def test_a_waiver_shows_even_where_policy_takes_away_its_effect(shop):
    configure(shop.workspace, policy=[{"effects": {"upstream_waived": "none"}}])
    shop.artifacts.daily("orders").daily("total", ["orders"])
    shop.build("2026-04-10", {"orders:unique": "fail"})
    shop.do(tool.waive, "orders", "2026-04-10", by="ana", reason="known")
    assert marked(tool.report(shop.workspace), "on_waiver") == [("total", "2026-04-10")]


def test_one_bad_night_of_a_whole_table_does_not_mark_every_day_alike(shop):
    shop.artifacts.model("orders")
    for day, status in (("10", "pass"), ("11", "fail"), ("12", "pass")):
        shop.build(f"2026-04-{day}", {"orders:unique": status})
    report = tool.report(shop.workspace)
    assert marked(report, "was_shut") == [("orders", "2026-04-10")]
    assert marked(report, "was_blocked") == [("orders", "2026-04-11")]
    assert [(found.partitions, found.state) for found in report.incidents] == [(["2026-04-11"], "ended")]
    assert tool.report(shop.workspace, "2026-04-12").incidents == []


def test_a_table_with_no_partitions_has_a_history(shop):
    shop.artifacts.model("orders")
    for status in ("pass", "pass", "fail", "pass", "pass"):
        shop.build(None, {"orders:unique": status})
    report = tool.report(shop.workspace)
    assert history(report, "orders", "unpartitioned") == ["released", "failed", "fixed"]
    assert [found.causes for found in report.incidents] == [["check_failed: orders:unique: 3 failures"]]


def test_no_failure_is_left_out_in_silence(shop):
    shop.artifacts.daily("orders", tests=["row_count"])
    shop.build("2025-12-01", {"orders:row_count": "fail"})
    shop.build("2026-04-10")
    for number in range(125):
        tool.begin(shop.workspace, "feed", f"shop={number:03}")
        (tool.fail if number in (0, 124) else tool.ready)(shop.workspace, "feed", f"shop={number:03}")
    report = tool.report(shop.workspace)
    assert {"shop=000", "shop=124"} <= set(report.keys)
    assert {found.partitions[0] for found in report.incidents} == {"shop=000", "shop=124", "2025-12-01"}
    assert "--partition 2025-12-01..2025-12-11" in report.left_out[0]
    assert "5 keys" in report.left_out[1]


def test_a_table_that_never_ran_with_a_partition_gets_no_days_unless_they_are_asked_for(shop):
    shop.artifacts.model("orders").microbatch("events")
    shop.build(None, {"events": {"2026-04-10": True, "2026-04-11": True}})
    row = row_of(tool.report(shop.workspace), "orders")
    assert (row.keyless, [cell.verdict for cell in row.cells]) == (True, ["release"])
    assert row_of(tool.report(shop.workspace, "2026-04-10"), "orders").cells == [None]


def test_past_its_budget_a_report_gives_commands_for_the_newest_days(week, monkeypatch):
    monkeypatch.setattr(report_commands, "_BUDGET", 1)
    report = tool.report(week.workspace)
    days = [day for day in ("2026-04-12", "2026-04-14") if story_of(report, "orders", day).commands]
    assert days == ["2026-04-14"]


def _execute(workspace, statement):
    with workspace.ledger.write() as db:
        db.execute(statement)


_FACTS, _BLOCKS, _RUNS = tables.facts, tables.record_blocks, tables.runs
BOTH = ["orders", "total"]
TAMPERINGS = {
    "file": (lambda _, run: next(run.folder.glob("*orders*")).write_text("{}"), ["orders"]),
    "file gone": (lambda _, run: next(run.folder.glob("*total*")).unlink(), ["total"]),
    "folder gone": (lambda _, run: shutil.rmtree(run.folder), BOTH),
    "copy": (
        lambda do, run: do(_BLOCKS.update().where(_BLOCKS.c.run_id == run.run_id).values(packed=b"")),
        BOTH,
    ),
    "index": (
        lambda do, run: do(_RUNS.update().where(_RUNS.c.run_id == run.run_id).values(index_body=b"")),
        BOTH,
    ),
    "actor": (
        lambda do, _: do(_FACTS.update().where(_FACTS.c.type == "recall").values(actor="x")),
        ["orders"],
    ),
}


@pytest.mark.parametrize("tampering", TAMPERINGS)
def test_a_report_verifies_what_it_shows_and_marks_the_cells(workspace, artifacts, tampering):
    artifacts.daily("orders").daily("total", ["orders"])
    shop, (tamper, names) = Shop(workspace, artifacts), TAMPERINGS[tampering]
    run = shop.build("2026-04-10")
    shop.do(tool.recall, "orders", "2026-04-10", by="bo", reason="wrong")
    shop.build("2026-04-11")
    assert tool.report(workspace, "2026-04-10").verification.ok
    tamper(lambda statement: _execute(workspace, statement), run)
    for partition in (None, "2026-04-10"):
        report = tool.report(workspace, partition, revenue_graph())
        assert not report.verification.ok
        assert marked(report, "tampered") == [(name, "2026-04-10") for name in names]
    other = tool.report(workspace, "2026-04-11")
    assert (other.verification.ok, other.verification.records, other.verified_all) == (True, 2, False)


def test_a_pruned_run_is_not_taken_for_a_tampered_one(shop, tmp_path):
    shop.artifacts.daily("orders")
    run = shop.build("2026-04-10")
    shop.workspace.clock.advance(days=3)
    shop.build("2026-04-11")
    tool.prune(shop.workspace, before=shop.moments[0] + timedelta(1), archive=str(tmp_path / "archive"))
    assert not run.folder.exists()
    for partition in (None, "2026-04-10"):
        found = tool.report(shop.workspace, partition).verification
        assert (found.ok, found.runs_archived) == (True, 1)


def test_a_removed_fact_shows_in_any_report(shop):
    shop.artifacts.daily("orders")
    shop.build("2026-04-10")
    shop.do(tool.recall, "orders", "2026-04-10", by="bo", reason="wrong")
    shop.build("2026-04-11")
    _execute(shop.workspace, _FACTS.delete().where(_FACTS.c.type == "recall"))
    assert not tool.report(shop.workspace, "2026-04-10").verification.ok
