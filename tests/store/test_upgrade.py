"""A varied store of the first release, upgraded on either database. See first_release.py."""

import json
import os
import signal
import sqlite3
import tarfile
from contextlib import closing
from datetime import datetime, timedelta
from itertools import count

import pytest
from sqlalchemy import MetaData, NullPool, create_engine, inspect

import evidence_tool as tool
from evidence_tool.publish.publishing import publish
from evidence_tool.store.errors import LedgerBusyError
from tests.publish.shop import SECRET, webhook
from tests.publish.stand_ins import Server
from tests.store.first_release import ARCHIVE, FIRST, SECOND, SETTINGS, THIRD, project
from tests.support.fixtures import configure
from tests.support.postgres import reader_url
from tests.support.processes import as_reader, in_child, signal_at_step, signal_before_commit, suspended

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

# The answers that docs/upgrading.md says differ, each with the old verdict and the new.
DIFFERENT = {
    ("after_late", FIRST): ("release", "blocked"),
    ("after_waived", FIRST): ("release", "waived"),
    ("reloaded", FIRST): ("note", "blocked"),
}


def engine_of(workspace):
    return create_engine(workspace.ledger.url, poolclass=NullPool)


def move_to_postgres(folder, workspace):
    file = folder / "store/ledger.sqlite"
    with closing(sqlite3.connect(file)) as source, engine_of(workspace).begin() as db:
        source.row_factory = sqlite3.Row
        db.exec_driver_sql((folder / "postgres.sql").read_text())
        (schema := MetaData()).reflect(db)
        for name, table in schema.tables.items():
            if rows := [dict(row) for row in source.execute(f"SELECT * FROM {name}")]:
                db.execute(table.insert(), rows)
        for name in ("evidence_events", "evidence_waivers"):
            db.exec_driver_sql(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}")
    file.unlink()


@pytest.fixture
def old(workspace, tmp_path):
    """Puts the old store in the workspace, and gives what the first release said of it."""
    with tarfile.open(ARCHIVE) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (path := tmp_path / member.name).parent.mkdir(exist_ok=True, parents=True)
            path.write_bytes(archive.extractfile(member).read())
    if workspace.ledger_url:
        move_to_postgres(tmp_path, workspace)
    workspace.store.parent.mkdir()
    (tmp_path / "store").rename(workspace.store)
    said = json.loads((tmp_path / "said.json").read_text())
    workspace.clock.moment = datetime.fromisoformat(said["now"]) + timedelta(minutes=1)
    return said


@pytest.fixture
def hook(workspace, monkeypatch):
    server = Server()
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    configure(workspace, **SETTINGS, publish={"hook": webhook(server)})
    yield server
    server.stop()


def heard(workspace, hook):
    hook.accepted.clear()
    assert publish(workspace)[0].up_to_date
    bodies = [request.json["data"] for request in hook.accepted]
    return [(body["name"], body["partition_key"], body["state"]) for body in bodies]


def differences(workspace, old):
    """Each verdict that is not the first release's, by name and key."""
    found = {}
    assets = sorted({slot.split()[0] for slot in old["answers"]})
    for answer in (answer for key in (FIRST, SECOND) for answer in tool.gate(workspace, assets, key)):
        state, verdict = old["answers"][f"{answer.asset} {answer.partition}"]
        if (state, verdict) != (answer.state, answer.verdict):
            found[answer.asset.rpartition(".")[2], answer.partition] = (verdict, answer.verdict)
    return found


def record_files(workspace):
    return {path: path.read_bytes() for path in workspace.store.glob("*/*.json")}


def test_it_opens_whole_and_nothing_fires_again(workspace, old, hook, artifacts):
    files = record_files(workspace)
    assert differences(workspace, old) == DIFFERENT
    assert [verdict for _, verdict in old["answers"].values()].count("waived") >= 3
    assert all(tool.verify(workspace, head).ok for head in old["heads"])
    assert tool.dispatch(workspace).triggers == []
    assert heard(workspace, hook) == [("unsent", FIRST, "FAILED")]  # which the first release had yet to send

    night = project(artifacts).build(partition=THIRD, at=workspace.clock.now() + timedelta(hours=1))
    workspace.clock.advance(hours=2)
    tool.generate(workspace, [night])
    assert {trigger.partition for trigger in tool.dispatch(workspace).triggers} == {THIRD, "unpartitioned"}
    earlier = [told for told in heard(workspace, hook) if told[1] in (FIRST, SECOND)]
    assert earlier == [("plain_waived", SECOND, "READY")]  # its failure has ended
    assert tool.gate(workspace, "waived", FIRST)[0].verdict == "waived"
    assert tool.verify(workspace, old["heads"][-1]).ok
    assert len(files) > 80 and files.items() <= record_files(workspace).items()


def schema_of(workspace):
    with engine_of(workspace).connect() as db:
        found = inspect(db)
        return {
            table: (
                [(c["name"], repr(c["type"]), c["nullable"], c["default"]) for c in found.get_columns(table)],
                found.get_pk_constraint(table),
                found.get_unique_constraints(table),
                [
                    (index["name"], index["column_names"], index["unique"], where)
                    for index in found.get_indexes(table)
                    for where in [list(map(str, index.get("dialect_options", {}).values()))]
                ],
            )
            for table in found.get_table_names()
        }


def test_the_migrated_schema_is_that_of_a_new_ledger(workspace, old):
    assert workspace.ledger.upgrade() == 1
    migrated = schema_of(workspace)
    with engine_of(workspace).begin() as db:
        for table in migrated:
            db.exec_driver_sql(f"DROP TABLE {table}")
    tool.begin(workspace, "web/clicks")
    assert migrated == schema_of(workspace)


def contents(workspace):
    with engine_of(workspace).connect() as db:
        tables = inspect(db).get_table_names()
        return {table: set(map(tuple, db.exec_driver_sql(f"SELECT * FROM {table}"))) for table in tables}


def test_a_killed_upgrade_changes_nothing(workspace, old):
    before = contents(workspace)
    for last in (3**power for power in count(1)):
        if not in_child(lambda: (signal_at_step(last, workspace.store), workspace.ledger.upgrade())):  # noqa: B023
            break
        assert contents(workspace) == before
        if last == 27:
            assert in_child(lambda: (signal_before_commit(), workspace.ledger.upgrade())) == -signal.SIGKILL
            assert contents(workspace) == before
    assert last > 81 and differences(workspace, old) == DIFFERENT
    assert tool.verify(workspace, old["heads"][-1]).ok


def test_a_reader_is_told_who_must_upgrade(workspace, old):
    url = workspace.ledger_url and reader_url(workspace.ledger_url)

    def read():
        with pytest.raises(tool.EvidenceError, match=r"who may write.*ledger upgrade"):
            tool.gate(tool.Workspace(workspace.project_dir, ledger=url), "good", FIRST)

    assert as_reader(workspace.store, read) == 0


@pytest.mark.parametrize("workspace", ["sqlite"], indirect=True)
def test_after_a_killed_writer_of_the_first_release(workspace, old):
    def write_and_die():
        db = sqlite3.connect(workspace.ledger.file)
        db.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM evidence_records WHERE asset != ''")
        os.kill(os.getpid(), signal.SIGKILL)

    def read():
        with pytest.raises(tool.EvidenceError, match=r"was killed.*who may write.*ledger upgrade"):
            tool.gate(workspace, "good", FIRST)

    assert (in_child(write_and_die), as_reader(workspace.store, read)) == (-signal.SIGKILL, 0)
    assert differences(workspace, old) == DIFFERENT


def test_a_wait_keeps_its_time_behind_a_frozen_upgrade(workspace, old):
    waiter = tool.Workspace(workspace.project_dir, ledger=workspace.ledger_url)
    with suspended(workspace.ledger.upgrade), pytest.raises(LedgerBusyError):
        tool.gate(waiter, "good", FIRST, wait=timedelta(seconds=0.2))


def test_the_report_of_an_upgraded_store_agrees_with_the_gate(workspace, old):
    report = tool.report(workspace, f"{FIRST}..{SECOND}")
    for row in report.assets:
        answers = tool.gate(workspace, row.id, f"{FIRST}..{SECOND}" if row.partitioned else None)
        assert [cell.verdict if cell else "unknown" for cell in row.cells] == [
            answer.verdict for answer in answers
        ]
    assert report.verification.problems == []
    waivers = {row["asset"]: row["in_force"] or row["why"] for row in report.waivers}
    assert (waivers["model.shop.waived"], waivers["model.shop.lapsed"]) == (True, "its time ran out")
