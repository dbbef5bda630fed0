"""What goes out, and how often, on both databases."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evidence_tool.datasets import producers
from evidence_tool.datasets.waivers import waive
from evidence_tool.publish.publishing import publish
from evidence_tool.store.transaction import transaction
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.facts import Consumed, Started, Stopped
from tests.publish.shop import DAY, NEXT, THIRD, told, webhook
from tests.support.fixtures import configure
from tests.support.tools import BIN

READY, FAILED = "dataset.ready", "dataset.failed"


def step(shop, statement, partition=DAY, asset="model.shop.orders"):
    shop.clock.advance(seconds=1)
    with transaction(shop.workspace) as ledger:
        source = ledger.evaluator.evaluate(asset, partition).source
        ledger.add([statement(source, at=ledger.moment_for(asset), asset=asset, keys=(partition,), by="ana")])


def begin(_, **about):
    return Started(producer="someone", **about)


def withdraw(_, **about):
    return Stopped(producer="someone", **about)


def consume(source, **about):
    return Consumed(consumer="job", source=source, **about)


def test_each_verdict_goes_out_once_and_in_order(hooked, server):
    hooked.fail(DAY)
    hooked.build(NEXT)
    hooked.build(DAY)
    assert hooked.publish().sent == 3
    assert hooked.publish().sent == 0
    hooked.build(DAY)
    assert hooked.publish().sent == 1
    assert told(server) == [(FAILED, DAY), (READY, NEXT), (READY, DAY), (READY, DAY)]
    assert len({request.headers["Idempotency-Key"] for request in server.accepted}) == 4


def test_a_readiness_that_no_longer_holds_is_not_told(hooked, server):
    configure(hooked.workspace, publish={"it": webhook(server)}, policy=[{"ttl": "2d"}])
    hooked.build(THIRD)
    hooked.clock.advance(days=2)
    configure(hooked.workspace, publish={"it": webhook(server)})
    hooked.build(DAY)
    hooked.fail(DAY)
    hooked.build(NEXT)
    producers.skip(hooked.workspace, "orders", NEXT, "a holiday")
    hooked.publish()
    assert told(server) == [("dataset.expired", THIRD), (FAILED, DAY), ("dataset.skipped", NEXT)]
    # Their records say "release", and no longer speak for them.
    assert ["status" in request.json["data"] for request in server.accepted] == [False, True, True]


def test_an_expiry_needs_no_other_command(hooked, server):
    configure(hooked.workspace, publish={"it": webhook(server)}, policy=[{"ttl": "2d"}])
    hooked.build()
    hooked.publish()
    hooked.clock.advance(days=2)
    hooked.publish()
    assert told(server) == [(READY, DAY), ("dataset.expired", DAY)]


def test_the_state_is_read_before_each_attempt(hooked, server):
    hooked.build(DAY)
    hooked.build(NEXT)
    server.answer_next(503)
    hooked.clock.on_sleep = lambda: hooked.fail(f"{DAY}..{NEXT}")
    assert hooked.publish().up_to_date
    assert told(server) == [(FAILED, DAY), (FAILED, NEXT)]


@pytest.mark.parametrize("consumed", [False, True])
@pytest.mark.parametrize("asset", ["model.shop.orders", "default/feed"])
def test_a_readiness_passed_over_while_pending_goes_out_once(hooked, server, asset, consumed):
    hooked.produce("feed") if asset == "default/feed" else hooked.build()
    if consumed:
        step(hooked, consume, asset=asset)
    for expected in ([], [(READY, DAY)]):
        step(hooked, begin, asset=asset)
        assert hooked.publish().up_to_date
        assert told(server) == expected
        step(hooked, withdraw, asset=asset)
        assert hooked.publish().unsent == []
        assert told(server) == [(READY, DAY)]


def test_a_day_waits_while_its_month_is_rebuilt(hooked, server):
    hooked.build(DAY)
    step(hooked, begin, "2026-04")
    (waiting,) = hooked.publish().unsent
    assert (waiting.fate, waiting.partition, told(server)) == ("waiting", DAY, [])
    step(hooked, withdraw, "2026-04")
    hooked.publish()
    assert told(server) == [(READY, DAY)]


def test_a_waiver_is_neither_a_readiness_nor_a_second_failure(hooked, server):
    hooked.fail()
    waive(hooked.workspace, "orders", DAY, by="ana", reason="a holiday")
    hooked.publish()
    assert told(server) == [(FAILED, DAY)]


def test_a_bare_word_is_shown_as_such_and_each_new_one_goes_out(hooked, server):
    for _ in range(2):
        hooked.produce("feed")
        assert hooked.publish().sent == 1
    facts = server.accepted[0].json["data"]
    assert (facts["basis"], facts["reason"]) == (
        "producer",
        "reported ready by its producer, and not checked",
    )
    assert not facts.keys() & {"status", "downstream_decision", "run_id"}


def test_a_target_that_is_down_loses_nothing_and_holds_up_no_other(hooked, server, other_server):
    configure(hooked.workspace, publish={"it": webhook(server, retries=2), "other": webhook(other_server)})
    hooked.build(f"{DAY}..{THIRD}")
    server.answer_next(200, 503, 503, 503)
    down, other = publish(hooked.workspace)
    assert (down.up_to_date, down.sent, len(server.requests)) == (False, 1, 4)
    assert (other.up_to_date, other.sent) == (True, 3)
    assert hooked.publish().up_to_date
    assert told(server) == told(other_server) == [(READY, DAY), (READY, NEXT), (READY, THIRD)]


def test_a_refused_message_is_kept_and_only_its_partition_waits_behind_it(hooked, server):
    hooked.fail(DAY)
    hooked.build(f"{DAY}..{NEXT}")
    server.answer = lambda request: 422 if request.json["type"] == FAILED else 200
    for _ in range(2):
        outcome = hooked.publish()
        assert not outcome.up_to_date
        assert [(unsent.fate, unsent.kind) for unsent in outcome.unsent] == [
            ("refused", "failed"),
            ("refused", "ready"),
        ]
    server.answer_next()
    assert hooked.publish().up_to_date
    assert told(server) == [(READY, NEXT), (FAILED, DAY), (READY, DAY)]


def test_only_what_was_refused_before_is_dropped_and_it_stays_dropped(hooked, server):
    server.answer = lambda _: 400
    hooked.build(DAY)
    hooked.publish()
    hooked.build(NEXT)
    fates = [(unsent.fate, unsent.partition) for unsent in hooked.publish(drop_refused=True).unsent]
    assert fates == [("dropped", DAY), ("refused", NEXT)]
    step(hooked, consume)
    server.answer_next()
    assert hooked.publish().up_to_date
    assert told(server) == [(READY, NEXT)]


def test_a_message_that_crashes_the_target_does_not_block_it_for_good(hooked, server):
    hooked.build(f"{DAY}..{NEXT}")
    server.answer = lambda request: 500 if DAY in request.json["data"].values() else 200
    assert "500" in hooked.publish().error
    assert [(unsent.fate, unsent.partition) for unsent in hooked.publish().unsent] == [("refused", DAY)]
    assert told(server) == [(READY, NEXT)]


def test_from_now_passes_over_history_even_when_an_event_repeats_it(hooked, server):
    hooked.build(DAY)
    assert hooked.publish(from_now=True).sent == 0
    step(hooked, consume)
    hooked.build(NEXT)
    hooked.publish()
    assert told(server) == [(READY, NEXT)]


def test_a_long_history_goes_out_whole_in_few_transactions(hooked, server, monkeypatch):
    hooked.produce("feed", "2024-01-01..2025-08-22")
    writes, write = [], hooked.workspace.ledger.write
    monkeypatch.setattr(hooked.workspace.ledger, "write", lambda: writes.append(1) or write())
    assert hooked.publish().sent == len(set(told(server))) == 600
    assert len(writes) == 1
    hooked.publish()
    assert len(writes) == 1


def test_concurrent_publishers_send_each_message_once(hooked, server):
    hooked.build("2026-03-01..2026-03-20")
    waits = threading.Semaphore(0)

    def publisher(_):
        workspace = Workspace(hooked.workspace.project_dir, ledger=hooked.workspace.ledger_url)
        workspace.progress = lambda doing: "another publisher" in doing and waits.release()
        return publish(workspace)[0]

    # The first message is answered only once a second publisher is waiting for its turn.
    server.answer = lambda _: 200 if server.accepted or waits.acquire(timeout=60) else 404
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(publisher, range(2)))
    assert sorted((outcome.up_to_date, outcome.sent) for outcome in outcomes) == [(True, 0), (True, 20)]
    assert len(server.requests) == 20


def test_a_killed_publisher_held_up_no_writer_and_is_carried_on_from(hooked, server):
    hooked.build(f"{DAY}..{NEXT}")
    arrived, killed = threading.Event(), threading.Event()

    def hang(request):
        if NEXT in request.json["data"].values():
            arrived.set()
            killed.wait(120)

    server.answer, workspace = hang, hooked.workspace
    ledger = {"EVIDENCE_LEDGER": workspace.ledger_url or ""}
    command = [BIN / "evidence_tool", "publish", "--project-dir", workspace.project_dir]
    with subprocess.Popen(command, env=os.environ | ledger) as process:
        try:
            assert arrived.wait(120)
            hooked.build(THIRD)
            assert "Another publisher" in hooked.publish().error
        finally:
            process.kill()
    killed.set()
    assert hooked.publish().up_to_date
    keys = {
        (request.json["data"]["partition_key"], request.headers["Idempotency-Key"])
        for request in server.requests
    }
    assert sorted(partition for partition, _ in keys) == [DAY, NEXT, THIRD]
    assert told(server).count((READY, NEXT)) == 2
