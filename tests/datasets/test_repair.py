"""The commands that `backfill` and `explain` print must work, and finish the job."""

import pytest

import evidence_tool as tool
from tests.datasets.jobs import MON, TUE, WED, WEEK, plain

ALL_OPEN = "release release release"


@pytest.fixture(params=["backfill", "explain"])
def commands(request, jobs):
    def ask(name, partition):
        if request.param == "backfill":
            return tool.backfill(jobs.workspace, partition, [name]).commands
        return tool.explain(jobs.workspace, name, partition).commands

    return ask


@pytest.mark.parametrize("asked", ["orders", "total"])
def test_from_any_asset_they_fix_the_cause_and_all_descendants(days, commands, asked):
    days.project.model("year", ["total"]).model("board", ["year"], materialized="view")
    days.build(WEEK)
    days.test(TUE, "orders", {"orders:row_count": "fail"})
    days.follow(commands(asked, TUE))
    assert {days.verdicts(name) for name in ("orders", "total", "year", "board")} == {ALL_OPEN}


def test_a_failed_source_with_no_tests_is_loaded_again(jobs, commands):
    jobs.project.source("raw", []).daily("orders", ["raw"])
    jobs.build(MON)
    tool.fail(jobs.workspace, "raw", TUE)
    jobs.build(TUE)
    found = commands("raw", TUE)
    assert plain(found) == [
        f"dataset begin source.shop.raw.raw --partition {TUE}",
        f"dataset ready source.shop.raw.raw --partition {TUE}",
        f"build --partition {TUE} -- --select orders",
    ]
    jobs.follow(found)
    assert jobs.says("orders", TUE) == "release"


def test_a_bad_parent_is_fixed_first_though_the_child_has_not_read_it_yet(days, commands):
    days.run(MON)
    days.load("raw", MON)
    days.recall("raw", MON)
    days.follow(commands("orders", MON))
    assert days.says("orders", MON) == "release"


def test_a_view_that_was_usable_is_tested_again(jobs, commands):
    jobs.project.model("orders").model("shown", ["orders"], materialized="view")
    jobs.run(MON)
    jobs.test(MON, "shown")
    jobs.follow(commands("orders", MON))
    assert (jobs.says("orders", MON), jobs.says("shown", MON)) == ("release", "release")


def test_a_failure_of_a_run_with_no_partition_gets_such_a_run(days, commands):
    days.project.model("year", ["raw"])
    days.build(WEEK)
    days.build(None, "raw year", {"raw:row_count": "fail"})
    days.follow(commands("year", WED))
    assert days.says("year", WED) == "release"


def test_no_day_is_built_before_it_has_come(days, commands):
    days.project.model("rolling", ["orders"], ["row_count"], meta={"reads_back": 6})
    days.build(MON, statuses={"orders:row_count": "fail"})
    found = commands("orders", MON)
    assert {line.split()[2] for line in plain(found)} == {MON}
    days.follow(found)
    assert days.says("rolling", MON) == "release"
