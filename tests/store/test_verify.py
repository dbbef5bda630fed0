import json
import shutil

import pytest
from sqlalchemy import func

import evidence_tool as tool
from evidence_tool import EvidenceError
from evidence_tool.store import tables
from evidence_tool.store.bundle import sha256
from evidence_tool.store.transaction import rebuild_caches

FACTS, RUNS, RECORDS, STATES = tables.facts, tables.runs, tables.record_blocks, tables.states


@pytest.fixture
def runs(workspace, artifacts):
    artifacts.model("orders")
    return [
        tool.generate(workspace, [artifacts.build({"orders:unique": "fail"}, partition=f"2026-04-0{day}")])
        for day in "123"
    ]


def kinds(workspace, **options):
    return sorted({problem.kind for problem in tool.verify(workspace, **options).problems})


def execute(workspace, *statements):
    with workspace.ledger.write() as db:
        for statement in statements:
            db.execute(statement)


def remove_run(workspace, run):
    shutil.rmtree(run.folder)
    execute(workspace, *(table.delete().where(table.c.run_id == run.run_id) for table in (RUNS, RECORDS)))


def test_an_untouched_store(workspace, runs, artifacts):
    first = tool.verify(workspace)
    assert (first.ok, first.runs, first.records) == (True, 3, 9)
    tool.generate(workspace, [artifacts.build()])
    later = tool.verify(workspace, first.head.upper())
    assert later.ok and later.head != first.head


def test_an_edited_record_even_with_its_index_rewritten(workspace, runs):
    path, index = workspace.store / runs[0].records[0].report_path, runs[0].folder / "index.json"
    path.write_text(path.read_text().replace("failed", "passed"))
    assert [(problem.kind, problem.where) for problem in tool.verify(workspace).problems] == [
        ("edited", str(path))
    ]
    listed = json.loads(index.read_bytes())
    listed["records"][path.name] = sha256(path.read_bytes())
    index.write_text(json.dumps(listed))
    assert kinds(workspace) == ["edited"]


@pytest.mark.parametrize(
    ("tamper", "kind"),
    [
        (lambda folder: next(folder.glob("model*")).unlink(), "missing"),
        (lambda folder: shutil.rmtree(folder), "missing"),
        (lambda folder: (folder / "forged.json").write_text("{}"), "extra"),
        (lambda folder: shutil.copytree(folder, folder.with_name("forged")), "extra"),
    ],
)
def test_changed_files(workspace, runs, tamper, kind):
    tamper(runs[1].folder)
    assert kinds(workspace) == [kind]


@pytest.mark.parametrize(
    ("statements", "found"),
    [
        ([RECORDS.update().values(packed=b"{}")], ["edited"]),
        ([RECORDS.delete()], ["missing"]),
        ([STATES.update().values(settled="READY")], ["state"]),
        ([tables.table_states.update().values(body=b"{}")], ["state"]),
        ([tables.definitions.update().values(body=b"[")], ["state"]),
        ([RUNS.update().where(RUNS.c.position == 1).values(position=9)], ["chain"]),
        ([RUNS.delete().where(RUNS.c.position == 3)], ["chain", "extra"]),
        ([FACTS.delete().where(FACTS.c.position == 3)], ["chain"]),
        ([FACTS.update().where(FACTS.c.type == "work").values(subject="other")], ["edited"]),
    ],
)
def test_a_changed_ledger(workspace, runs, statements, found):
    execute(workspace, *statements)
    assert kinds(workspace) == found


@pytest.mark.parametrize("kind", ["waiver", "recall", "report", "hold"])
@pytest.mark.parametrize("column", ["body", "actor"])
def test_an_edited_statement(workspace, runs, kind, column):
    tool.waive(workspace, "orders", "2026-04-03", by="ana", reason="a holiday")
    tool.recall(workspace, "orders", "2026-04-03", by="ana", reason="wrong prices")
    tool.fail(workspace, "web/clicks", "2026-04-03", "cut short")
    tool.skip(workspace, "web/clicks", "2026-04-03")
    assert kinds(workspace) == []
    edit = func.replace(FACTS.c.body, '"by":"', '"by":"not ') if column == "body" else "bob"
    execute(workspace, FACTS.update().where(FACTS.c.type == kind).values({column: edit}))
    assert kinds(workspace) == ["edited"]


def test_a_cache_is_made_again_from_the_facts(workspace, runs):
    execute(workspace, tables.table_states.delete(), STATES.update().values(state="READY", settled="READY"))
    with workspace.ledger.write() as db:
        rebuild_caches(db, workspace.clock.now())
    assert (kinds(workspace), tool.gate(workspace, "orders", "2026-04-03")[0].state) == ([], "FAILED")


def test_only_a_kept_head_shows_that_the_last_run_was_removed_without_trace(workspace, runs):
    head = tool.verify(workspace).head
    remove_run(workspace, runs[2])
    assert kinds(workspace) == ["chain"]
    execute(workspace, FACTS.delete().where(FACTS.c.position > 5), STATES.delete())
    with workspace.ledger.write() as db:
        rebuild_caches(db, workspace.clock.now())
    assert (kinds(workspace), kinds(workspace, head=head)) == ([], ["head"])


def test_nothing_to_verify_is_no_pass(workspace):
    with pytest.raises(EvidenceError, match="no runs"):
        tool.verify(workspace)
