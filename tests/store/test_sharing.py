"""Readers beside a writer that is frozen or killed, and users who may only read."""

import os
import signal
import sqlite3
import threading
from contextlib import closing
from datetime import timedelta

import pytest

import evidence_tool as tool
from evidence_tool import Workspace
from evidence_tool.store import ledger
from evidence_tool.store.errors import LedgerBusyError
from tests.support.fixtures import configure
from tests.support.ledger import ask, events, record
from tests.support.postgres import reader_url
from tests.support.processes import as_reader, in_child, signal_before_commit, suspended
from tests.support.verdicts import DAY, NEXT_DAY

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def next_run(workspace, artifacts):
    """Records one day, and gives the work of recording the next."""
    record(workspace, artifacts.daily("orders").build(partition=DAY))
    folder = artifacts.build(partition=NEXT_DAY)
    return lambda: tool.generate(workspace, [folder])


def test_no_reader_waits_for_a_frozen_writer(workspace, next_run, monkeypatch):
    with suspended(next_run):
        monkeypatch.setattr(ledger.Ledger, "_take_turn", lambda *_: pytest.fail("a reader wants the lock"))
        began = workspace.clock.now()
        assert ask(workspace, "orders", NEXT_DAY, wait=timedelta(seconds=2.5)).state == "NONE"
        assert workspace.clock.now() - began == timedelta(seconds=2.5)
        assert ask(workspace, "orders").usable and tool.explain(workspace, "orders", DAY).record
        assert events(workspace, "orders")[-1] == "READY READY"
        assert tool.verify(workspace).runs == 1


def test_a_writer_says_who_holds_it_up_and_gives_up(workspace, next_run, monkeypatch):
    with suspended(next_run) as writer:
        monkeypatch.setenv("EVIDENCE_LOCK_TIMEOUT", "0.1s")
        with pytest.raises(LedgerBusyError, match=f"process {writer.pid} on .*Gave up after"):
            tool.skip(workspace, "orders", DAY)
    monkeypatch.delenv("EVIDENCE_LOCK_TIMEOUT")
    assert tool.skip(workspace, "orders", DAY)[0].state == "SKIPPED"


def test_ctrl_c_ends_the_wait_for_a_writer(workspace, next_run, monkeypatch):
    def wait_for_it():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            tool.skip(workspace, "orders", DAY)

    with suspended(next_run):
        assert in_child(wait_for_it) == 0


def test_a_bad_lock_timeout(local_workspace, monkeypatch):
    monkeypatch.setenv("EVIDENCE_LOCK_TIMEOUT", "soon")
    with pytest.raises(tool.EvidenceError, match="EVIDENCE_LOCK_TIMEOUT: 'soon' is not a duration"):
        tool.begin(local_workspace, "web/clicks")


def test_a_reader_after_a_killed_writer_and_with_an_expiry_due(workspace, artifacts):
    configure(workspace, policy=[{"ttl": "3d"}])
    record(workspace, artifacts.daily("orders").build(partition=DAY))
    folder = artifacts.build(partition=NEXT_DAY)
    assert in_child(lambda: (signal_before_commit(), tool.generate(workspace, [folder]))) == -signal.SIGKILL
    url = workspace.ledger_url and reader_url(workspace.ledger_url)

    def read():
        reader = Workspace(workspace.project_dir, ledger=url, clock=workspace.clock)
        assert [ask(reader, "orders", key).state for key in (DAY, NEXT_DAY)] == ["READY", "NONE"]
        reader.clock.advance(days=9)
        assert (events(reader, "orders")[-1], ask(reader, "orders").state) == ("READY READY", "EXPIRED")
        assert tool.explain(reader, "orders", DAY).record and tool.verify(reader).runs == 1
        assert len(tool.list_datasets(reader)) == len(tool.show_dataset(reader, "orders").partitions) == 1
        with pytest.raises(tool.EvidenceError, match="permission"):
            tool.skip(reader, "orders", DAY)

    assert as_reader(workspace.store, read) == 0


@pytest.mark.parametrize("lost", [(), ("-shm",), ("-shm", "-wal")])
def test_a_reader_sees_what_is_only_in_the_log(local_workspace, artifacts, lost):
    workspace = local_workspace
    record(workspace, artifacts.daily("orders").build(partition=DAY))

    def skip_and_die():
        with closing(sqlite3.connect(workspace.ledger.file)) as other:
            if "-wal" not in lost:  # an open snapshot keeps the hold out of the main file
                other.executescript("BEGIN; SELECT * FROM evidence_version")
            tool.skip(workspace, "orders", DAY)
            os.kill(os.getpid(), signal.SIGKILL)

    def read():
        assert ask(workspace, "orders").state == "SKIPPED"

    assert in_child(skip_and_die) == -signal.SIGKILL
    assert bool((workspace.store / "ledger.sqlite-wal").stat().st_size) == ("-wal" not in lost)
    for ending in lost:
        (workspace.store / f"ledger.sqlite{ending}").unlink()
    assert as_reader(workspace.store, read) == 0
