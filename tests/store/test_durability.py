"""Kills, crowds and full disks."""

import resource
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

import evidence_tool as tool
from evidence_tool import EvidenceError, Workspace
from evidence_tool.store import tables
from tests.support.fixtures import files_in
from tests.support.ledger import ask, record
from tests.support.processes import FORK, in_child, signal_at_step, signal_before_commit
from tests.support.verdicts import DAY

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_generate_killed_at_any_point(workspace, artifacts):
    artifacts.daily("orders").daily("total", ["orders"])
    tool.generate(workspace, [artifacts.build(partition="first")])
    left_a_folder = 0
    workspace.clock.advance(days=30)  # each run is an hour after the last
    for last in count(1):
        folder = artifacts.build(partition=(key := f"step={last}"))
        status = in_child(lambda: (signal_at_step(last, workspace.store), tool.generate(workspace, [folder])))  # noqa: B023
        answers = tool.gate(workspace, ["orders", "total"], key)
        committed = answers[0].usable or status == 0
        assert {answer.state for answer in answers} == {"READY" if committed else "NONE"}
        problems = tool.verify(workspace).problems
        assert [problem.kind for problem in problems] in ([], ["extra"])
        left_a_folder += len(problems)
        assert tool.generate(workspace, [folder]).repeated == committed
        assert tool.verify(workspace).ok and ask(workspace, "total", key).usable
        if status == 0:
            break
        assert status == -signal.SIGKILL
    assert (last > 15, left_a_folder > 0, list(workspace.store.glob(".[du]*-*"))) == (True, True, [])


def test_a_killed_run_is_judged_again_if_the_evidence_has_moved_on(workspace, artifacts):
    artifacts.model("orders").model("total", ["orders"])
    record(workspace, artifacts.invoke({"orders": "success", "orders:unique": "pass"}, partition=DAY))
    folder = artifacts.invoke({"total": "success", "total:unique": "pass"}, partition=DAY)

    def killed_before_commit():
        signal_before_commit()
        tool.generate(workspace, [folder])

    assert in_child(killed_before_commit) == -signal.SIGKILL
    left = files_in(max(workspace.store.glob("2026*")))
    tool.recall(workspace, "orders", DAY, reason="wrong prices")
    assert record(workspace, folder)[f"total@{DAY}"].reason_codes == ["upstream_failed"]
    assert left.items() <= files_in(workspace.store).items()
    assert (tool.verify(workspace).ok, ask(workspace, "total").usable) == (True, False)


def test_a_killed_job_is_retried_with_a_new_run_of_dbt(workspace, artifacts):
    record(workspace, artifacts.daily("orders").build(partition="first"))
    killed = artifacts.build(partition=DAY)
    assert in_child(lambda: (signal_before_commit(), tool.generate(workspace, [killed]))) == -signal.SIGKILL
    (problem,) = tool.verify(workspace).problems
    left = sorted(files_in(Path(problem.where)).values())
    (workspace.store / ".draft-of-another").mkdir()
    with pytest.warns(RuntimeWarning, match="never reached the ledger"):
        retried = tool.generate(workspace, [artifacts.build(partition=DAY)])
    assert tool.verify(workspace).ok and ask(workspace, "orders").run_id == retried.run_id
    assert sorted(files_in(workspace.store / ".abandoned").values()) == left
    assert {path.name for path in workspace.store.glob(".*")} == {".abandoned", ".store-id"}

    # A folder that no writer left, such as one of a run that was removed from the ledger, stays in sight.
    shutil.copytree(retried.folder, problem.where)
    record(workspace, artifacts.build(partition="last"))
    assert tool.verify(workspace).problems == [problem]


def test_eight_writers_lose_nothing(workspace, artifacts):
    artifacts.model("orders").model("total", ["orders"])
    workspace.clock.advance(days=30)
    shared, barrier = artifacts.build(partition="shared"), FORK.Barrier(8)
    jobs = [
        [shared] + [artifacts.build(partition=f"job={job}.{turn}") for turn in range(3)] for job in range(8)
    ]

    def write(folders):
        barrier.wait()
        for folder in folders:
            tool.generate(workspace, [folder])

    writers = [FORK.Process(target=write, args=(folders,)) for folders in jobs]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 8
    assert [state.state for state in tool.show_dataset(workspace, "total").partitions] == ["READY"] * 25
    assert (tool.verify(workspace).ok, tool.verify(workspace).runs) == (True, 25)


@pytest.mark.parametrize("largest_file", [100, 2000, 50_000])
def test_a_full_disk_loses_nothing(workspace, artifacts, largest_file):
    for number in range(400):  # enough for an index that passes each limit
        artifacts.model(f"model_with_a_long_name_{number}")
    record(workspace, artifacts.build(partition="before"))
    before, folder = files_in(workspace.store), artifacts.build(partition=DAY)

    def with_no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
        with pytest.raises(EvidenceError, match="free space"):
            tool.generate(workspace, [folder])

    assert in_child(with_no_room) == 0
    assert tool.verify(workspace).ok and files_in(workspace.store) == before
    assert len(record(workspace, folder)) == 402 and tool.verify(workspace).ok


def test_an_unwritable_store(workspace, artifacts):
    (blocker := workspace.project_dir / "file").write_text("")
    blocked = Workspace(workspace.project_dir, store=blocker / "store", ledger=workspace.ledger_url)
    with pytest.raises(EvidenceError, match=r"file.store.*permissions"):
        tool.generate(blocked, [artifacts.model("orders").build(partition=DAY)])
    assert ask(workspace, "orders").state == "NONE"


def test_a_newer_ledger_is_refused(workspace):
    with workspace.ledger.write() as db:
        db.execute(tables.version.update().values(version=tables.VERSION + 1))
    for use in (ask, tool.begin):
        with pytest.raises(EvidenceError, match=r"schema version 3.*Upgrade"):
            use(workspace, "orders")


def test_a_file_that_is_no_ledger(local_workspace):
    local_workspace.store.mkdir(parents=True)
    local_workspace.ledger.file.write_text("not a database, but long enough to be read as one")
    with pytest.raises(EvidenceError, match=r"ledger\.sqlite cannot be used"):
        ask(local_workspace, "orders")


@pytest.mark.integration
def test_another_host_needs_only_the_ledger(postgres_url, artifacts, tmp_path):
    runner, other = (Workspace(tmp_path, store=tmp_path / name, ledger=postgres_url) for name in "ab")
    built = record(runner, artifacts.model("orders").run(partition=DAY))[f"orders@{DAY}"]
    assert record(other, artifacts.check(partition=DAY))[f"orders@{DAY}"].build.from_run == built.run_id
    diskless = Workspace(tmp_path, store=tmp_path / "c", ledger=postgres_url)
    assert ask(diskless, "orders", strict=True).usable
    assert tool.explain(diskless, "orders", DAY).record.checks[0].status == "passed"
    assert (tool.verify(diskless).ok, tool.verify(diskless).runs_elsewhere) == (True, 2)
