"""When a running command is stopped, and when it is not."""

import fcntl
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from evidence_tool import dispatch
from evidence_tool.cli.main import main
from evidence_tool.consumers import commands, leases
from evidence_tool.store import tables
from evidence_tool.store.errors import LedgerDownError, LedgerError
from evidence_tool.store.triggers import triggers_of
from tests.consumers.jobs import calls, consume
from tests.support.postgres import set_reachable
from tests.support.processes import FORK, wait_until

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

# Leaves a grandchild that ignores SIGTERM, and holds a lock for as long as it lives.
STUBBORN = """
import fcntl, signal, time
if not os.fork():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    fcntl.flock(lock := open("lock", "w"), fcntl.LOCK_EX)
    open("started", "w")
    time.sleep(300)
while not os.path.exists("started"):
    time.sleep(0.01)
"""
UNTIL_TOLD = """
import time
while not os.path.exists("go"):
    time.sleep(0.02)
"""
LEASE = timedelta(seconds=0.3)
only_postgres = pytest.mark.parametrize(
    "workspace", [pytest.param("postgresql", marks=pytest.mark.integration)], indirect=True
)


def has_ended(folder):
    with (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def the_trigger(workspace):
    with workspace.ledger.read() as db:
        (trigger,) = triggers_of(db, "job").values()
    return trigger


@pytest.fixture
def start(workspace, shop, tmp_path, monkeypatch):
    """Starts a dispatcher in a thread, and returns once its command runs."""
    monkeypatch.setattr(commands, "_GRACE_SECONDS", 0.1)
    monkeypatch.setattr(leases, "_RETRY_SECONDS", 0.02)

    def started(script, lease=LEASE, **settings):
        consume(workspace, script, **settings)
        shop()
        running = pool.submit(dispatch, workspace, lease=lease)
        wait_until(lambda: (tmp_path / "calls").exists() or running.done())
        return running

    with ThreadPoolExecutor(1) as pool:
        yield started
        (tmp_path / "go").touch()


@pytest.mark.parametrize("ending", ["timeout", "failure", "takeover"])
def test_all_that_a_command_started_is_stopped(workspace, start, tmp_path, ending):
    running = start(STUBBORN + UNTIL_TOLD + "sys.exit(3)", timeout="1h")
    wait_until((tmp_path / "started").exists)
    if ending == "timeout":
        workspace.clock.advance(hours=1)
    elif ending == "failure":
        (tmp_path / "go").touch()
    else:
        with workspace.ledger.write() as db:
            db.execute(tables.triggers.update().values(holder="another", not_before="9"))
    notes = {"timeout": ["it ran past its timeout"], "failure": ["exit status 3"], "takeover": []}
    assert [trigger.note for trigger in running.result().triggers] == notes[ending]
    wait_until(lambda: has_ended(tmp_path))


@pytest.mark.parametrize("workspace", ["sqlite"], indirect=True)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_dispatcher_stops_the_command(workspace, shop, tmp_path, monkeypatch, number):
    monkeypatch.setattr(commands, "_GRACE_SECONDS", 0.1)
    consume(workspace, STUBBORN + UNTIL_TOLD)
    shop()

    def run():
        signal.signal(number, signal.SIG_DFL)
        main(["dispatch", "--project-dir", str(tmp_path)])

    (dispatcher := FORK.Process(target=run)).start()
    wait_until((tmp_path / "started").exists)
    os.kill(dispatcher.pid, number)
    dispatcher.join()
    wait_until(lambda: has_ended(tmp_path))
    assert (dispatcher.exitcode, the_trigger(workspace).status) == (1, "running")


@pytest.fixture
def renewals(monkeypatch):
    """How each attempt to renew a lease ended: True, or its error."""
    outcomes, renew = [], leases.LeaseKeeper._renew

    def noting(keeper):
        try:
            outcomes.append(renew(keeper))
        except LedgerError as error:
            outcomes.append(error)
            raise
        return outcomes[-1]

    monkeypatch.setattr(leases.LeaseKeeper, "_renew", noting)
    return outcomes


def test_a_long_write_does_not_stop_a_command(workspace, start, renewals, tmp_path):
    running = start(UNTIL_TOLD)
    with workspace.ledger.write():
        renewals.clear()
        wait_until(lambda: len(renewals) > 4)  # longer than the lease
        assert (renewals[-1] is True) == bool(workspace.ledger_url)  # a server renews beside the writer
    (tmp_path / "go").touch()
    assert [trigger.status for trigger in running.result().triggers] == ["done"]


@only_postgres
@pytest.mark.filterwarnings("ignore:.*Trying again")
def test_an_outage_within_the_lease(workspace, start, renewals, tmp_path, monkeypatch):
    wait = leases.threading.Event.wait  # a long lease, whose renewals come at once
    monkeypatch.setattr(
        leases.threading.Event, "wait", lambda event, time=None: wait(event, time and min(time, 0.05))
    )
    running = start(UNTIL_TOLD, lease=timedelta(hours=1))
    set_reachable(workspace.ledger_url, False)
    wait_until(lambda: sum(outcome is not True for outcome in renewals) > 2)
    with pytest.warns(RuntimeWarning, match="Trying again") as warned:
        (tmp_path / "go").touch()  # it even ends during the outage
        wait_until(lambda: len(warned))
    set_reachable(workspace.ledger_url, True)
    assert [(trigger.status, trigger.deliveries) for trigger in running.result().triggers] == [("done", 1)]


@only_postgres
def test_an_outage_past_the_lease_stops_the_command_and_is_not_its_failure(workspace, start, tmp_path):
    running = start(STUBBORN + UNTIL_TOLD)
    wait_until((tmp_path / "started").exists)
    set_reachable(workspace.ledger_url, False)
    with pytest.raises(LedgerDownError, match="its command was stopped"):
        running.result()
    wait_until(lambda: has_ended(tmp_path))
    set_reachable(workspace.ledger_url, True)
    consume(workspace)
    wait_until(lambda: dispatch(workspace).triggers)
    assert (the_trigger(workspace).status, the_trigger(workspace).failures) == ("done", 0)
    assert len(calls(workspace, "idempotency_key")) == 2
