"""A store with a little of everything, as the first release (commit 588a835) wrote it.

It is frozen in tests/data/store_v1_varied.tar.xz. To add a case, unpack that commit's `evidence_tool` and
`schemas` into a folder, and from there run this module with the repository's root on PYTHONPATH.
"""

import json
import os
import sqlite3
import tarfile
import tempfile
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

from sqlalchemy import create_mock_engine

import evidence_tool as tool
from evidence_tool.publish.publishing import publish
from evidence_tool.store import tables
from tests.publish.shop import SECRET, webhook
from tests.publish.stand_ins import Server
from tests.support.artifacts import START, Artifacts
from tests.support.fixtures import HandClock, configure

ARCHIVE = Path(__file__).parents[1] / "data/store_v1_varied.tar.xz"
FIRST, SECOND, THIRD = "2026-04-15", "2026-04-16", "2026-04-17"
KEYS = (FIRST, SECOND, "unpartitioned")

_COUNTED = ("good", "failed", "waived", "lapsed", "rerun", "held", "pending", "apart", "warned", "expired")
_MORE = ("expiring", "errored", "lacking", "untested", "emptied", "late", "reloaded", "duplicated")
SETTINGS = {
    "policy": [
        {"match": {"name": "warned"}, "effects": {"check_warned": "block"}},
        {"match": {"name": "lacking"}, "require_checks": ["not_null"]},
        {"match": {"name": "expired"}, "ttl": "3h"},
        {"match": {"name": "expiring"}, "ttl": "3d"},
        {"match": {"name": "dimension"}, "partitioned": False},
    ],
    "consumers": {
        f"on_{name}": {"needs": [name], "command": ["true"]}
        for name in ("waived", "apart", "table", "plain", "view", "dimension", "raw", "ext/twice", "ext/made")
    }
    | {"export": {"needs": ["good", "dimension", "rates"], "command": ["true"], "produces": ["ext/made"]}},
}


def project(artifacts):
    counted = {"tests": ["unique", "row_count"]}
    artifacts.source("raw").source("bad_raw").model("rates", kind="seed").model("dimension")
    for name in (*_COUNTED, *_MORE):
        artifacts.daily(name, ["raw"] * (name == "good"), **counted)
    for parent in ("failed", "waived", "late", "bad_raw"):
        artifacts.daily(f"after_{parent}", [parent], **counted)
    artifacts.model("table", ["good"], **counted).model("table_waived", **counted)
    artifacts.model("table_failed", **counted).model("table_held").model("plain_waived")
    return artifacts.model("plain", ["table"]).model("view", ["good"], materialized="view")


def answers(workspace):
    names = [listed["id"] for listed in _rows(workspace, "SELECT id FROM evidence_datasets")]
    return {
        f"{answer.asset} {answer.partition}": [answer.state, answer.verdict]
        for key in KEYS
        for answer in tool.gate(workspace, names, key)
    }


def _rows(workspace, query):
    with closing(sqlite3.connect(workspace.ledger.file)) as db:
        db.row_factory = sqlite3.Row
        return db.execute(query).fetchall()


def _history(workspace, artifacts):
    clock = workspace.clock
    clock.moment = START + timedelta(minutes=30)

    def record(folder, **options):
        clock.moment = START + timedelta(hours=artifacts.invocations, minutes=30)
        tool.generate(workspace, [folder], **options)

    def say(function, *words, **options):
        clock.advance(seconds=1)
        function(workspace, *words, **options)

    failing = ("failed", "waived", "lapsed", "rerun", "table_waived", "table_failed", "reloaded")
    first = {f"{name}:row_count": "fail" for name in failing} | {"warned:row_count": "warn"}
    first |= {f"{name}:unique": "fail" for name in ("bad_raw", "duplicated")}
    first |= {"errored": "error", "errored:unique": "skipped", "errored:row_count": "skipped"}
    for name in ("apart", "after_waived", "untested"):
        first |= {f"{name}:unique": None, f"{name}:row_count": None}
    record(artifacts.build(first | {"after_waived": None}, partition=FIRST))
    for name in ("waived", "rerun", "table_waived", "untested"):
        say(tool.waive, name, FIRST, by="ana", reason="a holiday")
    say(tool.waive, "lapsed", FIRST, by="ana", reason="for an hour", until=clock.now() + timedelta(hours=1))
    later = {"after_waived": "success", "rerun": "success"}
    for name in ("apart", "after_waived", "rerun"):
        later |= {f"{name}:unique": "pass", f"{name}:row_count": "pass"}
    record(artifacts.invoke(later | {"rerun:row_count": "fail"}, partition=FIRST))
    say(tool.dispatch)
    record(artifacts.build({"plain_waived:unique": "fail"}, partition=SECOND))
    say(tool.waive, "plain_waived", SECOND, by="ana", reason="known duplicates")
    record(artifacts.invoke({"late:unique": "pass", "late:row_count": "fail"}, partition=FIRST))
    mended = {"failed": "success", "failed:unique": "pass", "failed:row_count": "pass"}
    record(artifacts.invoke(mended, partition=FIRST), dry_run=True)
    record(artifacts.invoke({"emptied": "success", "emptied:unique": "pass"}, partition=SECOND, empty=True))
    for name, key in (("held", FIRST), ("table_held", SECOND)):
        say(tool.skip, name, key, "under review")
    record(artifacts.invoke({"held:unique": "pass", "held:row_count": "pass"}, partition=FIRST))
    for name in ("ext/twice", "ext/twice", "ext/again", "ext/stopped", "reloaded"):
        say(tool.begin, name, FIRST)
        say(tool.ready, name, FIRST, "loaded")
    say(tool.skip, "ext/stopped", FIRST, "under review")
    for name in ("ext/again", "ext/begun", "ext/broken", "pending"):
        say(tool.begin, name, FIRST)
    say(tool.fail, "ext/broken", FIRST, "no file")
    clock.advance(hours=4)
    say(tool.dispatch)
    say(publish)
    with suppress(ZeroDivisionError), tool.producing(workspace, "ext/unsent", FIRST):
        raise ZeroDivisionError


def _postgres_schema():
    statements = []
    engine = create_mock_engine(
        "postgresql+psycopg://", lambda ddl, *_, **__: statements.append(ddl.compile(dialect=engine.dialect))
    )
    tables.metadata.create_all(engine, checkfirst=False)
    return "".join(f"{statement};\n" for statement in statements)


def freeze():
    assert tables.VERSION == 1, "run this with the first release"
    os.environ["HOOK_SECRET"] = SECRET
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        (folder := Path("old")).mkdir()
        workspace = tool.Workspace(folder, store=folder / "store", clock=HandClock())
        configure(workspace, **SETTINGS, publish={"hook": webhook(Server())})
        _history(workspace, project(Artifacts(Path("artifacts"))))
        heads = [row["chain"] for row in _rows(workspace, "SELECT chain FROM evidence_runs")]
        said = {"now": workspace.now(), "heads": heads, "answers": answers(workspace)}
        (folder / "said.json").write_text(json.dumps(said))
        (folder / "postgres.sql").write_text(_postgres_schema())
        (folder / "evidence.yml").unlink()
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(folder, ".")


if __name__ == "__main__":
    freeze()
