"""`verify` for just the records and facts behind a report, at a cost that does not grow with history.

It does not work out the states again, which takes every fact.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field
from sqlalchemy import ColumnElement, func, select

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import stamp
from evidence_tool.store import archive, facts, tables
from evidence_tool.store.archive import RecordReader
from evidence_tool.store.bundle import INDEX_FILE, file_name, sha256, unpack_index
from evidence_tool.store.facts import CHAIN_START
from evidence_tool.store.folders import store_id
from evidence_tool.store.history import RecordedRun, names_one_of
from evidence_tool.store.ledger import Db
from evidence_tool.store.problems import Problem
from evidence_tool.store.rows import among
from evidence_tool.store.verify import Verification, inflated
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.facts import Described, ProjectDescribed, RunRecorded
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.knowledge import KeyRange
from evidence_tool.verdict.record import report_path

_facts, _runs = tables.facts.c, tables.runs.c
_BROKEN_LINK = "does not follow the {0} before it: a {0} was edited, removed or reordered"


class Shown(NamedTuple):
    records: Mapping[str, Collection[Slot]]  # by run
    assets: Collection[str]
    keys: KeyRange | None
    since: datetime  # for the facts about a whole table


class DamagedFact(NamedTuple):
    asset: str
    first_key: str
    last_key: str
    problem: Problem


class Damage(Struct):
    """Where the problems are."""

    records: dict[tuple[str, str, str], list[Problem]] = field(default_factory=lambda: defaultdict(list))
    facts: list[DamagedFact] = []


def verify_shown(
    workspace: Workspace, db: Db, shown: Shown, runs: Mapping[str, RecordedRun]
) -> tuple[Verification, Damage]:
    result, damage = Verification(problems=[]), Damage()
    for result.runs, (run_id, slots) in enumerate(sorted(shown.records.items()), 1):
        workspace.progress(f"Verifying run {result.runs:,} of {len(shown.records):,}")
        result.records += len(slots)
        found = list(_run_problems(workspace.store, db, run_id, slots, runs.get(run_id), result))
        if any(problem.kind == "missing" for problem, _ in found) and _is_pruned(workspace, run_id):
            found = [(problem, touched) for problem, touched in found if problem.kind != "missing"]
            result.runs_archived += 1
        for problem, touched in found:
            result.problems.append(problem)
            for slot in touched:
                damage.records[run_id, *slot].append(problem)
    for condition in _conditions(shown):
        damage.facts += _damaged_facts(db, condition, result)
    named = {fact.problem.where: fact.problem for fact in damage.facts}
    result.problems += named.values()
    last, result.head = facts.head(db)
    if db.scalar(select(func.count()).select_from(tables.facts)) != last:
        result.problems.append(Problem("chain", "the ledger's facts", "have a gap: a fact was removed"))
    result.ok = bool(result.runs or result.facts) and not result.problems
    return result, damage


def _is_pruned(workspace: Workspace, run_id: str) -> bool:
    """Looked up afresh, since `prune` may have run meanwhile."""
    with workspace.ledger.read() as db:
        return run_id in facts.pruned(db) and not (workspace.store / run_id).exists()


def _run_problems(
    store: Path, db: Db, run_id: str, slots: Collection[Slot], fact: RecordedRun | None, result: Verification
) -> Iterator[tuple[Problem, Collection[Slot]]]:
    """Each with the records that it puts in doubt."""
    query = select(_runs.position, _runs.chain, _runs.store_id, _runs.index_body)
    run = db.execute(query.where(_runs.run_id == run_id)).first()
    index_body = inflated(run.index_body) if run else b""
    if run is None or (index := unpack_index(index_body)) is None:
        yield Problem("chain", run_id, "is not on the chain, or its index cannot be read"), slots
        return
    previous = db.scalar(select(_runs.chain).where(_runs.position == run.position - 1)) or CHAIN_START
    if archive.link(previous, run_id, index_body) != run.chain:
        yield Problem("chain", run_id, _BROKEN_LINK.format("run")), slots
    elif fact is None or fact.fact.run_chain != run.chain:
        yield Problem("chain", run_id, "is not the run that the facts say was recorded"), slots
    folder, reader = store / run_id, RecordReader(db)
    has_folder = folder.is_dir()
    if has_folder:
        yield from ((found, slots) for found in _compare(folder / INDEX_FILE, sha256(index_body)))
    elif run.store_id in (None, store_id(store)):
        yield Problem("missing", str(folder), "is in the ledger, and is gone"), slots
    else:
        result.runs_elsewhere += 1
    for slot in sorted(slots):
        name = file_name(report_path(run_id, *slot))
        digest = index.records.get(name, sha256(b""))  # the run may have written no record of it
        if _copy_digest(reader, run_id, slot) != digest:
            yield (
                Problem("edited", f"the ledger's copy of {run_id}/{name}", "differs from its digest"),
                [slot],
            )
        if has_folder and name in index.records:
            yield from ((found, [slot]) for found in _compare(folder / name, digest))


def _copy_digest(reader: RecordReader, run_id: str, slot: Slot) -> str | None:
    try:
        return sha256(reader.body(run_id, *slot) or b"")
    except EvidenceError:
        return None


def _compare(path: Path, digest: str) -> Iterator[Problem]:
    try:
        if sha256(path.read_bytes()) != digest:
            yield Problem("edited", str(path), "differs from its digest")
    except (FileNotFoundError, IsADirectoryError):
        yield Problem("missing", str(path), "is in the run's index, and is gone")
    except OSError as error:
        raise EvidenceError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error


def _conditions(shown: Shown) -> Iterator[ColumnElement[bool]]:
    """For the facts that the cells were worked out from. Of a project's descriptions, that is the last."""
    yield facts.of_kind(RunRecorded) | facts.of_kind(Described)
    newest = select(func.max(_facts.position)).where(facts.of_kind(ProjectDescribed)).group_by(_facts.subject)
    yield _facts.position.in_(newest.correlate(None))
    own = among(_facts.subject, shown.assets)
    yield facts.promoting(shown.assets)
    # A table with no partitions shows its newest fact, and what people and producers have said.
    of_table = own & names_one_of(KeyRange(WHOLE, WHOLE))
    last = select(func.max(_facts.position)).where(of_table).group_by(_facts.subject)
    yield _facts.position.in_(last.correlate(None))
    yield of_table & _facts.packed.is_(None) & (_facts.at >= stamp(shown.since))
    if shown.keys:
        yield own & names_one_of(shown.keys) & (_facts.first_key != WHOLE)


def _damaged_facts(db: Db, condition: ColumnElement[bool], result: Verification) -> Iterator[DamagedFact]:
    before = tables.facts.alias("before")
    link = select(before.c.chain).where(before.c.position == _facts.position - 1).scalar_subquery()
    query = select(tables.facts, link.label("previous")).where(condition)
    for row in db.execute(query.execution_options(yield_per=2000)):
        result.facts += 1
        stored = row.packed or (row.body or "").encode()
        if facts.link(row.previous or CHAIN_START, row.recorded_at, row.actor, stored) != row.chain:
            where = f"fact {row.position} ({row.type}, {row.subject.strip()})"
            problem = Problem("edited", where, _BROKEN_LINK.format("fact"))
            if row.type == "promoted":  # which is filed under no key
                yield DamagedFact(row.subject.split(" ", 2)[-1], WHOLE, WHOLE, problem)
            else:
                yield DamagedFact(row.subject, row.first_key, row.last_key, problem)
