from datetime import timedelta

import pytest
from sqlalchemy import event

import evidence_tool as tool
from evidence_tool import EvidenceError
from tests.support.fixtures import configure
from tests.support.ledger import ask, record
from tests.support.verdicts import DAY, NEXT_DAY, TWO_DAYS


@pytest.fixture
def orders(workspace, artifacts):
    """Builds `orders` for a partition, with its test's status."""
    artifacts.daily("orders")
    return lambda partition, test="pass": record(
        workspace, artifacts.build({"orders:unique": test}, partition=partition)
    )


@pytest.mark.parametrize(
    ("test", "plain", "strict"),
    [("pass", True, True), ("warn", True, False), ("fail", False, False), ("skipped", False, False)],
)
def test_plain_and_strict(workspace, orders, test, plain, strict):
    orders(DAY, test)
    assert (ask(workspace, "orders").usable, ask(workspace, "orders", strict=True).usable) == (plain, strict)


def test_no_evidence_means_no_and_creates_nothing(workspace):
    assert ask(workspace, "orders").state == "NONE"
    assert not workspace.store.exists()


def test_only_what_is_declared_unpartitioned_answers_for_any_key(workspace, artifacts):
    artifacts.model("orders").model("people", meta={"partitioned": False}).model("rates", kind="seed")
    record(workspace, artifacts.build())
    assert [answer.usable for answer in tool.gate(workspace, ["orders", "people", "rates"], DAY)] == [
        False,
        True,
        True,
    ]
    assert "partitioned: false" in ask(workspace, "orders").reason
    assert ask(workspace, "orders", None).usable


def test_a_month_answers_for_its_days_and_the_newest_decides(workspace, orders):
    orders(NEXT_DAY, "fail")
    orders("2026-04")
    assert [ask(workspace, "orders", key).usable for key in (NEXT_DAY, f"{DAY}T06", "2026-05-01")] == [
        True,
        True,
        False,
    ]
    orders(DAY, "fail")
    assert [ask(workspace, "orders", key).usable for key in (DAY, NEXT_DAY, "2026-04")] == [
        False,
        True,
        False,
    ]


def test_a_day_is_usable_when_all_its_hours_are(workspace, orders):
    orders(f"{DAY}T00..{DAY}T22")
    assert ask(workspace, "orders").reason == f"at {DAY}T23, no evidence"
    orders(f"{DAY}T23")
    assert ask(workspace, "orders").usable
    tool.begin(workspace, "orders", f"{DAY}T05")
    assert ask(workspace, "orders").state == "PENDING"


@pytest.mark.parametrize("settings", [{"statuses": {"orders:unique": "fail"}}, {"empty": True}])
def test_a_later_failure_of_the_whole_table_spoils_its_days(workspace, artifacts, orders, settings):
    orders(DAY)
    record(workspace, artifacts.build(**settings))
    assert not ask(workspace, "orders").usable
    orders(None)
    assert ask(workspace, "orders").usable


def test_a_later_failure_of_a_day_spoils_the_whole_table(workspace, orders):
    orders(None)
    orders(DAY, "fail")
    assert ask(workspace, "orders", None).reason.startswith("check_failed")
    orders(DAY)
    assert ask(workspace, "orders", None).usable


def test_a_range_needs_every_partition(workspace, orders):
    orders(DAY)
    assert [answer.usable for answer in tool.gate(workspace, "orders", TWO_DAYS)] == [True, False]


def test_names(workspace, artifacts):
    artifacts.source("orders").model("people_1").model("people_2")
    for version in (1, 2):
        artifacts.nodes[f"people_{version}"].update(name="people", version=version)
    record(workspace, artifacts.build(partition=DAY))
    for name in ("source.shop.raw.orders", "raw.orders", "orders", "RAW.Orders", "shop/raw.orders"):
        assert ask(workspace, name).asset == "source.shop.raw.orders"
    assert ask(workspace, "people.v2").asset == "model.shop.people_2"
    with pytest.raises(EvidenceError, match=r"could be model\.shop\.people_1, model\.shop\.people_2"):
        ask(workspace, "people")


def test_waiting_tells_what_for_and_ends_when_it_arrives(workspace, orders):
    steps, heard = (
        iter([lambda: None, lambda: tool.begin(workspace, "model.shop.orders", DAY), lambda: orders(DAY)]),
        [],
    )
    workspace.clock.moment -= timedelta(hours=23, minutes=1)  # before the run that `orders` makes
    workspace.clock.on_sleep = lambda: next(steps)()
    assert ask(workspace, "orders", wait=timedelta(hours=1), on_wait=heard.append).usable
    assert [held[0].state for held in heard] == ["NONE", "PENDING"]


def test_waiting_times_out(workspace):
    start = workspace.clock.now()
    assert not ask(workspace, "orders", wait=timedelta(seconds=2.5)).usable
    assert workspace.clock.now() - start == timedelta(seconds=2.5)


def test_the_gate_scans_no_table(local_workspace, artifacts):
    record(local_workspace, artifacts.model("orders").build(partition=DAY))
    engine, queries = local_workspace.ledger._database._reader, []
    event.listen(engine, "before_cursor_execute", lambda *given: queries.append(given[2:4]))
    tool.gate(local_workspace, "orders", TWO_DAYS)
    tool.gate(local_workspace, "orders")
    asked = [query for query in queries if "evidence_" in query[0] and "evidence_version" not in query[0]]
    with engine.connect() as db:
        steps = [
            row[-1]
            for sql, values in asked
            for row in db.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values)
        ]
    assert any("SEARCH evidence_facts" in step for step in steps)
    assert not [step for step in steps if "SCAN" in step and "json_each" not in step]  # the ids asked for


def test_a_waiver_opens_the_plain_gate_until_the_failure_ends(workspace, artifacts, orders):
    failed = orders(DAY, "fail")[f"orders@{DAY}"]
    before = (workspace.store / failed.report_path).read_bytes()
    waiver = tool.waive(workspace, "orders", DAY, by="ana", reason="a holiday")
    answer = ask(workspace, "orders")
    assert (answer.usable, answer.state, answer.verdict, waiver.run_id) == (
        True,
        "FAILED",
        "waived",
        failed.run_id,
    )
    assert not ask(workspace, "orders", strict=True).usable
    assert (workspace.store / failed.report_path).read_bytes() == before
    assert tool.verify(workspace).ok
    orders(DAY, "fail")
    assert ask(workspace, "orders").verdict == "waived"
    orders(DAY)
    workspace.clock.advance(hours=1)
    record(workspace, artifacts.build({"orders:unique": "fail"}, partition=DAY, at=workspace.clock.now()))
    assert not ask(workspace, "orders").usable


@pytest.mark.parametrize(("ttl", "hours"), [("9d", 1), ("25h", 99)])
def test_a_waiver_ends_at_its_time_or_the_ttl(workspace, orders, ttl, hours):
    configure(workspace, policy=[{"ttl": ttl}])
    orders(DAY, "fail")
    tool.waive(
        workspace, "orders", DAY, by="ana", reason="r", until=workspace.clock.now() + timedelta(hours=hours)
    )
    assert ask(workspace, "orders").usable
    workspace.clock.advance(hours=3)
    assert not ask(workspace, "orders").usable


def test_what_cannot_be_waived(workspace, orders):
    orders(DAY)
    orders("2026-05", "fail")
    for key, given, message in [
        (DAY, {}, "Only a blocked record"),
        (NEXT_DAY, {}, "Only a blocked record"),
        ("2026-05", {"reason": " "}, "who gave it and why"),
        ("2026-05", {"until": workspace.clock.now()}, "already passed"),
    ]:
        with pytest.raises(EvidenceError, match=message):
            tool.waive(workspace, "orders", key, **{"by": "ana", "reason": "r"} | given)
