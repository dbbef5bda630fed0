import json
import shutil

import pytest

import evidence_tool as tool
from evidence_tool import EvidenceError
from evidence_tool.store import tables
from evidence_tool.store.bundle import sha256

RUNS, RECORDS, STATES = tables.runs, tables.records, tables.states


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
    execute(
        workspace, *(table.delete().where(table.c.run_id == run.run_id) for table in (RUNS, RECORDS, STATES))
    )


def test_an_untouched_store(workspace, runs, artifacts):
    first = tool.verify(workspace)
    assert (first.ok, first.runs, first.records) == (True, 3, 9)
    tool.generate(workspace, [artifacts.build()])
    later = tool.verify(workspace, first.head.upper())
    assert later.ok and later.head != first.head


def test_an_edited_record_even_with_its_index_rewritten(workspace, runs):
    path, index = workspace.store / runs[0].records[0].report_path, runs[0].folder / "index.json"
    path.write_text(path.read_text().replace("failed", "passed"))
    assert [(one.kind, one.where) for one in tool.verify(workspace).problems] == [("edited", str(path))]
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
        ([RECORDS.update().values(body=b"{}")], ["edited"]),
        ([RECORDS.update().values(status="passed"), STATES.update().values(status="passed")], ["edited"]),
        ([RECORDS.delete()], ["missing", "state"]),
        ([STATES.update().values(settled="READY")], ["state"]),
        ([RUNS.update().where(RUNS.c.position == 1).values(position=9)], ["chain"]),
        ([RUNS.delete().where(RUNS.c.position == 3)], ["extra"]),
    ],
)
def test_a_changed_ledger(workspace, runs, statements, found):
    execute(workspace, *statements)
    assert kinds(workspace) == found


def test_a_run_removed_without_trace(workspace, runs):
    head = tool.verify(workspace).head
    remove_run(workspace, runs[2])
    assert (kinds(workspace), kinds(workspace, head=head)) == (
        [],
        ["head"],
    )  # only a kept head shows the last
    remove_run(workspace, runs[0])
    assert kinds(workspace) == ["chain"]


def test_nothing_to_verify_is_no_pass(workspace):
    with pytest.raises(EvidenceError, match="no runs"):
        tool.verify(workspace)
