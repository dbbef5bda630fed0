import pytest

import evidence_tool as tool
from tests.lineage.models import dataset, graph_of, metric
from tests.support.ledger import record
from tests.support.verdicts import DAY

TUESDAY, WEEK = "2026-04-14", "2026-04-11..2026-04-17"


def model(orders="main.orders"):
    datasets = [dataset("orders", ["day", "amount"], orders), dataset("people", ["id"], "DB.MAIN.PEOPLE")]
    metrics = [
        metric("revenue", "SUM(orders.amount)"),
        metric("people_count", "COUNT(people.id)"),
        metric("per_person", "revenue / people_count"),
        metric(
            "revenue_7d",
            "SUM(orders.amount)",
            window={"base": "revenue", "type": "rolling", "function": "sum", "periods": 7},
        ),
        metric(
            "all_time",
            "SUM(orders.amount)",
            window={"base": "revenue", "type": "cumulative", "function": "sum"},
        ),
        metric("opaque", "SUM((SELECT 1 FROM elsewhere))"),
    ]
    return graph_of({"name": "shop", "datasets": datasets, "metrics": metrics}).data


@pytest.fixture
def shop(artifacts):
    artifacts.source("raw", ["row_count"]).model("staged", ["raw"], ["row_count"]).model(
        "orders", ["staged"], ["row_count"]
    )
    return artifacts.model("people", meta={"partitioned": False})


def trusted(workspace, key=DAY, graph=None, **options):
    return {
        answer.metric: answer for answer in tool.trust(workspace, graph or model(), partition=key, **options)
    }


def verdicts(workspace, **options):
    return {name: answer.verdict for name, answer in trusted(workspace, **options).items()}


def test_no_evidence_is_unknown(local_workspace):
    assert set(verdicts(local_workspace).values()) == {"unknown"}


def test_a_bad_tuesday_taints_fridays_window_and_names_the_root(workspace, shop):
    record(workspace, shop.build({"raw:row_count": {TUESDAY: "fail"}}, partition=WEEK))
    assert verdicts(workspace) == {
        **dict.fromkeys(["revenue", "people_count", "per_person"], "release"),
        **dict.fromkeys(["revenue_7d", "all_time"], "blocked"),
        "opaque": "unknown",
    }
    (cause,) = trusted(workspace)["revenue_7d"].causes
    assert (cause.asset, cause.partition) == ("source.shop.raw.raw", TUESDAY)
    assert [(check.name, check.summary) for check in cause.checks] == [
        ("raw:row_count", "4 rows (at least 10, warns under 15)")
    ]


def test_a_window_needs_evidence_for_each_day(local_workspace, shop):
    record(local_workspace, shop.build(partition=f"{TUESDAY}..{DAY}"))
    found = trusted(local_workspace)
    assert (found["revenue_7d"].usable, found["revenue_7d"].summary) == (
        False,
        "orders at 2026-04-11..2026-04-13: no evidence",
    )
    assert (found["all_time"].verdict, f"before {TUESDAY}" in found["all_time"].summary) == ("note", True)
    record(local_workspace, shop.build(partition="2026-04-01"))
    assert trusted(local_workspace)["all_time"].summary == "orders at 2026-04-02..2026-04-13: no evidence"


def test_notes_and_waivers_are_usable_unless_strict(local_workspace, shop):
    record(local_workspace, shop.build({"people:unique": "warn", "orders:row_count": "fail"}, partition=DAY))
    tool.waive(local_workspace, "orders", DAY, by="ana", reason="a holiday")
    for strict in (False, True):
        found = trusted(local_workspace, strict=strict)
        assert [(found[name].verdict, found[name].usable) for name in ("people_count", "per_person")] == [
            ("note", not strict),
            ("waived", not strict),
        ]


def test_an_ancestor_that_failed_afterwards_counts(local_workspace, shop):
    record(local_workspace, shop.build(partition=DAY))
    record(local_workspace, shop.invoke({"staged:row_count": "fail"}, partition=DAY))
    assert trusted(local_workspace)["revenue"].summary.startswith(f"staged at {DAY}: check_failed")


def test_what_was_built_on_a_failure_since_mended_is_its_own_cause(local_workspace, shop):
    record(local_workspace, shop.build({"staged:row_count": "fail"}, partition=DAY))
    record(local_workspace, shop.invoke({"staged": "success", "staged:row_count": "pass"}, partition=DAY))
    assert trusted(local_workspace)["revenue"].summary.startswith(f"orders at {DAY}: upstream_failed")


@pytest.mark.parametrize(
    ("table", "verdict"),
    [("db.main.orders", "release"), ("prod.main.orders", "unknown"), ("orders", "unknown")],
)
def test_a_table_is_matched_to_one_relation_or_none(local_workspace, shop, table, verdict):
    shop.model("old_orders").nodes["old_orders"].update(schema="archive", alias="orders")
    record(local_workspace, shop.build(partition=DAY))
    assert verdicts(local_workspace, graph=model(table))["revenue"] == verdict


def test_the_overlay_leaves_the_graph_alone(local_workspace, shop):
    record(local_workspace, shop.build({"staged:row_count": "fail"}, partition=DAY))
    overlay = tool.trust_overlay(local_workspace, graph := model(), DAY)
    assert graph == model()
    assert overlay["tables"]["table:main.orders"] == "model.shop.orders"
    assert overlay["assets"]["model.shop.staged"]["parents"] == ["source.shop.raw.raw"]
    assert [
        overlay["verdicts"][node]["verdict"]
        for node in ("source.shop.raw.raw", "dataset:orders", "metric:people_count")
    ] == [*("release", "blocked", "release")]


def test_a_waiver_upstream_is_not_a_release(local_workspace, shop):
    record(local_workspace, shop.build({"staged:row_count": "fail"}, partition=DAY))
    tool.waive(local_workspace, "staged", DAY, by="ana", reason="a holiday")
    record(local_workspace, shop.invoke({"orders": "success", "orders:row_count": "pass"}, partition=DAY))
    assert verdicts(local_workspace)["revenue"] == "waived"
