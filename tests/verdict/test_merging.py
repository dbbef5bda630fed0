"""Several invocations in one run, and microbatch models."""

import pytest

from tests.support.verdicts import DAY, NEXT_DAY, TWO_DAYS, judged, told

PASSED = "passed release checks_passed"
HOURS = {f"{DAY}T{hour:02}": True for hour in range(24)}


@pytest.fixture
def pair(artifacts):
    return artifacts.daily("parent", tests=["row_count"]).model("child", ["parent"])


def test_run_then_test_in_either_order_of_folders(pair):
    folders = [pair.run(), pair.check()]
    assert told(judged(folders)["child"]) == told(judged(folders[::-1])["child"]) == PASSED


def test_a_check_from_before_the_build_does_not_count(pair):
    child = judged([pair.check(), pair.run()])["child"]
    assert (told(child), child.checks[0].reason) == ("skipped block checks_not_run", "before_build")


def test_a_retry_mends_what_it_reran(pair):
    first = pair.build(
        {"parent": "error", "parent:row_count": "skipped", "child": "skipped", "child:unique": "skipped"}
    )
    assert told(judged([first, pair.build()])["child"]) == PASSED


def test_a_skip_does_not_clear_a_failure(pair):
    folders = [pair.build({"child:unique": "fail"}), pair.check({"child:unique": "skipped"})]
    assert judged(folders)["child"].status == "failed"


def test_a_child_built_before_its_parent_was_mended_stays_blocked(pair):
    folders = [
        pair.build({"parent": "error"}),
        pair.invoke({"parent": "success", "parent:row_count": "pass"}),
    ]
    records = judged(folders)
    assert (told(records["parent"]), told(records["child"])) == (PASSED, "skipped block upstream_failed")


def test_each_invocation_counts_only_for_its_own_partitions(pair):
    records = judged([pair.run(partition=DAY), pair.check(partition=TWO_DAYS)])
    assert told(records[f"parent@{DAY}"]) == PASSED
    assert told(records[f"parent@{NEXT_DAY}"]) == "skipped block build_not_observed"


def test_a_scoped_check_says_nothing_of_another_partition(pair):
    parent = judged([pair.run(partition=TWO_DAYS), pair.check(partition=DAY)])[f"parent@{NEXT_DAY}"]
    assert (told(parent), parent.checks[0].reason) == ("skipped block checks_not_run", "not_run")


def test_a_build_of_another_table_is_left_out(pair):
    built_in_dev = pair.run()
    pair.nodes["child"]["schema"] = "prod"
    with pytest.warns(RuntimeWarning, match="different tables for model.shop.child"):
        assert told(judged([built_in_dev, pair.check()])["child"]) == "skipped block build_not_observed"


def test_a_record_for_each_batch(artifacts):
    artifacts.microbatch("events").model("total", ["events"])
    records = judged(artifacts.build({"events": {DAY: True, NEXT_DAY: False}, "events:unique": "skipped"}))
    assert told(records[f"events@{DAY}"]) == "skipped block checks_not_run"
    assert told(records[f"events@{NEXT_DAY}"]) == "failed block build_failed checks_not_run"
    assert told(records["total"]) == "skipped block upstream_failed"


@pytest.mark.parametrize(("level", "status"), [("pass", "passed"), ("fail", "failed")])
def test_a_days_check_answers_for_its_hours(artifacts, level, status):
    artifacts.microbatch("events", "hour", tests=["row_count"])
    hour = judged(artifacts.build({"events": HOURS, "events:row_count": level}, partition=DAY))[
        f"events@{DAY}T06"
    ]
    assert (hour.status, hour.checks[0].measured_partition, hour.output_row_count) == (status, DAY, None)


@pytest.mark.parametrize(
    ("measured", "levels", "status"),
    [(DAY, {}, "skipped"), (DAY, {DAY: "fail"}, "failed"), ("2026-04-01..2026-04-30", {}, "passed")],
)
def test_a_month_needs_all_its_days(artifacts, measured, levels, status):
    artifacts.microbatch("events", "month", tests=["row_count"])
    folder = artifacts.build({"events": {"2026-04": True}, "events:row_count": levels}, partition=measured)
    assert judged(folder)["events@2026-04"].status == status
