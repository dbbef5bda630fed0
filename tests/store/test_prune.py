import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from datetime import timedelta
from functools import partial
from itertools import count

import pytest

import evidence_tool as et
from evidence_tool import EvidenceError, Workspace
from evidence_tool.publish.notices import notice_of
from evidence_tool.store import states, tables
from evidence_tool.store import verify as verifying
from evidence_tool.store.bundle import sha256
from evidence_tool.store.retention import locations, prune
from evidence_tool.store.transaction import rebuild_caches
from evidence_tool.store.view import reading
from tests.support.artifacts import START
from tests.support.keys import public_file, set_signing_key, sign_with
from tests.support.kills import killed_at_step
from tests.support.minio import BUCKET, running_minio

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
DAYS = ["2026-04-01", "2026-04-02", "2026-04-03"]
BEFORE = START + timedelta(hours=2, minutes=30)  # after the second run


def three_runs(workspace, artifacts):
    artifacts.daily("orders", tests=["unique", "row_count"]).daily("total", ["orders"])
    failures = [{"orders:row_count": "fail"}, {}, {}]
    return [
        et.generate(workspace, [artifacts.build(failure, partition=day)])
        for day, failure in zip(DAYS, failures, strict=True)
    ]


def run_files(store):
    return {str(path.relative_to(store)): path.read_bytes() for path in store.glob("2026*/*")}


def members(path):
    with tarfile.open(path) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def archived_files(folder):
    found = (members(path).items() for path in folder.glob("*.tar.gz"))
    return {name: body for items in found for name, body in items if name[0] != "."}


def repack(path, files):
    with tarfile.open(path, "w:gz") as tar:
        for name, body in files.items():
            (member := tarfile.TarInfo(name)).size = len(body)
            tar.addfile(member, io.BytesIO(body))


def kinds(result):
    return sorted({problem.kind for problem in result.problems})


def answers(workspace, as_of):
    told = [et.explain(workspace, "total", day, as_of=moment) for day in DAYS for moment in (None, as_of)]
    with reading(workspace) as view:
        events = view.db.execute(tables.events.select().where(tables.events.c.notice.is_not(None)))
        notices = [notice_of(view, states.StoredEvent(*row), view.require(row.asset)) for row in events.all()]
    assert len(notices) == 6
    gates = et.gate(workspace, ["orders", "total"], f"{DAYS[0]}..{DAYS[-1]}")
    return gates, notices, [(found.answer, found.record, found.commands) for found in told]


def test_no_answer_changes(workspace, artifacts, tmp_path):
    runs, moment = three_runs(workspace, artifacts), workspace.clock.now()
    before, files, head = answers(workspace, moment), run_files(workspace.store), et.verify(workspace).head
    workspace.clock.advance(hours=1)
    assert et.prune(workspace, BEFORE, tmp_path / "old", dry_run=True).runs == 2
    assert run_files(workspace.store) == files and not (tmp_path / "old").exists()

    (archive,) = et.prune(workspace, BEFORE, tmp_path / "old").archives
    assert [run.folder.exists() for run in runs] == [False, False, True]
    assert archived_files(tmp_path / "old") | run_files(workspace.store) == files
    with workspace.ledger.write() as db:
        rebuild_caches(db, workspace.clock.now())
    assert answers(workspace, moment) == before
    verified = et.verify(workspace, head, with_archives=True)
    assert (verified.ok, verified.runs, verified.runs_archived) == (True, 3, 2)
    assert et.report(workspace).verification.ok
    assert [et.explain(workspace, "total", day).archive for day in DAYS] == [archive.url, archive.url, None]

    again = et.generate(workspace, [artifacts.folder / "target-1"])
    assert (again.repeated, again.archive, again.folder.exists()) == (True, archive.url, False)
    assert sorted(map(repr, again.records)) == sorted(map(repr, runs[0].records))
    assert et.prune(workspace, BEFORE, tmp_path / "old").runs == 0


def test_the_commands(local_workspace, artifacts, tool, tmp_path, monkeypatch):
    public = sign_with(monkeypatch, local_workspace, "ci")
    three_runs(local_workspace, artifacts)
    assert (
        "Pruned 3 runs, with 12 records" in tool("prune", "--before", "2026/04/19", "--archive", "old").output
    )
    assert "archived in" in tool("generate", "--target-dir", artifacts.folder / "target-2").output
    assert "Archived in" in tool("explain", "orders", "--partition", DAYS[1]).output
    assert "Archives hold 3 runs" in tool("verify", "--public-key", public, "--with-archives").output
    assert all(json.loads(line)["signatures"] for line in tool("ledger", "signatures").output.splitlines())
    shutil.rmtree(local_workspace.store)
    alone = tool("verify", "--archive", (tmp_path / "old").as_uri(), "--public-key", public).output
    assert "3 signed when recorded" in alone and "12 records: as written" in alone
    tool("verify", "--archive", "old", "--public-key", public_file(tmp_path, "other"), status=1)
    tool("verify", "--archive", artifacts.folder, status=2)


def test_an_archive_unpacks_into_the_store(local_workspace, artifacts, tmp_path):
    workspace = local_workspace
    three_runs(workspace, artifacts)
    (archive,) = et.prune(workspace, BEFORE, tmp_path / "old").archives
    subprocess.run(["tar", "xzf", archive.url, "-C", workspace.store], check=True)
    assert (et.verify(workspace).ok, et.verify(workspace).runs_archived) == (True, 0)
    assert all(result.valid for result in et.validate([workspace.store]))
    again = et.prune(workspace, BEFORE, tmp_path / "old")
    assert (again.runs, again.archives) == (2, [])
    subprocess.run(["tar", "xzf", archive.url, "-C", workspace.store], check=True)
    shutil.rmtree(tmp_path / "old")
    assert et.prune(workspace, BEFORE, tmp_path / "old").archives == [archive]


@pytest.mark.parametrize(
    "tamper",
    [
        lambda folder: next(folder.glob("model*")).write_text("{}"),
        lambda folder: (folder / "notes.txt").write_text("mine"),
        shutil.rmtree,
    ],
)
def test_a_changed_run_stays_and_still_fails_verify(local_workspace, artifacts, tmp_path, tamper):
    runs = three_runs(local_workspace, artifacts)
    tamper(runs[0].folder)
    found = et.verify(local_workspace).problems
    result = et.prune(local_workspace, BEFORE, tmp_path / "old")
    assert (result.ok, result.runs, result.problems) == (False, 1, found)
    assert et.verify(local_workspace).problems == found != []


def test_a_changed_archive(local_workspace, artifacts, tmp_path, monkeypatch):
    workspace = local_workspace
    keys = [sign_with(monkeypatch, workspace, "ci")]
    first, _, _ = three_runs(workspace, artifacts)
    et.prune(workspace, BEFORE, tmp_path / "old")
    (path,) = (tmp_path / "old").iterdir()
    whole, files, name = path.read_bytes(), members(path), first.records[0].report_path
    index = f"{first.run_id}/index.json"
    forged_index = files[index].replace(sha256(files[name]).encode(), sha256(b"{}").encode())
    one_run = {name: body for name, body in files.items() if first.run_id not in name}
    shorter_list = json.dumps({"format": 1, "runs": json.loads(files[".archive.json"])["runs"][1:]}).encode()
    for changed, alone, signed in [
        (files | {name: b"{}"}, ["edited"], ["edited"]),
        (files | {name: b"{}", index: forged_index}, ["edited"], ["edited", "signature"]),
        (files | {"forged/x.json": b"{}"}, ["extra"], ["extra"]),
        (one_run, ["missing"], ["missing", "signature"]),
        (one_run | {".archive.json": shorter_list}, [], ["signature"]),
        ({name: body for name, body in files.items() if "intoto" not in name}, [], ["unsigned"]),
    ]:
        repack(path, changed)
        assert (kinds(et.verify_archive(path)), kinds(et.verify_archive(path, public_keys=keys))) == (
            alone,
            signed,
        )
        assert "edited" in kinds(et.verify(workspace, with_archives=True))
    for damaged in (b"", b"no archive", whole[:-4], whole[:-5] + bytes([whole[-5] ^ 1]) + whole[-4:]):
        path.write_bytes(damaged)
        assert kinds(et.verify_archive(path)) == ["edited"]
    path.unlink()
    assert (kinds(et.verify(workspace)), kinds(et.verify(workspace, with_archives=True))) == ([], ["missing"])


def test_nothing_is_removed_unless_the_archive_is_sound(local_workspace, artifacts, tmp_path, monkeypatch):
    workspace = local_workspace
    sign_with(monkeypatch, workspace, "ci")
    three_runs(workspace, artifacts)
    files, head = run_files(workspace.store), et.verify(workspace).head
    (tmp_path / "file").write_text("")
    for archive, cause in [
        (tmp_path / "file/old", "cannot be used"),
        (workspace.store / "old", "inside the store"),
        *(
            (url, "URL cannot be used")
            for url in ("", "s3:/bucket", "gs://bucket", "s3://key:hunter2@bucket")
        ),
    ]:
        with pytest.raises(EvidenceError, match=cause) as raised:
            et.prune(workspace, BEFORE, archive)
        assert "hunter2" not in str(raised.value)
    monkeypatch.setattr(locations.shutil, "copyfileobj", lambda file, copy: copy.write(file.read()[:-1]))
    with pytest.raises(EvidenceError, match="did not read back"):
        et.prune(workspace, BEFORE, tmp_path / "old")
    with prune._only_pruner(workspace.store), pytest.raises(EvidenceError, match="Another `prune`"):
        et.prune(workspace, BEFORE, tmp_path / "old")
    set_signing_key(monkeypatch, workspace, None)
    with pytest.raises(EvidenceError, match="ledger is signed"):
        et.prune(workspace, BEFORE, tmp_path / "old")
    assert (run_files(workspace.store), et.verify(workspace).head) == (files, head)


def test_verify_passes_while_prune_runs(local_workspace, artifacts, tmp_path, monkeypatch):
    three_runs(local_workspace, artifacts)
    check = verifying.copy_problems

    def after_a_prune(*given):
        et.prune(local_workspace, BEFORE, tmp_path / "old")
        return check(*given)

    monkeypatch.setattr(verifying, "copy_problems", after_a_prune)
    assert et.verify(local_workspace).ok


def test_each_host_prunes_its_own_folders(tmp_path, artifacts):
    first, second = (
        Workspace(tmp_path, store=tmp_path / name, ledger=f"sqlite:///{tmp_path}/db") for name in "ab"
    )
    three_runs(first, artifacts)
    assert len(et.prune(second, BEFORE, tmp_path / "old").archives) == 1
    assert et.verify(first).ok and len(list(first.store.glob("2026*"))) == 3
    assert et.prune(first, BEFORE, tmp_path / "old").archives == []
    assert et.verify(first).ok and len(list(first.store.glob("2026*"))) == 1


@pytest.mark.integration
def test_killed_at_any_step(local_workspace, artifacts, tmp_path, monkeypatch):
    keys = [sign_with(monkeypatch, local_workspace, "ci")]
    three_runs(local_workspace, artifacts)
    files = run_files(local_workspace.store)
    monkeypatch.setattr(prune, "RUNS_PER_ARCHIVE", 1)
    for last in count(1):
        old, store = (
            tmp_path / f"{last}/old",
            shutil.copytree(local_workspace.store, tmp_path / f"{last}/store"),
        )
        workspace = Workspace(tmp_path, store=store)
        killed = killed_at_step(
            last,
            partial(et.prune, workspace, BEFORE, old),
            old.parent,
            lambda sql: "INSERT" in sql,
        )
        assert archived_files(old) | run_files(store) == files
        assert et.verify(workspace, public_keys=keys, with_archives=True).ok
        assert et.prune(workspace, BEFORE, old).ok
        assert (len(list(old.iterdir())), len(list(store.glob("*2026*")))) == (2, 1)
        assert archived_files(old) | run_files(store) == files
        if not killed:
            break
    assert last > 30


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as variables:
        yield variables


@pytest.fixture
def s3(minio, monkeypatch, tmp_path):
    """The URL of an empty prefix."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in minio.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{tmp_path.name}/a b"


@pytest.mark.integration
def test_an_archive_on_s3(workspace, artifacts, s3, monkeypatch):
    keys = [sign_with(monkeypatch, workspace, "ci")]
    three_runs(workspace, artifacts)
    with pytest.raises(EvidenceError, match="bucket does not exist"):
        et.prune(workspace, BEFORE, "s3://another/prefix")
    with monkeypatch.context() as wrong:
        wrong.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
        with pytest.raises(EvidenceError, match="signature") as raised:
            et.prune(workspace, BEFORE, s3)
    assert "hunter2" not in str(raised.value) and len(list(workspace.store.glob("2026*"))) == 3
    (archive,) = et.prune(workspace, BEFORE, s3 + "/").archives
    assert archive.url.startswith(f"{s3}/runs-20260418-") and len(list(workspace.store.glob("2026*"))) == 1
    assert et.verify(workspace, public_keys=keys, with_archives=True).ok
    for url in (s3, archive.url):
        result = et.verify_archive(url, public_keys=keys)
        assert (result.ok, [found.sha256 for found in result.archives]) == (True, [archive.sha256])


@pytest.mark.integration
def test_an_object_of_several_parts(s3):
    content, bucket = bytes(range(251)) * 70_000, locations.open_location(s3)
    bucket.put("large.tar.gz", io.BytesIO(content))
    assert sha256(b"".join(bucket.read("large.tar.gz"))) == sha256(content)


# Not forked, since obstore's threads would not be.
KILLED_UPLOAD = """
import os, sys
from evidence_tool.cli.main import main
from evidence_tool.store.retention.locations import Bucket

put, reads = Bucket.put, iter(range(int(sys.argv.pop()), -1, -1))

class Doomed:
    def __init__(self, file):
        self.file = file
    def read(self, size):
        return self.file.read(size) if next(reads) else os.kill(os.getpid(), 9)

Bucket.put = lambda self, name, file: (put(self, name, Doomed(file)), os.kill(os.getpid(), 9))
main()
"""


@pytest.mark.integration
def test_killed_during_and_after_an_upload(local_workspace, artifacts, s3):
    workspace = local_workspace
    three_runs(workspace, artifacts)
    files = run_files(workspace.store)
    command = [sys.executable, "-c", KILLED_UPLOAD, "prune", "--before", BEFORE.isoformat(), "--archive", s3]
    for reads, uploaded in (("1", 0), ("9", 1)):
        assert subprocess.run([*command, reads], cwd=workspace.project_dir).returncode == -9
        assert (run_files(workspace.store), len(locations.open_location(s3).names())) == (files, uploaded)
    assert et.prune(workspace, BEFORE, s3).runs == 2
    assert (et.verify_archive(s3).ok, len(et.verify_archive(s3).archives)) == (True, 1)
