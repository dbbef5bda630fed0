"""PostgreSQL as teams run it: pooled, strict, replicated, in schemas, and now and then down."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import evidence_tool as tool
from evidence_tool import EvidenceError, Workspace
from evidence_tool.publish.publishing import publish
from evidence_tool.store import ledger, postgres
from evidence_tool.store.errors import LedgerDownError, again_if_cut_off
from evidence_tool.store.transaction import transaction
from tests.publish.shop import SECRET, webhook
from tests.publish.stand_ins import Server
from tests.support.fixtures import HandClock, configure
from tests.support.ledger import ask, record
from tests.support.postgres import administer, reader_url, running_pgbouncer, running_postgres, set_reachable
from tests.support.processes import suspended
from tests.support.tools import free_port
from tests.support.verdicts import DAY

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]


@pytest.fixture
def connect(tmp_path):
    return lambda url: Workspace(tmp_path, ledger=url, clock=HandClock())


@pytest.fixture
def workspace(connect, postgres_url, artifacts):
    workspace = connect(postgres_url)
    record(workspace, artifacts.daily("orders").build(partition=DAY))
    return workspace


@pytest.fixture(params=["pgbouncer", "serializable"])
def unusual_url(request, postgres_url, postgres_port):
    if request.param == "pgbouncer":
        with running_pgbouncer(postgres_port) as port:
            yield postgres_url.replace(f":{postgres_port}/", f":{port}/")
    else:
        name = postgres_url.rpartition("/")[2]
        administer(postgres_url, f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
        yield postgres_url


def test_a_crowd_of_writers_dispatchers_and_publishers(connect, unusual_url, artifacts, monkeypatch, request):
    workspace, hook = connect(unusual_url), Server()
    request.addfinalizer(hook.stop)
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    job = {"needs": "total", "command": ["true"]}
    configure(workspace, consumers={"job": job}, publish={"hook": webhook(hook)})
    artifacts.daily("orders").daily("total", ["orders"])
    keys = [f"2026-04-0{day}" for day in range(1, 9)]

    def night(folder):
        own = connect(unusual_url)
        tool.generate(own, [folder])
        assert publish(own)[0].up_to_date
        return tool.dispatch(own).triggers

    monkeypatch.setattr(HandClock, "sleep", lambda *_: time.sleep(0.05))
    with ThreadPoolExecutor(4) as pool:
        nights = list(pool.map(night, [artifacts.build(partition=key) for key in keys]))
    assert sorted(trigger.partition for triggers in nights for trigger in triggers) == keys
    assert len(hook.accepted) == 16
    assert (tool.verify(workspace).ok, tool.verify(workspace).runs) == (True, 8)


def test_of_several_hosts_the_primary_answers(workspace, connect, postgres_url, postgres_port):
    with running_postgres(standby_of=postgres_port) as standby:
        hosts = ",".join(f"127.0.0.1:{port}" for port in (free_port(), standby, postgres_port))
        url = postgres_url.replace(f"127.0.0.1:{postgres_port}", hosts)
        tool.recall(connect(url), "orders", DAY, reason="wrong prices")
        assert ask(connect(url), "orders").state == "FAILED"
        assert ask(connect(f"{url}?target_session_attrs=standby"), "orders").state == "READY"


def test_a_frozen_writer_loses_its_turn_and_its_write(workspace, monkeypatch):
    def load():
        monkeypatch.setattr(postgres, "SILENCE_SECONDS", 3)
        with pytest.raises(EvidenceError, match="cannot be used"):
            tool.begin(workspace, "web/clicks", DAY)

    with suspended(load) as writer:
        assert tool.skip(workspace, "orders", DAY)[0].state == "SKIPPED"
        os.kill(writer.pid, signal.SIGCONT)
        writer.join()
    assert (writer.exitcode, ask(workspace, "web/clicks").state) == (0, "NONE")


def test_a_writer_frozen_halfway_through_a_batch_loses_its_turn(workspace, monkeypatch):
    def rows():
        yield ("hook", "first")
        driver.pgconn.flush()
        os.kill(os.getpid(), signal.SIGSTOP)

    def write():
        nonlocal driver
        with workspace.ledger.write() as db:
            driver = db.connection.driver_connection
            driver.cursor().executemany("INSERT INTO evidence_published VALUES (%s, %s)", rows())

    driver = None
    with suspended(write), pytest.warns(RuntimeWarning, match="Waiting for up to"):
        monkeypatch.setattr(postgres, "SILENCE_SECONDS", 3)  # the frozen writer was given 30
        monkeypatch.setattr(ledger, "_QUIET_SECONDS", 0.5)
        monkeypatch.setenv("EVIDENCE_LOCK_TIMEOUT", "25s")
        assert tool.skip(workspace, "orders", DAY)[0].state == "SKIPPED"


def test_a_writer_that_computes_keeps_its_turn(workspace, monkeypatch):
    monkeypatch.setattr(postgres, "SILENCE_SECONDS", 3)
    with transaction(workspace) as writer:
        time.sleep(4)
        assert writer.find("orders")


def test_the_gate_waits_through_an_outage(workspace, postgres_url):
    tool.begin(workspace, "web/clicks", DAY)
    steps = [
        lambda: None,
        lambda: set_reachable(postgres_url, True),
        lambda: set_reachable(postgres_url, False),
        lambda: (set_reachable(postgres_url, True), tool.ready(workspace, "web/clicks", DAY)),
    ]
    workspace.clock.on_sleep = lambda: steps and steps.pop(0)()
    set_reachable(postgres_url, False)
    with pytest.warns(RuntimeWarning, match="Still waiting"):
        assert ask(workspace, "web/clicks", wait=timedelta(minutes=30)).usable
        set_reachable(postgres_url, False)
        with pytest.raises(LedgerDownError):  # and no answer, though the last one was yes
            ask(workspace, "web/clicks", wait=timedelta(seconds=3))


def test_a_refusal_is_no_outage(connect, postgres_url):
    for url in (f"{postgres_url}_misspelt", postgres_url.replace("evidence@", "nobody@")):
        (workspace := connect(url)).clock.on_sleep = lambda: pytest.fail("it waits")
        with pytest.raises(EvidenceError, match="does not exist"):
            ask(workspace, "orders", wait=timedelta(minutes=30))


def test_a_write_waits_through_an_outage_but_not_for_ever(workspace, postgres_url, monkeypatch):
    set_reachable(postgres_url, False)
    with monkeypatch.context() as patch, pytest.raises(LedgerDownError):
        patch.setattr(ledger, "_OUTAGE_SECONDS", 0)
        tool.skip(workspace, "orders", DAY)
    monkeypatch.setattr(ledger.warnings, "warn", lambda *_, **__: set_reachable(postgres_url, True))
    assert tool.skip(workspace, "orders", DAY)[0].state == "SKIPPED"


def test_a_ledger_outside_the_search_path(workspace, connect, postgres_url):
    reader = connect(reader_url(postgres_url))
    administer(postgres_url, "ALTER SCHEMA public RENAME TO ops", "CREATE SCHEMA public")
    for user, use in ((reader, ask), (workspace, ask), (workspace, tool.begin)):
        with pytest.raises(EvidenceError, match=r"there is a ledger in the schema ops\. Grant"):
            use(user, "orders")
    assert ask(connect(f"{postgres_url}?options=-csearch_path=ops"), "orders").usable
    with pytest.warns(RuntimeWarning, match="A new one is made"):
        tool.begin(connect(f"{postgres_url}?options=-csearch_path=public"), "web/clicks")


def test_a_host_whose_clock_is_ahead_records_no_pass_from_the_future(workspace, artifacts):
    workspace.clock.moment = datetime.now(UTC) + timedelta(hours=2)
    folder = artifacts.build(partition=DAY, at=datetime.now(UTC) + timedelta(hours=1))
    with pytest.raises(EvidenceError, match="Correct the clock"):
        tool.generate(workspace, [folder])


def test_a_write_that_is_cut_off_can_be_repeated(workspace, postgres_url):
    cuts = [lambda: (set_reachable(postgres_url, False), set_reachable(postgres_url, True))]

    def write():
        with transaction(workspace) as writer:
            if cuts:
                cuts.pop()()
            return writer.find("orders").id

    assert (again_if_cut_off(write), cuts) == ("model.shop.orders", [])
