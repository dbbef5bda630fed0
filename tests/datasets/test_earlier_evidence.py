"""Separate jobs add up."""

import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence_tool import Workspace, begin, fail, ready, skip, waive
from tests.support.artifacts import START, Artifacts
from tests.support.fixtures import configure
from tests.support.ledger import ask, record
from tests.support.verdicts import DAY, NEXT_DAY, judged, told

PASSED = "passed release checks_passed"
PARENT, CHILD = f"parent@{DAY}", f"child@{DAY}"
BUILD_CHILD = {"child": "success", "child:unique": "pass"}
BUILD_PARENT = {"parent": "success", "parent:unique": "pass", "parent:row_count": "pass"}


@pytest.fixture
def pair(artifacts):
    return artifacts.daily("parent", tests=["unique", "row_count"]).daily("child", ["parent"])


@pytest.fixture
def job(workspace, pair):
    """One invocation with just these results, then `generate`."""
    return lambda statuses, partition=DAY, **settings: record(
        workspace, pair.invoke(statuses, partition=partition, **settings)
    )


def test_run_then_test(workspace, pair):
    built = record(workspace, pair.run(partition=DAY))[CHILD]
    assert (told(built), ask(workspace, "child").state) == ("skipped block checks_not_run", "SKIPPED")
    tested = record(workspace, pair.check(partition=DAY))[CHILD]
    assert (told(tested), tested.build.from_run, ask(workspace, "child").usable) == (
        PASSED,
        built.run_id,
        True,
    )


def test_a_retry_of_one_test(workspace, pair, job):
    first = record(workspace, pair.build({"parent:unique": "error"}, partition=DAY))[PARENT]
    retried = job({"parent:unique": "pass"})[PARENT]
    assert (told(retried), retried.output_row_count) == (PASSED, 20)
    assert {check.kind: check.from_run for check in retried.checks} == {
        "row_count": first.run_id,
        "unique": None,
    }


def test_a_failed_check_stands_until_it_passes(job):
    job(BUILD_PARENT | {"parent:unique": "fail"})
    assert told(job({"parent:row_count": "pass"})[PARENT]) == "failed block check_failed"
    assert job({"parent": "skipped", "parent:unique": "skipped"})[PARENT].status == "failed"
    assert job({"parent": "reused", "parent:row_count": "pass"})[PARENT].status == "failed"
    assert job({"parent": "success", "parent:row_count": "pass"})[PARENT].status == "failed"
    assert told(job({"parent:unique": "pass"})[PARENT]) == PASSED


def test_removing_a_failed_test_does_not_clear_it(pair, job):
    job(BUILD_PARENT | {"parent:unique": "fail"})
    del pair.nodes["parent:unique"]
    assert job({"parent:row_count": "pass"})[PARENT].status == "failed"


@pytest.mark.parametrize(
    ("build", "settings", "verdict"),
    [
        ("error", {}, "failed block build_failed"),
        ("success", {"empty": True}, "skipped dry_run_only empty_or_sampled_run"),
        ("success", {"stale": True}, "skipped block artifacts_mismatch"),
        ("success", {"partition": NEXT_DAY}, "skipped block build_not_observed"),
    ],
)
def test_passing_tests_do_not_launder_a_build(job, build, settings, verdict):
    job({"child": build}, **settings)
    assert told(job({"child:unique": "pass"}, which="test")[CHILD]) == verdict


def test_a_dry_run_or_another_relation_supplies_nothing(workspace, pair, job):
    record(workspace, pair.invoke({"parent": "success"}, partition=DAY), dry_run=True)
    job({"child": "success"})
    pair.nodes["child"]["schema"] = "other"
    records = record(workspace, pair.check(partition=DAY), relocate=True)
    assert told(records[PARENT]) == told(records[CHILD]) == "skipped block build_not_observed"


def test_tests_alone_do_not_end_a_rebuild(workspace, job):
    job(BUILD_CHILD)
    begin(workspace, "child", DAY)
    tested = job({"child:unique": "pass"}, at=workspace.clock.now() + timedelta(minutes=1))[CHILD]
    assert (told(tested), ask(workspace, "child").state) == ("skipped block run_incomplete", "PENDING")


def test_an_ancestor_that_failed_in_another_job(workspace, job):
    job(BUILD_PARENT | {"parent:row_count": "fail"})
    assert told(job(BUILD_CHILD)[CHILD]) == "skipped block upstream_failed"
    assert told(job(BUILD_CHILD, NEXT_DAY)[f"child@{NEXT_DAY}"]) == PASSED
    waive(workspace, "parent", DAY, by="ana", reason="a holiday")
    assert told(job(BUILD_CHILD)[CHILD]) == "warning continue_with_note upstream_waived"
    configure(workspace, policy=[{"effects": {"upstream_waived": "none"}}])
    assert told(job(BUILD_CHILD)[CHILD]) == PASSED + " upstream_waived"


def test_a_source_whose_producer_failed(workspace, artifacts):
    artifacts.source("raw", []).model("orders", ["raw"])
    fail(workspace, "source.shop.raw.raw", DAY)
    assert (
        told(record(workspace, artifacts.build(partition=DAY))[f"orders@{DAY}"])
        == "skipped block upstream_failed"
    )


def test_what_was_built_on_bad_data_needs_a_rebuild(job):
    job(BUILD_PARENT | BUILD_CHILD | {"parent:unique": "fail"})
    job(BUILD_PARENT)
    assert told(job({"child:unique": "pass"})[CHILD]) == "skipped block upstream_failed"
    assert told(job(BUILD_CHILD)[CHILD]) == PASSED


def test_a_dimension_built_on_another_schedule(workspace, job):
    configure(workspace, policy=[{"match": {"name": "parent"}, "partitioned": False}])
    job(BUILD_PARENT | {"parent:unique": "fail"}, None)
    assert told(job(BUILD_CHILD)[CHILD]) == "skipped block upstream_failed"
    job(BUILD_PARENT, None)
    assert told(job(BUILD_CHILD)[CHILD]) == PASSED
    assert ask(workspace, "parent", "2031-01-01").usable


def test_a_failure_with_no_partition_ends_with_the_next_good_build(job):
    job({"parent": "error"}, None)
    assert job(BUILD_CHILD)[CHILD].status == "skipped"
    assert told(job(BUILD_PARENT | BUILD_CHILD)[CHILD]) == PASSED
    assert told(job(BUILD_CHILD, NEXT_DAY)[f"child@{NEXT_DAY}"]) == PASSED


@pytest.fixture
def fed(artifacts):
    artifacts.source("raw").model("orders", ["raw"])
    artifacts.nodes["raw"]["freshness"] = {"error_after": {"count": 1, "period": "day"}}
    return artifacts


@pytest.mark.parametrize("key", [None, DAY])
def test_a_stale_source_blocks_until_it_is_fresh(workspace, fed, key):
    record(workspace, fed.build(), sources=fed.freshness({"raw": "error"}))
    assert record(workspace, fed.build(partition=DAY))[f"orders@{DAY}"].status == "skipped"
    sources = fed.freshness({"raw": "pass"})
    record(workspace, fed.build(partition=key), sources=sources)
    assert record(workspace, fed.build(partition=DAY))[f"orders@{DAY}"].status == "passed"


def test_an_old_freshness_pass_does_not_cover_a_query_that_crashed(workspace, fed):
    record(workspace, fed.build(), sources=fed.freshness({"raw": "pass"}))
    with pytest.warns(RuntimeWarning, match="no freshness"):
        assert record(workspace, fed.build(), sources=fed.freshness({}))["raw"].reason_codes == [
            "checks_incomplete"
        ]


@pytest.mark.parametrize(
    ("fault", "rebuilt", "status"),
    [("fail", False, "skipped"), ("fail", True, "skipped"), ("error", False, "passed")],
)
def test_reloading_a_source_does_not_fix_what_was_built_from_it(workspace, fed, fault, rebuilt, status):
    record(workspace, fed.run())
    record(workspace, fed.check({"raw:unique": fault}))
    if rebuilt:
        record(workspace, fed.run())
    assert [record(workspace, fed.check())["orders"].status for _ in range(2)] == [status] * 2


def test_a_sources_tests_end_neither_its_producers_turn_nor_its_failure(workspace, fed):
    def orders():
        workspace.clock.advance(hours=1)
        folder = fed.build(partition=DAY, at=workspace.clock.now())
        workspace.clock.advance(hours=1)
        return record(workspace, folder)[f"orders@{DAY}"].status

    begin(workspace, fed.id("raw"), DAY)
    orders()
    assert ask(workspace, "raw").state == "PENDING"
    fail(workspace, "raw", DAY)
    assert (orders(), orders(), ask(workspace, "raw").state) == ("skipped", "skipped", "FAILED")
    begin(workspace, "raw", DAY)
    ready(workspace, "raw", DAY)
    assert (orders(), ask(workspace, "raw", strict=True).usable) == ("passed", True)


@pytest.mark.parametrize("status", ["skipped", "reused"])
def test_only_a_build_ends_a_build_error(job, status):
    job({"parent": "error"})
    assert job(BUILD_PARENT | {"parent": status})[PARENT].status == "failed"
    assert job(BUILD_CHILD)[CHILD].status == "skipped"


def test_a_child_of_an_emptied_table(job):
    job(BUILD_PARENT, empty=True)
    assert told(job(BUILD_CHILD)[CHILD]) == "skipped block upstream_failed"
    assert told(job(BUILD_PARENT | BUILD_CHILD)[CHILD]) == PASSED


def test_a_child_is_blocked_though_it_was_never_told_of_the_failure(workspace, pair, job):
    record(workspace, pair.run(partition=DAY))
    job({"parent:unique": "fail"})
    job(BUILD_PARENT)
    assert told(job({"child:unique": "pass"})[CHILD]) == "skipped block upstream_failed"


def test_a_child_built_before_the_bad_data_came_is_not(job):
    job(BUILD_PARENT | BUILD_CHILD)
    job(BUILD_PARENT | {"parent:unique": "fail"})
    job(BUILD_PARENT)
    assert told(job({"child:unique": "pass"})[CHILD]) == PASSED


def test_a_days_failure_ends_once_the_table_is_built_whole(workspace, job):
    job(BUILD_PARENT | {"parent:unique": "fail"})
    configure(workspace, policy=[{"match": {"name": "parent"}, "partitioned": False}])
    job(BUILD_PARENT, None)
    assert told(job(BUILD_CHILD)[CHILD]) == PASSED


@pytest.mark.parametrize(("check", "status"), [("unique", "passed"), ("row_count", "skipped")])
def test_a_dimension_outlives_a_bad_night_unless_the_bad_rows_stay(workspace, artifacts, check, status):
    artifacts.model("staged", tests=[check]).model("people", ["staged"], meta={"partitioned": False})
    record(workspace, artifacts.build({f"staged:{check}": "fail"}, partition=DAY))
    assert record(workspace, artifacts.build(partition=NEXT_DAY))["people"].status == status


def test_one_test_ends_neither_a_skip_nor_a_ttl(workspace, job):
    configure(workspace, policy=[{"match": {"name": "parent"}, "ttl": "1h"}])
    job(BUILD_PARENT | BUILD_CHILD)
    skip(workspace, "child", DAY)
    workspace.clock.advance(minutes=1)
    job({"parent:unique": "pass", "child:unique": "pass"}, at=workspace.clock.now())
    assert (ask(workspace, "parent").state, ask(workspace, "child").state) == ("EXPIRED", "SKIPPED")
    job(BUILD_CHILD, at=workspace.clock.now() + timedelta(seconds=1))
    assert ask(workspace, "child").usable


def test_dbt_test_is_about_the_batches_last_built(workspace, artifacts):
    artifacts.microbatch("events")
    record(workspace, artifacts.run({"events": {"2026-04-01": True}}))
    record(workspace, artifacts.run({"events": {DAY: True, NEXT_DAY: True}}))
    tested = record(workspace, artifacts.check())
    assert {name: result.status for name, result in tested.items() if not result.is_dependency} == {
        f"events@{DAY}": "warning",
        f"events@{NEXT_DAY}": "warning",
    }


@pytest.mark.parametrize(("old", "new", "state"), [("pass", "fail", "FAILED"), ("fail", "pass", "READY")])
def test_an_old_run_that_arrives_late_does_not_override(workspace, job, old, new, state):
    newer = job(BUILD_CHILD | {"child:unique": new})[CHILD]
    late = job(BUILD_CHILD | {"child:unique": old}, at=START)[CHILD]
    assert late.status != newer.status
    assert (ask(workspace, "child").state, ask(workspace, "child").run_id) == (state, newer.run_id)


def test_a_late_failure_that_nothing_newer_saw_is_not_lost(workspace, job):
    job(BUILD_PARENT, at=START)
    job({"parent:row_count": "pass"}, at=START + timedelta(hours=2))
    job({"parent:unique": "fail"}, at=START + timedelta(hours=1))
    assert ask(workspace, "parent").state == "FAILED"


STEP = st.fixed_dictionaries(
    {},
    optional={
        "parent": st.sampled_from(["success", "success", "error"]),
        "parent:unique": st.sampled_from(["pass", "pass", "fail"]),
        "parent:row_count": st.sampled_from(["pass", "pass", "warn", "error"]),
    },
).filter(bool)


@settings(max_examples=50)
@given(st.lists(STEP, min_size=2, max_size=4), st.randoms(use_true_random=True))
def test_separate_jobs_in_any_order_open_the_gate_as_one_merged_run_would(steps, random):
    with tempfile.TemporaryDirectory() as folder:
        project = Artifacts(Path(folder)).model("parent", tests=["unique", "row_count"])
        folders = [project.invoke(step, partition=DAY) for step in steps]
        merged = judged(folders)[PARENT]
        workspace = Workspace(folder)
        for shuffled in random.sample(folders, len(folders)):
            record(workspace, shuffled)
        answer = ask(workspace, "parent")
    assert answer.decision == merged.downstream_decision
