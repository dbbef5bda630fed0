import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

import evidence_tool as tool
from evidence_tool import EvidenceError, Workspace, dispatch
from evidence_tool.consumers.dispatch import Dispatcher
from evidence_tool.consumers.watching import keep_dispatching
from evidence_tool.store import tables
from tests.consumers.jobs import calls, command, consume
from tests.support.fixtures import configure
from tests.support.ledger import ask
from tests.support.verdicts import DAY, NEXT_DAY, TWO_DAYS


def test_a_consumer_runs_once_for_each_usable_partition(workspace, shop):
    configure(workspace, consumers={"job": {"needs": "orders", "command": command("", "$HOME; x")}})
    good = shop(DAY)[f"orders@{DAY}"]
    shop(NEXT_DAY, "fail")
    first, second = dispatch(workspace), dispatch(workspace)
    assert calls(workspace, "consumer", "partition", "argv") == [("job", DAY, ["$HOME; x"])]
    assert [(read.asset, read.run_id) for read in first.triggers[0].relied_on] == [
        (good.asset_key, good.run_id)
    ]
    assert (second.triggers, [waiting.partition for waiting in second.waiting]) == ([], [NEXT_DAY])
    assert (ask(workspace, "orders").state, ask(workspace, "orders").usable) == ("CONSUMED", True)


def test_new_evidence_for_the_partition_makes_it_due_again(workspace, shop):
    consume(workspace)
    for key in (DAY, NEXT_DAY, DAY):  # each also rebuilds the dimension
        shop(key)
        dispatch(workspace)
    assert calls(workspace, "partition") == [(DAY,), (NEXT_DAY,), (DAY,)]
    assert len(set(calls(workspace, "idempotency_key"))) == 3


@pytest.mark.parametrize(("strict", "partitions"), [(False, [(DAY,), (NEXT_DAY,)]), (True, [])])
def test_strictness(workspace, shop, strict, partitions):
    consume(workspace, strict=strict)
    shop(DAY, "warn")
    shop(NEXT_DAY, "fail")
    tool.waive(workspace, "orders", NEXT_DAY, by="ana", reason="r")
    dispatch(workspace)
    assert calls(workspace, "partition") == partitions


def test_the_state_is_read_again_before_each_trigger(workspace, shop):
    consume(workspace)
    shop(TWO_DAYS)
    dispatch(workspace, listener=lambda _: tool.begin(workspace, "orders", NEXT_DAY))
    assert calls(workspace, "partition") == [(DAY,)]


def test_only_the_partitions_asked_for_and_never_a_stray_whole_table(workspace, shop):
    consume(workspace, grain="day")
    shop(None)
    shop("2026-04")
    dispatch(workspace, partition=DAY)
    assert calls(workspace, "partition") == [(DAY,)]


def test_exit_0_does_not_outweigh_checks_that_failed_in_the_command(workspace, shop, artifacts):
    shop()
    artifacts.model("total")
    failed = artifacts.invoke({"total:unique": "fail"}, partition=DAY, at=workspace.clock.now())
    judge = [sys.executable, "-m", "evidence_tool", "generate", "--target-dir", str(failed)]
    configure(
        workspace, consumers={"job": {"needs": "orders", "produces": "model.shop.total", "command": judge}}
    )
    assert (dispatch(workspace).ok, ask(workspace, "total").state) == (True, "FAILED")


def test_a_daily_consumer_of_hours(workspace, shop):
    consume(workspace, grain="day")
    shop(f"{DAY}T00..{NEXT_DAY}T22")
    dispatch(workspace)
    assert calls(workspace, "partition") == [(DAY,)]


@pytest.mark.parametrize(
    ("status", "ran", "state"), [(0, ["export", "mail"], "CONSUMED"), (3, ["export"], "FAILED")]
)
def test_a_chain(workspace, shop, status, ran, state):
    export = {"needs": "orders", "produces": "file", "command": command(f"sys.exit({status})")}
    configure(workspace, consumers={"mail": {"needs": "file", "command": command()}, "export": export})
    shop()
    assert dispatch(workspace).ok == (status == 0)
    assert ([name for (name,) in calls(workspace, "consumer")], ask(workspace, "file").state) == (ran, state)


def test_a_cycle_through_two_names_of_one_dataset(workspace, shop):
    shop()
    configure(
        workspace, consumers={"job": {"needs": "orders", "produces": "shop/orders", "command": command()}}
    )
    with pytest.raises(EvidenceError, match="cycle: job -> job"):
        dispatch(workspace)


def test_retries_keep_the_key_and_then_stop(workspace, shop):
    consume(workspace, "sys.exit(calls < 3)", retries=1, retry_delay="5m")
    shop()
    seen = []
    for minutes, again in [(0, False), (4, False), (1, False), (60, False), (0, True)]:
        workspace.clock.advance(minutes=minutes)
        seen.append([trigger.status for trigger in dispatch(workspace, retry_failed=again).triggers])
    assert seen == [["retrying"], [], ["failed"], [], ["done"]]
    assert len(set(calls(workspace, "idempotency_key"))) == 1


def test_a_command_that_cannot_start_or_does_not_end(workspace, shop):
    endless = {"needs": "orders", "command": command("import time; time.sleep(600)"), "timeout": "0.05s"}
    configure(
        workspace,
        consumers={"absent": {"needs": "orders", "command": ["./no-such-program"]}, "endless": endless},
    )
    shop()
    real_time = Workspace(workspace.project_dir, ledger=workspace.ledger_url)
    assert [(trigger.status, trigger.note) for trigger in dispatch(real_time).triggers] == [
        ("failed", "./no-such-program could not be started: No such file or directory"),
        ("failed", "it ran past its timeout"),
    ]


def test_four_dispatchers_run_each_trigger_once(workspace, shop):
    consume(workspace)
    shop("2026-04-01..2026-04-20")
    with ThreadPoolExecutor(4) as pool:
        rounds = list(pool.map(lambda _: dispatch(workspace), range(4)))
    assert sorted(calls(workspace, "partition")) == [(f"2026-04-{day:02}",) for day in range(1, 21)]
    assert sum(len(outcome.triggers) for outcome in rounds) == 20


def test_a_killed_dispatcher_is_followed_by_a_redelivery(workspace, shop):
    consume(workspace, f"calls == 1 and os.kill(os.getppid(), {signal.SIGKILL:d})", produces="file")
    shop()
    environment = os.environ | {"EVIDENCE_LEDGER": workspace.ledger_url or ""}
    killed = subprocess.run(
        [sys.executable, "-m", "evidence_tool", "dispatch"], cwd=workspace.project_dir, env=environment
    )
    assert (killed.returncode, ask(workspace, "file").state) == (-signal.SIGKILL, "PENDING")
    workspace.clock.moment = datetime.now(UTC) - timedelta(seconds=30)
    assert dispatch(workspace).triggers == []  # its lease still holds
    workspace.clock.advance(minutes=4)
    if workspace.ledger_url:  # on a server, leases go by its clock, and this host's is merely ahead
        assert dispatch(workspace).triggers == []
        with workspace.ledger.write() as db:
            db.execute(tables.triggers.update().values(not_before=tables.triggers.c.changed_at))
    (trigger,) = dispatch(workspace).triggers
    assert (trigger.status, trigger.deliveries, ask(workspace, "file").state) == ("done", 2, "READY")
    assert calls(workspace, "idempotency_key") == [(trigger.idempotency_key,)] * 2


def test_one_alert_names_what_is_missing(workspace, shop):
    job = {"needs": ["orders", "people", "clicks"], "command": command(), "deadline": "6h"}
    configure(workspace, consumers={"job": job}, alert_command=command("sys.exit(calls < 2)"))
    shop(DAY, "fail")
    workspace.clock.moment = datetime(2026, 4, 18, 5, 59, 40, tzinfo=UTC)
    rounds = list(islice(keep_dispatching(workspace, Dispatcher(workspace), timedelta(seconds=40)), 8))
    assert [len(outcome.alerts) for outcome in rounds] == [0, 1, 0, 0, 0, 0, 0, 0]
    # The command failed once, and was run again.
    assert (
        calls(workspace, "consumer", "partition", "missing") == [("job", DAY, "model.shop.orders clicks")] * 2
    )


def test_an_alert_for_a_day_on_which_nothing_ran(workspace, shop):
    consume(workspace, deadline="1h")
    shop("2026-04-15")
    shop(DAY)
    workspace.clock.moment = datetime(2026, 4, 19, 2, tzinfo=UTC)
    assert [alert.partition for alert in dispatch(workspace).alerts] == ["2026-04-16", NEXT_DAY]
