"""`dispatch --watch` skips a round only where a full one would do nothing."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import Engine, event

import evidence_tool as tool
from evidence_tool.consumers.dispatch import Dispatcher
from evidence_tool.consumers.watching import keep_dispatching
from evidence_tool.store.errors import LedgerDownError
from tests.consumers.jobs import consume
from tests.support.fixtures import configure
from tests.support.verdicts import DAY, NEXT_DAY


def watch(workspace, **options):
    return keep_dispatching(workspace, Dispatcher(workspace), timedelta(), **options)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.integration) for seed in (1, 2))])
def test_it_leaves_nothing_for_a_fresh_dispatcher(local_workspace, seed):
    workspace, chance = local_workspace, random.Random(seed)
    flaky = {"command": ["false"], "retries": 2, "retry_delay": "5h"}
    configure(
        workspace,
        policy=[{"ttl": "30h"}],
        consumers={
            "export": {"needs": "web/clicks", "command": ["true"], "deadline": "6h", "produces": "web/file"},
            "mail": {"needs": ["web/file", "web/clicks"], "deadline": "9h", **flaky},
            "regional": {"needs": ["web/regions", "web/never"], "command": ["true"], "deadline": "7h"},
        },
    )
    rounds, happened = watch(workspace), []
    for _ in range(30):
        today = str(workspace.clock.now().date())
        name, key = chance.choice([("web/clicks", today), ("web/regions", f"region={chance.randrange(9)}")])
        if chance.random() < 0.2:
            with tool.producing(workspace, name, key):
                pass
        for _ in range(2):  # the second lets it settle, so that only time can wake it
            done = next(rounds)
            happened += done.triggers + done.alerts
        assert tool.dispatch(workspace) == type(done)(waiting=done.waiting)
        workspace.clock.advance(hours=chance.choice([1, 4]))
    assert len(happened) > 5


@pytest.mark.parametrize("workspace", ["sqlite"], indirect=True)
def test_an_idle_round_scans_no_table(workspace, shop):
    consume(workspace, deadline="6h")
    shop(DAY)
    shop(NEXT_DAY, "fail")
    rounds, queries = watch(workspace), []
    assert [len(next(rounds).triggers) for _ in range(2)] == [1, 0]

    def note(*given):
        queries.append(given[2:4])

    event.listen(Engine, "before_cursor_execute", note)
    workspace.clock.moment = datetime(2026, 4, 19, 5, tzinfo=UTC)  # past the deadline of the served day
    waiting = next(rounds).waiting
    event.remove(Engine, "before_cursor_execute", note)
    asked = [query for query in queries if "evidence_" in query[0] and "evidence_version" not in query[0]]
    with workspace.ledger.read() as db:
        plans = [
            (sql, db.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values).all()) for sql, values in asked
        ]
    assert (len(plans), [item.partition for item in waiting]) == (4, [NEXT_DAY])
    assert [sql for sql, plan in plans if "SCAN" in str(plan) and "LIMIT" not in sql] == []


def test_a_round_that_fails_is_made_up_for(workspace, shop, monkeypatch):
    consume(workspace)
    shop()
    failures, full_round = [LedgerDownError("It is down.")], Dispatcher.round

    def failing_once(*given):
        if failures:
            raise failures.pop()
        return full_round(*given)

    monkeypatch.setattr(Dispatcher, "round", failing_once)
    with pytest.warns(RuntimeWarning, match="It is down"):
        assert [trigger.status for trigger in next(watch(workspace)).triggers] == ["done"]
