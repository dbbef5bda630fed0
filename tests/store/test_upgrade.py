"""A varied store of the first release, upgraded on either database. See first_release.py."""

import json
import os
import signal
import sqlite3
import tarfile
from contextlib import closing
from datetime import datetime, timedelta

import pytest
from sqlalchemy import Engine, MetaData, NullPool, create_engine, event, inspect

import evidence_tool as tool
from evidence_tool.publish.publishing import publish
from evidence_tool.store import tables
from tests.publish.shop import SECRET, webhook
from tests.publish.stand_ins import Server
from tests.store.first_release import ARCHIVE, FIRST, SECOND, SETTINGS, THIRD, project
from tests.support.fixtures import configure
from tests.support.processes import in_child

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
USABLE = ("release", "note", "waived")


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
            print(answer.asset, answer.partition, state, verdict, answer.state, answer.verdict, answer.reason)
    return found


def record_files(workspace):
    return {path: path.read_bytes() for path in workspace.store.glob("*/*.json")}


def test_explore(workspace, old, hook, artifacts):
    files = record_files(workspace)
    differences(workspace, old)
    print(tool.verify(workspace, old["heads"][0]))
    print([(t.consumer, t.partition) for t in tool.dispatch(workspace).triggers], heard(workspace, hook))
    night = project(artifacts).build({"plain_waived:unique": "fail"}, partition=THIRD, at=workspace.clock.now() + timedelta(hours=1))
    workspace.clock.advance(hours=2)
    print("NIGHT", [(r.asset_key, r.reason_codes) for r in tool.generate(workspace, [night]).assets if r.status != "passed"])
    differences(workspace, old)
    print(tool.verify(workspace, old["heads"][0]))
    print([(t.consumer, t.partition) for t in tool.dispatch(workspace).triggers if t.partition != THIRD], [h for h in heard(workspace, hook) if h[1] != THIRD])
