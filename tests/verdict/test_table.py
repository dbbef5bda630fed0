"""A row for each way in which a run can go. A row gives one asset's whole verdict."""

import pytest

from evidence_tool.verdict.reasons import RANGE_CODES, REASONS
from tests.support.artifacts import ABSENT
from tests.support.verdicts import DAY, NEXT_DAY, TWO_DAYS, judged, told

PASSED = "passed release checks_passed"
FAILED, BLOCKED, NOTED = "failed block ", "skipped block ", "warning continue_with_note "
UNTESTED = {"orders:unique": "skipped", "orders:row_count": "skipped"}
HOOK = "operation.shop.on-run-end-0"


@pytest.fixture
def shop(artifacts):
    """raw -> staged -> inline (ephemeral) -> orders -> report, and a dimension beside them."""
    return (
        artifacts.source("raw")
        .model("staged", ["raw"], ["unique", "row_count"], event_time="at")
        .model("inline", ["staged"], [], materialized="ephemeral")
        .test("orders:unit", [], "unit")
        .model("orders", ["inline"], ["unique", "row_count"], event_time="at")
        .test("orders:unit", ["orders"], "unit")
        .model("report", ["orders"], [])
        .model("people", ["staged"], meta={"partitioned": False})
        .model("rates", kind="seed")
        .test("joint", ["staged", "people"])
        .test("ownerless", [])
    )


ONE_BUILD = [
    ({}, {}, "orders", PASSED),
    ({}, {}, "raw", PASSED),
    ({}, {}, "report", NOTED + "no_checks_defined"),
    ({}, {}, "inline", None),
    ({"inline": "skipped"}, {}, "orders", PASSED),
    ({"orders": "error", **UNTESTED}, {}, "orders", FAILED + "build_failed checks_not_run"),
    ({"orders": "error"}, {}, "orders", FAILED + "build_failed"),
    ({"orders:unique": "fail"}, {}, "orders", FAILED + "check_failed"),
    ({"orders:unique": "error"}, {}, "orders", FAILED + "check_errored"),
    ({"orders:unique": "warn"}, {}, "orders", NOTED + "check_warned"),
    ({"orders:unique": "skipped"}, {}, "orders", NOTED + "checks_incomplete"),
    ({"orders:unique": ABSENT}, {}, "orders", NOTED + "checks_incomplete"),
    ({"orders:unique": "reused"}, {}, "orders", NOTED + "checks_incomplete"),
    (UNTESTED, {}, "orders", BLOCKED + "checks_not_run"),  # the unit test is no evidence about data
    (
        {"orders:unit": "fail", "orders": "skipped", **UNTESTED},
        {},
        "orders",
        FAILED + "check_failed build_skipped checks_not_run",
    ),
    ({"orders:unit": ABSENT}, {}, "orders", PASSED),
    ({"orders": "skipped"}, {}, "orders", BLOCKED + "build_skipped"),
    ({"orders": ABSENT}, {}, "orders", BLOCKED + "build_not_observed"),
    ({"report": ABSENT}, {}, "report", None),
    ({"orders": "reused"}, {}, "orders", NOTED + "build_reused"),
    ({"orders": "no-op"}, {}, "orders", NOTED + "build_reused"),
    ({"orders": "warn"}, {}, "orders", NOTED + "build_warned"),
    ({"orders": "teleported"}, {}, "orders", BLOCKED + "unknown_status"),
    ({"orders:unique": "success"}, {}, "orders", BLOCKED + "unknown_status checks_incomplete"),
    ({"raw:unique": "fail"}, {}, "report", BLOCKED + "upstream_failed no_checks_defined"),
    ({"staged": "error"}, {}, "orders", BLOCKED + "upstream_failed"),
    ({"staged:unique": "warn"}, {}, "orders", PASSED),
    ({"orders": "error"}, {}, "staged", PASSED),
    ({"joint": "fail"}, {}, "staged", FAILED + "check_failed"),
    ({"joint": "fail"}, {}, "people", FAILED + "check_failed upstream_failed"),
    ({HOOK: "error"}, {}, "orders", NOTED + "hook_failed"),
    ({"ownerless": "fail"}, {}, "orders", NOTED + "unowned_check_failed"),
    ({"test.shop.not_in_the_manifest": "fail"}, {}, "orders", NOTED + "unowned_check_failed"),
    ({"model.shop.stranger": "success"}, {}, "stranger", BLOCKED + "artifacts_mismatch no_checks_defined"),
    ({}, {"stale": True}, "orders", BLOCKED + "artifacts_mismatch"),
    ({}, {"empty": True}, "orders", "skipped dry_run_only empty_or_sampled_run"),
    ({}, {"sample": {"start": "x"}}, "orders", "skipped dry_run_only empty_or_sampled_run"),
    (
        {"orders": "error"},
        {"empty": True},
        "orders",
        FAILED + "build_failed empty_or_sampled_run upstream_failed",
    ),
    ({}, {"version": "2.0.0"}, "orders", NOTED + "run_flags_unknown"),
    (
        {"orders": ABSENT},
        {"defer": True, "favor_state": True},
        "orders",
        BLOCKED + "build_not_observed checks_not_run",
    ),
    ({}, {"partition": DAY}, f"orders@{DAY}", PASSED),
    ({}, {"partition": DAY}, "people", PASSED),
    ({}, {"partition": DAY}, "rates", PASSED),
    ({}, {"partition": "region=emea"}, "orders@region=emea", PASSED),
    (
        {"orders:row_count": ABSENT},
        {"partition": DAY},
        f"orders@{DAY}",
        NOTED + "checks_incomplete partition_not_measured",
    ),
    ({"people:unique": "fail"}, {"partition": DAY}, f"orders@{DAY}", PASSED),
]
IN_A_RANGE = [
    ({"staged:row_count": {DAY: "fail"}}, f"staged@{DAY}", FAILED + "check_failed"),
    ({"staged:row_count": {DAY: "fail"}}, f"staged@{NEXT_DAY}", PASSED),
    ({"staged:row_count": {DAY: "fail"}}, f"orders@{DAY}", BLOCKED + "upstream_failed"),
    ({"staged:row_count": {DAY: "fail"}}, f"orders@{NEXT_DAY}", PASSED),
    ({"staged:row_count": {DAY: "fail"}}, "people", BLOCKED + "upstream_failed"),
    ({"orders:row_count": {DAY: "fail", NEXT_DAY: "warn"}}, f"orders@{NEXT_DAY}", NOTED + "check_warned"),
    ({"orders:unique": "fail"}, f"orders@{NEXT_DAY}", FAILED + "check_failed"),
    ({"orders:row_count": "error"}, f"orders@{DAY}", FAILED + "check_errored partition_not_measured"),
    # dbt's status, beside a marker that says otherwise.
    ({"orders:row_count": ("fail", {})}, f"orders@{DAY}", FAILED + "check_failed"),
    ({"orders:row_count": ("warn", {DAY: "fail"})}, f"orders@{DAY}", NOTED + "check_warned"),
    ({"orders:row_count": ("fail", {DAY: "warn"})}, f"orders@{DAY}", FAILED + "check_failed"),
    ({"orders:row_count": ("pass", {DAY: "fail"})}, f"orders@{DAY}", NOTED + "check_warned"),
]
UNDER_POLICY = [
    ({"require_checks": ["unique", "run_evidence.row_count"]}, {}, "orders", PASSED),
    ({"require_checks": "not_null"}, {}, "orders", BLOCKED + "required_check_missing"),
    (
        {"require_checks": "unique"},
        {"orders:unique": "skipped"},
        "orders",
        BLOCKED + "required_check_missing checks_incomplete",
    ),
    ({"match": {"name": "rep*"}, "require_checks": "not_null"}, {}, "orders", PASSED),
    (
        {"match": {"path": "models/"}, "require_checks": "not_null"},
        {},
        "orders",
        BLOCKED + "required_check_missing",
    ),
    ({"match": {"path": "mod"}, "require_checks": "not_null"}, {}, "orders", PASSED),
    ({"match": {"resource_type": "seed"}, "require_checks": "not_null"}, {}, "orders", PASSED),
    ({"effects": {"no_checks_defined": "block"}}, {}, "report", BLOCKED + "no_checks_defined"),
    ({"effects": {"no_checks_defined": "none"}}, {}, "report", "passed release no_checks_defined"),
    ({"effects": {"build_not_observed": "note"}}, {"orders": ABSENT}, "orders", NOTED + "build_not_observed"),
    ({"effects": {"check_warned": "fail"}}, {"staged:unique": "warn"}, "orders", BLOCKED + "upstream_failed"),
    ({"require_dependencies": "lakehouse"}, {}, "orders", BLOCKED + "lakehouse_not_available"),
    ({"require_dependencies": "analytics"}, {}, "orders", BLOCKED + "analytics_not_available"),
]


@pytest.mark.parametrize(("statuses", "settings", "asset", "verdict"), ONE_BUILD)
def test_one_build(shop, statuses, settings, asset, verdict):
    record = judged(shop.build(statuses, **settings)).get(asset)
    assert (record and told(record)) == verdict


@pytest.mark.parametrize(("statuses", "asset", "verdict"), IN_A_RANGE)
def test_a_range(shop, statuses, asset, verdict):
    assert told(judged(shop.build(statuses, partition=TWO_DAYS))[asset]) == verdict


@pytest.mark.parametrize(("rule", "statuses", "asset", "verdict"), UNDER_POLICY)
def test_policy(shop, rule, statuses, asset, verdict):
    assert told(judged(shop.build(statuses), policy=[rule])[asset]) == verdict


def test_the_tables_show_every_reason_code():
    shown = {word for row in ONE_BUILD + IN_A_RANGE + UNDER_POLICY for word in (row[-1] or "").split()}
    of_several_runs = {
        "recalled",
        "retired",
        "other_relation",
        "rebuilt_since_checked",
        "rebuild_unconfirmed",
    }
    of_several_runs |= {
        "run_incomplete",
        "upstream_waived",
        "other_columns_failed",
    }  # these are in tests/datasets
    of_profiles = {"changed_since_checked", "upstream_changed", "profile_failed", *RANGE_CODES}  # tests/runs
    assert set(REASONS) - shown == of_several_runs | of_profiles


def test_warn_error_fails_each_partition_that_warned(shop):
    folder = shop.build(
        {"orders:row_count": {DAY: "fail", NEXT_DAY: "warn"}}, partition=TWO_DAYS, warn_error=True
    )
    assert judged(folder)[f"orders@{NEXT_DAY}"].status == "failed"


def test_a_dry_run_keeps_statuses_and_releases_nothing(shop):
    records = judged(shop.build({"orders:unique": "fail", "rates:unique": "warn"}), dry_run=True)
    assert [told(records[name]) for name in ("staged", "rates", "orders")] == [
        "passed dry_run_only checks_passed",
        "warning dry_run_only check_warned",
        "failed block check_failed",
    ]


def test_a_given_partition_is_not_measured_by_whole_table_checks(shop):
    record = judged(shop.build(), partition=f"dt={DAY}")[f"orders@{DAY}"]
    assert (told(record), record.output_row_count) == (NOTED + "partition_not_measured", None)


@pytest.mark.parametrize(
    ("level", "verdict"),
    [("pass", NOTED + "checks_incomplete"), ("fail", FAILED + "check_failed checks_incomplete")],
)
def test_one_partition_does_not_release_a_whole_seed(artifacts, level, verdict):
    artifacts.model("rates", tests=["row_count"], kind="seed", event_time="at")
    assert told(judged(artifacts.build({"rates:row_count": level}, partition=DAY))["rates"]) == verdict


def test_a_record_holds_measurements_and_its_failed_ancestors_nearest_first(shop):
    records = judged(shop.build({"raw:unique": "fail", "staged:row_count": "fail"}, partition=DAY))
    staged, report = records[f"staged@{DAY}"], records[f"report@{DAY}"]
    (check,) = [check for check in staged.checks if check.kind == "row_count"]
    assert (check.scope, check.measurements, check.thresholds["min_rows"]) == (
        "partition",
        {"output_rows": 4},
        10,
    )
    assert (staged.output_row_count, staged.relation, staged.model_checksum) == (4, "db.main.staged", "c0de")
    assert [ancestor.asset_key for ancestor in report.failed_ancestors] == [
        "model.shop.staged",
        "source.shop.raw.raw",
    ]


def test_optional_dependencies_have_no_decision(shop):
    without = judged(shop.build())
    shop.metrics = {"metric.shop.revenue": {}, "metric.shop.orders": {}}
    analytics = judged(shop.build())["analytics"]
    assert told(without["lakehouse"]) == "skipped None lakehouse_not_available"
    assert (told(without["analytics"]), without["analytics"].semantic_metric_count) == (
        "skipped None analytics_not_available",
        None,
    )
    assert (analytics.status, analytics.semantic_metric_count) == ("passed", 2)


@pytest.mark.parametrize(
    ("status", "source", "child"),
    [
        ("pass", PASSED, PASSED),
        ("warn", NOTED + "check_warned", PASSED),
        ("error", FAILED + "check_failed", BLOCKED + "upstream_failed"),
        ("runtime error", FAILED + "check_errored", BLOCKED + "upstream_failed"),
    ],
)
def test_freshness_is_one_more_check(shop, status, source, child):
    records = judged(shop.build(), sources=shop.freshness({"raw": status}))
    assert (told(records["raw"]), told(records["staged"])) == (source, child)


def test_a_source_that_freshness_left_out_is_not_fully_checked(shop):
    shop.nodes["raw"]["freshness"] = {"error_after": {"count": 1, "period": "day"}}
    with pytest.warns(RuntimeWarning, match="no freshness for raw.raw"):
        assert told(judged(shop.build(), sources=shop.freshness({}))["raw"]) == NOTED + "checks_incomplete"


def test_a_long_chain_under_one_failure(artifacts):
    artifacts.model("m0")
    for number in range(1, 2000):
        artifacts.model(f"m{number}", [f"m{number - 1}"], [])
    last = judged(artifacts.build({"m0": "error"}))["m1999"]
    assert [ancestor.asset_key for ancestor in last.failed_ancestors] == ["model.shop.m0"]
