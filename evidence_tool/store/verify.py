"""Whether the store and the ledger still hold what was written. docs/audit.md says what that proves."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, select

from evidence_tool.common.errors import EvidenceError
from evidence_tool.store import tables
from evidence_tool.store.archive import CHAIN_START, link
from evidence_tool.store.bundle import INDEX_FILE, file_name, sha256, unpack_index, unpack_record
from evidence_tool.store.folders import store_id
from evidence_tool.store.ledger import fetch
from evidence_tool.store.workspace import Workspace

_runs, _records, _states = tables.runs.c, tables.records.c, tables.states.c


class Problem(Struct):
    kind: str  # edited, missing, extra, chain, state or head
    where: str
    detail: str


class Verification(Struct):
    ok: bool = False
    head: str = CHAIN_START
    runs: int = 0
    records: int = 0
    runs_elsewhere: int = 0  # written by other hosts: only the ledger's copies were checked
    problems: list[Problem] = []


def verify(workspace: Workspace, head: str | None = None) -> Verification:
    """Check every digest and the chain. `head`, kept from an earlier call, must still be on the chain."""
    if head is not None and not re.fullmatch(r"[0-9a-f]{64}", head := head.strip().lower()):
        raise EvidenceError("--head takes the 64 hexadecimal digits that an earlier `verify` printed.")
    store, ledger = workspace.store, workspace.ledger
    # Folders are listed first: a run that is written meanwhile is then not taken for an extra one.
    present = _entries(store)
    with ledger.read() as db:
        runs = db.execute(
            select(_runs.position, _runs.run_id, _runs.chain, _runs.store_id).order_by(_runs.position)
        ).all()
        result = Verification(runs=len(runs), problems=list(_unfounded(db)))
    own_id, heads, stored_head = store_id(store), {CHAIN_START}, CHAIN_START
    for number, run in enumerate(runs, 1):
        workspace.progress(f"Verifying run {number:,} of {len(runs):,}")
        with ledger.read() as db:  # one at a time, so that writers are not kept waiting
            index_body = db.scalar(select(_runs.index_body).where(_runs.position == run.position)) or b""
            rows = db.execute(select(tables.records).where(_records.run_id == run.run_id)).all()
        if link(stored_head, run.run_id, index_body) != run.chain:
            detail = "does not follow the run before it: a run was removed, reordered or edited"
            result.problems.append(Problem("chain", run.run_id, detail))
        stored_head, result.head = run.chain, link(result.head, run.run_id, index_body)
        heads.add(result.head)
        index = unpack_index(index_body)
        digests = index.records if index else {}
        result.records += len(digests)
        result.problems += _ledger_problems(run.run_id, digests, rows)
        if run.store_id in (None, own_id) or run.run_id in present:
            result.problems += _folder_problems(
                store / run.run_id, digests | {INDEX_FILE: sha256(index_body)}
            )
        else:
            result.runs_elsewhere += 1
    for name in sorted(present - {run.run_id for run in runs}):
        detail = "is not in the ledger. If a `generate` was killed, run it again"
        result.problems.append(Problem("extra", str(store / name), detail))
    if head and head not in heads:
        result.problems.append(
            Problem("head", head, "is not on the chain: runs up to it were removed or changed")
        )
    if not runs and not result.problems:
        raise EvidenceError(f"The ledger {ledger.name} holds no runs to verify. Check --store and --ledger.")
    result.ok = not result.problems
    return result


def _entries(store: Path) -> set[str]:
    found = store.iterdir() if store.is_dir() else ()
    return {
        one.name for one in found if not one.name.startswith(".") and (one.is_dir() or one.suffix == ".json")
    }


def _compare(expected: dict[str, str], found: dict[str, str], prefix: str) -> Iterator[Problem]:
    for name in sorted(expected.keys() | found.keys()):
        if name not in found:
            yield Problem("missing", prefix + name, "is in the run's index, and is gone")
        elif name not in expected:
            yield Problem("extra", prefix + name, "is not in the run's index")
        elif expected[name] != found[name]:
            yield Problem("edited", prefix + name, "differs from its digest")


def _ledger_problems(run_id: str, digests: dict[str, str], rows: Any) -> Iterator[Problem]:
    found = {}
    for row in rows:
        name, digest = file_name(row.path), sha256(row.body)
        if digest == digests.get(name):
            record = unpack_record(row.body)
            told = (record.asset_key, record.partition_key, record.status, record.downstream_decision)
            digest = digest if told == (row.asset, row.partition, row.status, row.decision) else ""
        found[name] = "" if name in found else digest
    return _compare(digests, found, f"the ledger's copy of {run_id}/")


def _folder_problems(folder: Path, digests: dict[str, str]) -> Iterator[Problem]:
    if not folder.is_dir():
        return iter([Problem("missing", str(folder), "is in the ledger, and is gone")])
    try:
        found = {one.name: sha256(one.read_bytes()) if one.is_file() else "" for one in folder.iterdir()}
    except OSError as error:
        raise EvidenceError(
            f"{error.filename} cannot be read: {error.strerror}. Check its permissions."
        ) from error
    return _compare(digests, found, f"{folder}/")


def _unfounded(db: Connection) -> Iterator[Problem]:
    """Records with no run, and states that say more than their record."""
    for (run_id,) in fetch(
        db, select(_records.run_id).distinct().where(_records.run_id.not_in(select(_runs.run_id)))
    ):
        yield Problem("extra", f"the ledger's copy of {run_id}", "belongs to no run on the chain")
    same = (
        (_states.asset == _records.asset)
        & (_states.partition == _records.partition)
        & (_states.run_id == _records.run_id)
    )
    differs = (
        _records.status.is_distinct_from(_states.status)
        | _records.decision.is_distinct_from(_states.decision)
        | (_states.settled.in_(("READY", "CONSUMED")) & _records.status.in_(("failed", "skipped")))
    )
    query = select(_states.asset, _states.partition).outerjoin(tables.records, same)
    for asset, partition in fetch(db, query.where(_states.basis == "evidence", differs)):
        yield Problem("state", f"{asset} at {partition}", "has a state that no stored record supports")
