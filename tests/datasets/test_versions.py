"""What a build changes, which partitions a failed check is charged to, and what ends the failure."""

import pytest

import evidence_tool as tool
from tests.datasets.jobs import MON, THU, TUE, WED, WEEK
from tests.support.ledger import events

FAILED = "blocked check_failed"


def test_a_rebuild_with_no_checks_after_it_blocks_every_day(jobs):
    jobs.project.model("orders", tests=["unique", "row_count"])
    jobs.build(f"{MON}..{TUE}")
    jobs.run()
    assert jobs.verdicts("orders", f"{MON}..{TUE}") == "blocked blocked"
    assert "checks_not_run" in jobs.says("orders", MON)


@pytest.mark.parametrize(
    ("config", "full_refresh", "monday"),
    [
        ({}, False, "note rebuilt_since_checked"),
        ({"materialized": "materialized_view"}, False, "note rebuilt_since_checked"),
        ({"materialized": "incremental", "meta": {"builds_by_partition": True}}, False, "release"),
        (
            {"materialized": "incremental", "meta": {"builds_by_partition": True}},
            True,
            "note rebuilt_since_checked",
        ),
        ({"materialized": "incremental"}, False, "release"),
        ({"materialized": "view"}, False, "release"),
    ],
)
def test_what_tuesdays_build_does_to_mondays_own_checks(jobs, config, full_refresh, monday):
    jobs.project.model("orders", tests=["unique", "row_count"], **config)
    jobs.build(MON)
    jobs.build(TUE, full_refresh=full_refresh)
    assert (jobs.says("orders", MON), jobs.says("orders", TUE)) == (monday, "release")


def test_a_view_changes_with_its_sql_and_with_its_parent(jobs):
    jobs.project.model("orders").model("shown", ["orders"], materialized="view")
    jobs.build()
    jobs.run(None, "shown")
    assert jobs.says("shown") == "release"
    jobs.project.nodes["shown"]["checksum"] = {"checksum": "ed17"}
    jobs.run(None, "shown")
    assert jobs.says("shown") == "blocked checks_not_run"
    jobs.test(None, "shown")
    jobs.build(None, "orders")
    assert jobs.says("shown") == "blocked checks_not_run"


def test_a_table_with_no_partition_column_answers_up_to_its_latest_day(jobs):
    jobs.project.model("people")
    jobs.build(TUE)
    assert (jobs.verdicts("people"), jobs.says("people")) == ("release release unknown", "release")
    jobs.build()
    jobs.build(MON)
    assert jobs.verdicts("people") == "release release unknown"


def test_a_whole_rebuild_is_no_event_for_earlier_days(jobs):
    jobs.project.model("orders", tests=["unique", "row_count"])
    jobs.build(WEEK)
    before = events(jobs.workspace, "orders")
    jobs.build(THU)
    assert events(jobs.workspace, "orders") == [*before, "UPDATE PENDING", "READY READY"]


def test_a_whole_table_check_is_charged_to_the_days_that_changed_since_it_passed(jobs):
    jobs.project.daily("orders")
    jobs.build(MON)
    jobs.run(TUE)
    jobs.build(WED, statuses={"orders:unique": "fail"})
    assert jobs.verdicts("orders") == "release blocked blocked"
    jobs.build(THU)
    assert jobs.verdicts("orders") == "release release release"


@pytest.mark.parametrize("kind", ["rebuilt whole", "unchanged"])
def test_it_is_charged_to_all_where_all_changed_or_none_did(jobs, kind):
    (jobs.project.model if kind == "rebuilt whole" else jobs.project.daily)("orders")
    jobs.build(f"{MON}..{TUE}")
    (jobs.build if kind == "rebuilt whole" else jobs.test)(TUE, statuses={"orders:unique": "fail"})
    assert jobs.says("orders", MON) == FAILED
    jobs.build(WED)
    assert jobs.verdicts("orders") == "release release release"


def test_a_days_own_failure_outlasts_a_whole_rebuild_for_another_day(jobs):
    jobs.project.model("orders", tests=["row_count"])
    jobs.build(MON, statuses={"orders:row_count": "fail"})
    jobs.build(TUE)
    assert jobs.verdicts("orders", f"{MON}..{TUE}") == "blocked release"
    jobs.test(MON)
    assert jobs.says("orders", MON) == "release"


@pytest.mark.parametrize(("edited", "child"), [(False, "blocked upstream_failed"), (True, "release")])
def test_a_pass_with_no_build_shows_a_change_unless_the_check_was_edited(jobs, edited, child):
    jobs.project.model("orders").model("total", ["orders"])
    jobs.build(statuses={"orders:unique": "fail"})
    if edited:
        jobs.project.nodes["orders:unique"]["unique_id"] += ".with_other_arguments"
    jobs.test()
    assert (jobs.says("orders"), jobs.says("total")) == ("release", child)


def test_a_check_that_passes_once_its_other_table_is_rebuilt_shows_no_change(jobs):
    jobs.project.model("people").model("orders").model("total", ["orders"])
    jobs.project.test("orders:relationships", ["orders", "people"], "relationships")
    jobs.build(statuses={"orders:relationships": "fail"})
    jobs.build(None, "people")
    jobs.test(None, "orders")
    assert jobs.says("total") == "release"


def test_a_waiver_lasts_across_rebuilds_and_covers_no_new_failure(jobs):
    jobs.project.model("orders", tests=["unique", "not_null"])
    jobs.build(MON, statuses={"orders:unique": "fail"})
    jobs.waive("orders", MON)
    jobs.build(TUE, statuses={"orders:unique": "fail"})
    assert jobs.verdicts("orders", TUE) == "waived"
    jobs.build(TUE, statuses={"orders:unique": "fail", "orders:not_null": "fail"})
    assert jobs.verdicts("orders", TUE) == "blocked"
    jobs.build(TUE)
    jobs.build(TUE, statuses={"orders:unique": "fail"})
    assert jobs.says("orders", TUE) == FAILED


def test_a_reported_load_is_a_new_version_of_a_source(days):
    days.build(MON)
    days.load("raw", MON)
    (answer,) = tool.gate(days.workspace, "raw", MON)
    assert (answer.verdict, answer.basis, days.says("orders", MON)) == ("note", "producer", "release")
