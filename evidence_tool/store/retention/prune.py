"""Moving old run folders into archives.

Each archive is written, read back, and recorded as a fact, and only then are its folders removed. A kill
between any two steps leaves every run in the store, in an archive that the ledger names, or in both.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from msgspec import Struct
from sqlalchemy import select

from evidence_tool.common.environment import SIGNING_KEY
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import count
from evidence_tool.common.times import utc
from evidence_tool.store import archive as copies
from evidence_tool.store import facts, tables
from evidence_tool.store.bundle import INDEX_FILE, sha256, unpack_index
from evidence_tool.store.folders import flush_folder, store_id
from evidence_tool.store.ledger import Db
from evidence_tool.store.problems import Problem
from evidence_tool.store.retention.archives import ArchivedRun, ArchiveWriter
from evidence_tool.store.retention.locations import SUFFIX, Folder, Location, open_location
from evidence_tool.store.retention.verify import Archive, read_archive
from evidence_tool.store.rows import stream
from evidence_tool.store.signing.signatures import last_signed
from evidence_tool.store.transaction import transaction
from evidence_tool.store.verify import copy_problems, folder_problems, inflated
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.facts import Pruned, RunRecorded

# An archive is closed when it reaches either, which bounds memory and what a kill makes us do again.
RECORDS_PER_ARCHIVE, RUNS_PER_ARCHIVE = 25_000, 1000

_REMOVING = ".pruned-"
_facts, _runs, _signatures = tables.facts.c, tables.runs.c, tables.signatures.c


class Pruning(Struct):
    ok: bool = True
    dry_run: bool = False
    runs: int = 0  # that were pruned, or would be
    records: int = 0
    archives: list[Archive] = []  # those that this call wrote
    problems: list[Problem] = []  # of the runs that were left, since they are not as they were written


class _OldRun(NamedTuple):
    run_id: str
    chain: str  # as its fact has it
    signature: str | None


class _Checked(NamedTuple):
    run: ArchivedRun
    index_body: bytes


def prune(workspace: Workspace, before: datetime, archive: Path | str, *, dry_run: bool = False) -> Pruning:
    """Move the folders of the runs that finished before that time into archives at a folder or an S3 URL."""
    location = open_location(archive)
    if isinstance(location, Folder) and location.path.is_relative_to(workspace.store.resolve()):
        raise EvidenceError(f"--archive is inside the store {workspace.store}. Choose a folder outside it.")
    with workspace.ledger.read() as db:
        if not copies.has_runs(db):
            raise EvidenceError(
                f"The ledger {workspace.ledger.name} holds no runs to prune. Check --store and --ledger."
            )
        if not (dry_run or workspace.signing_key) and last_signed(db):
            raise EvidenceError(f"This ledger is signed, so its archives must be too. Set {SIGNING_KEY}.")
    pruner = _Pruner(workspace, location, utc(before))
    if dry_run:
        pruner.count()
    else:
        with _only_pruner(workspace.store):
            pruner.run()
    pruner.result.ok = not pruner.result.problems
    return pruner.result


class _Pruner:
    def __init__(self, workspace: Workspace, location: Location, before: datetime) -> None:
        self._workspace, self._location, self._before = workspace, location, before
        self._store, self._store_id = workspace.store, store_id(workspace.store)
        self._intact: dict[str, bool] = {}  # earlier archives, by their digest
        self.result = Pruning(archives=[], problems=[])

    def count(self) -> None:
        self.result.dry_run = True
        for run in self._old_runs()[0]:
            self._check(run)

    def run(self) -> None:
        for left in self._store.glob(f"{_REMOVING}*"):  # by a kill
            _delete(left)
        runs, pruned = self._old_runs()
        to_pack = []
        for run in runs:
            if run.run_id not in pruned or not self._is_intact(pruned[run.run_id]):
                to_pack.append(run)
            elif self._check(run):
                self._remove([run.run_id])
        remaining = iter(to_pack)
        while self._archive_some(remaining):
            pass

    def _old_runs(self) -> tuple[list[_OldRun], dict[str, Pruned]]:
        """Those with no archive yet, and those whose folder is still here. Also what was pruned before."""
        query = (
            select(_facts.body, _facts.packed, _signatures.envelope)
            .outerjoin(tables.signatures, _signatures.position == _facts.position)
            .where(facts.IS_RUN)
            .order_by(_facts.position)
        )
        with self._workspace.ledger.read() as db:
            pruned, runs = facts.pruned(db), []
            for row in stream(db, query):
                fact: RunRecorded = facts.decode(row.body, row.packed)
                if fact.at < self._before and (
                    fact.run_id not in pruned or (self._store / fact.run_id).exists()
                ):
                    runs.append(_OldRun(fact.run_id, fact.run_chain, row.envelope))
        return runs, pruned

    def _is_intact(self, fact: Pruned) -> bool:
        """Whether an earlier archive is at this location, and still what was recorded."""
        if fact.sha256 not in self._intact:
            name, digest = Path(fact.archive).name, hashlib.sha256()
            if self._location.url(name) == fact.archive:
                try:
                    for chunk in self._location.read(name):
                        digest.update(chunk)
                except EvidenceError:
                    pass  # its runs are packed again
            self._intact[fact.sha256] = digest.hexdigest() == fact.sha256
        return self._intact[fact.sha256]

    def _check(self, run: _OldRun) -> _Checked | None:
        """None for a run that `verify` would name. It stays, since pruning would hide what is wrong."""
        self._workspace.progress(f"Pruning {run.run_id}, after {count(self.result.runs, 'run')}")
        with self._workspace.ledger.read() as db:
            row = db.execute(select(tables.runs).where(_runs.run_id == run.run_id)).first()
            index_body, previous = (
                (inflated(row.index_body), _link_before(db, row.position)) if row else (b"", "")
            )
            index = unpack_index(index_body)
            if not row or not index or copies.link(previous, run.run_id, index_body) != run.chain:
                detail = "is not the run that the facts say was recorded"
                self.result.problems.append(Problem("chain", run.run_id, detail))
                return None
            problems = list(copy_problems(db, run.run_id, index.records))
        folder = self._store / run.run_id
        if row.store_id in (None, self._store_id) or folder.exists():
            problems += folder_problems(folder, index.records | {INDEX_FILE: sha256(index_body)})
        self.result.problems += problems
        if problems:
            return None
        self.result.runs += 1
        self.result.records += len(index.records)
        return _Checked(ArchivedRun(run.run_id, previous, run.chain, run.signature), index_body)

    def _archive_some(self, runs: Iterator[_OldRun]) -> bool:
        """Make one archive from the next runs. False if none was left."""
        with tempfile.TemporaryFile() as file:
            with ArchiveWriter(file) as writer:
                for checked in filter(None, map(self._check, runs)):
                    # From the ledger's copies, which a run of another host has too.
                    with self._workspace.ledger.read() as db:
                        writer.add(
                            checked.run, checked.index_body, copies.files_of_run(db, checked.run.run_id)
                        )
                    if writer.records >= RECORDS_PER_ARCHIVE or len(writer.runs) >= RUNS_PER_ARCHIVE:
                        break
                if not writer.runs:
                    return False
                writer.finish(self._workspace.signing_key)
            run_ids = [run.run_id for run in writer.runs]
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            name = f"runs-{min(run_ids)[:8]}-{max(run_ids)[:8]}-{digest[:16]}{SUFFIX}"
            self._workspace.progress(f"Writing {name}")
            file.seek(0)
            self._location.put(name, file)
        self._record(self._read_back(name, digest), run_ids)
        self._remove(run_ids)
        return True

    def _read_back(self, name: str, digest: str) -> Archive:
        self._workspace.progress(f"Reading back {name}")
        archive, problems = read_archive(self._location, name)
        if problems or archive.sha256 != digest:
            raise EvidenceError(
                f"{archive.url} did not read back as it was written, so its runs stay in the store. "
                "Check that storage, and run `prune` again."
            )
        return archive

    def _record(self, archive: Archive, run_ids: list[str]) -> None:
        with transaction(self._workspace) as ledger:
            fact = Pruned(
                at=ledger.now, by=ledger.actor, archive=archive.url, sha256=archive.sha256, run_ids=run_ids
            )
            ledger.append([fact])
        self.result.archives.append(archive)

    def _remove(self, run_ids: list[str]) -> None:
        """Each is hidden in one step first, so that no half of a folder is ever seen."""
        here = [run_id for run_id in run_ids if (self._store / run_id).exists()]
        hidden = [(self._store / run_id).rename(self._store / f"{_REMOVING}{run_id}") for run_id in here]
        flush_folder(self._store)
        for folder in hidden:
            _delete(folder)


def _link_before(db: Db, position: int) -> str:
    query = select(_runs.chain).where(_runs.position < position).order_by(_runs.position.desc()).limit(1)
    return db.scalar(query) or facts.CHAIN_START


def _delete(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)


@contextmanager
def _only_pruner(store: Path) -> Iterator[None]:
    store.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(store / ".prune.lock").acquire(blocking=False)
    except Timeout:
        raise EvidenceError(f"Another `prune` is at work on {store}. Wait until it ends.") from None
    with held:
        yield
