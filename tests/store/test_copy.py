import shutil
import threading
from itertools import count

import pytest
from sqlalchemy import Boolean, Integer, LargeBinary, select

import evidence_tool as et
from evidence_tool import EvidenceError, Workspace
from evidence_tool.store import copying, postgres, tables
from evidence_tool.store.rows import put_rows
from tests.support.keys import sign_with
from tests.support.kills import killed_at_step
from tests.support.ledger import ask
from tests.support.verdicts import DAY

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def source(local_workspace, artifacts, monkeypatch):
    sign_with(monkeypatch, local_workspace, "ci")
    et.generate(local_workspace, [artifacts.daily("orders").build({"orders:unique": "fail"}, partition=DAY)])
    et.waive(local_workspace, "orders", DAY, by="ana", reason="a holiday")
    return local_workspace


@pytest.fixture
def target(source, postgres_url):
    return Workspace(source.project_dir, ledger=postgres_url, clock=source.clock)


def contents(workspace):
    with workspace.ledger.read() as db:
        return {name: set(db.execute(select(table))) for name, table in tables.metadata.tables.items()}


def empty(workspace):
    with workspace.ledger.write() as db:
        for table in tables.metadata.sorted_tables:
            if table is not tables.version:
                db.execute(table.delete())


def awkward_value(column):
    values = {Integer: 41, Boolean: False, LargeBinary: b"\0\xff\\"}
    return next((value for kind, value in values.items() if isinstance(column.type, kind)), "\\N\t'é\r\n\\.")


def test_what_cannot_be_copied(local_workspace, tool):
    url = "postgresql://evidence@127.0.0.1/unused"
    assert "There is no ledger" in tool("ledger", "copy", url, status=2).output
    assert "works on a SQLite ledger" in tool("ledger", "copy", url, "--ledger", url, status=2).output
    et.fail(local_workspace, "web/clicks", DAY)
    assert "copies to PostgreSQL" in tool("ledger", "copy", "sqlite:///other", status=2).output
    assert "cannot be read" in tool("ledger", "copy", "", status=2).output
    assert "had not moved" in tool("ledger", "reopen").output


@pytest.mark.integration
def test_every_table_is_copied_and_ids_go_on(source, target):
    with source.ledger.write() as db:
        for table in tables.metadata.sorted_tables:
            if not db.execute(select(table)).first():
                db.execute(table.insert().values({column: awkward_value(column) for column in table.columns}))
    before = contents(source)
    result = et.copy_ledger(source, target.ledger_url)
    assert contents(target) == before and all(result.rows.values())
    with target.ledger.write() as db:
        for table in (tables.events, tables.alerts):
            assert (
                db.scalar(table.insert().returning(table.c.id))
                == max(row.id for row in before[table.name]) + 1
            )


@pytest.mark.integration
def test_the_old_ledger_says_where_it_went(source, target, tool):
    head = et.verify(source).head
    assert head in tool("ledger", "copy", f"{target.ledger_url}?password=hunter2").output
    assert ask(target, "orders").verdict == "waived"
    et.recall(target, "orders", DAY, reason="wrong prices")
    assert et.verify(target, head, public_keys=[source.project_dir / "ci.pub"]).ok
    for use in (ask, et.begin):
        with pytest.raises(EvidenceError, match="has moved to postgresql://") as raised:
            use(source, "orders")
    assert "hunter2" not in str(raised.value)
    with pytest.raises(EvidenceError, match="has moved"), source.ledger.amend():
        pass
    grown = contents(target)
    assert et.copy_ledger(source, target.ledger_url).repeated and contents(target) == grown
    assert "open again" in tool("ledger", "reopen").output and ask(source, "orders").verdict == "waived"


@pytest.mark.integration
def test_a_target_with_other_content_is_refused(source, target):
    et.fail(target, "web/clicks", DAY)
    theirs = contents(target)
    with pytest.raises(EvidenceError, match="is not empty"):
        et.copy_ledger(source, target.ledger_url)
    assert contents(target) == theirs and ask(source, "orders").usable
    empty(target)
    et.copy_ledger(source, target.ledger_url)
    copying.reopen_ledger(source)
    et.skip(source, "orders", DAY)
    with pytest.raises(EvidenceError, match="not a copy of this one as it is now"):
        et.copy_ledger(source, target.ledger_url)


@pytest.mark.integration
def test_a_copy_that_fails_changes_nothing(source, target):
    with source.ledger.write() as db:
        db.execute(tables.events.update().values(note="\0"))
    with pytest.raises(EvidenceError, match="evidence_events cannot be copied"):
        et.copy_ledger(source, target.ledger_url)
    with source.ledger.write() as db:
        db.execute(tables.events.update().values(note=""))
        db.execute(tables.cursors.insert().values(target="chat", stream="events", position=1))
    with target.ledger.write() as db:
        db.exec_driver_sql("ALTER TABLE evidence_cursors ALTER target TYPE char(9)")  # which pads it
    with pytest.raises(EvidenceError, match="evidence_cursors differs"):
        et.copy_ledger(source, target.ledger_url)
    assert not contents(target)["evidence_facts"] and ask(source, "orders").usable


@pytest.mark.integration
def test_a_writer_during_the_copy_is_told(source, target):
    outcome, other = [], Workspace(source.project_dir)

    def recall():
        try:
            et.recall(other, "orders", DAY, reason="wrong prices")
        except EvidenceError as error:
            outcome.append(str(error))

    writer = threading.Thread(target=recall)
    source.progress = lambda _: writer.ident or writer.start()
    et.copy_ledger(source, target.ledger_url)
    writer.join()
    assert "has moved to" in outcome[0]


@pytest.mark.integration
def test_killed_at_any_step(source, target, tmp_path):
    before, closed_early = contents(source), 0
    for last in count(1):
        empty(target)
        old = Workspace(tmp_path, store=shutil.copytree(source.store, tmp_path / str(last)))
        killed = killed_at_step(
            last,
            lambda: et.copy_ledger(old, target.ledger_url),  # noqa: B023
            old.store,
            lambda sql: sql.startswith("UPDATE") or "setval" in sql or "evidence_facts" in sql,
        )
        if not killed:
            break
        assert not contents(target)["evidence_facts"]
        try:
            assert contents(old) == before
        except EvidenceError as error:
            closed_early += "run it again" in str(error)
        et.copy_ledger(old, target.ledger_url)
        assert contents(target) == before
    assert (last > 8, closed_early > 0, contents(target)) == (True, True, before)


@pytest.mark.integration
def test_the_writers_heartbeat_does_not_disturb_a_long_copy(source, target, monkeypatch):
    monkeypatch.setattr(postgres, "_milliseconds", lambda seconds: "30000")
    monkeypatch.setattr(postgres, "SILENCE_SECONDS", 0.01)
    with source.ledger.write() as db:
        put_rows(db, tables.published, [("chat", str(number)) for number in range(5000)])
    assert et.copy_ledger(source, target.ledger_url).rows[tables.published.name] == 5000
