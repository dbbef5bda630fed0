"""Whether the store and the ledger still hold what was written. docs/audit.md says what that proves."""

import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from sqlalchemy import select

from evidence_tool.common.errors import EvidenceError
from evidence_tool.store import archive, facts, tables
from evidence_tool.store.bundle import INDEX_FILE, sha256, unpack_index
from evidence_tool.store.facts import CHAIN_START, FactRow
from evidence_tool.store.folders import store_id
from evidence_tool.store.ledger import Db
from evidence_tool.store.problems import Problem as Problem
from evidence_tool.store.problems import compare_digests
from evidence_tool.store.retention.verify import recorded_archive_problems
from evidence_tool.store.rows import fetch
from evidence_tool.store.verify_caches import stale_caches
from evidence_tool.store.verify_signatures import Signing, check_signatures, read_public_keys
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.facts import RunRecorded

_FACTS_AT_ONCE = 5000

_runs, _blocks = tables.runs.c, tables.record_blocks.c


class Verification(Struct):
    ok: bool = False
    head: str = CHAIN_START
    runs: int = 0
    records: int = 0
    runs_elsewhere: int = 0  # written by other hosts: only the ledger's copies were checked
    problems: list[Problem] = []
    facts: int = 0
    runs_archived: int = 0  # pruned, so that they have no folder
    signing: Signing | None = None  # None unless public keys were given


def verify(
    workspace: Workspace,
    head: str | None = None,
    *,
    public_keys: Sequence[Path | str] = (),
    signed_after: str | None = None,
    with_archives: bool = False,
) -> Verification:
    """Check every digest, both chains and the caches. An earlier call's `head` must still be on a chain.

    With `public_keys`, each fact since signing began, or after the head `signed_after`, must be signed.
    """
    head, signed_after = _parse_head(head, "--head"), _parse_head(signed_after, "--signed-after")
    keys = read_public_keys(public_keys)
    if signed_after and not keys:
        raise EvidenceError("--signed-after checks signatures, so it needs --public-key.")
    # Folders are listed first: a run that is written meanwhile is then not taken for an extra one.
    present, result = _entries(workspace.store), Verification(problems=[])
    with workspace.ledger.read() as db:
        run_links = _verify_runs(workspace, db, present, result)
        found_head, recorded_runs = _verify_facts(workspace, db, head, result)
        result.problems += _unmatched_runs(run_links, recorded_runs)
        if not any(problem.where.startswith("fact ") for problem in result.problems):
            workspace.progress("Working out the states from the facts")
            result.problems += [Problem("state", *found) for found in stale_caches(db, workspace.clock.now())]
        if keys:
            workspace.progress("Verifying the signatures")
            result.signing, unsigned = check_signatures(db, keys, signed_after)
            result.problems += unsigned
    result.problems = without_pruned(workspace, result.problems)
    if with_archives and not any(problem.where.startswith("fact ") for problem in result.problems):
        result.problems += recorded_archive_problems(workspace, keys)
    if head and not found_head and head not in (CHAIN_START, *run_links.values()):
        result.problems.append(
            Problem("head", head, "is not on the chain: what led up to it was removed or changed")
        )
    if not (result.runs or result.facts or result.problems):
        raise EvidenceError(
            f"The ledger {workspace.ledger.name} holds no runs to verify. Check --store and --ledger."
        )
    result.ok = not result.problems
    return result


def without_pruned(workspace: Workspace, problems: list[Problem]) -> list[Problem]:
    """Less those about folders that `prune` has taken. Looked up afresh, since it may have run meanwhile."""
    if not any(problem.kind == "missing" for problem in problems):
        return problems
    with workspace.ledger.read() as db:
        taken = {str(workspace.store / run_id) for run_id in _pruned_runs(db)}
    return [problem for problem in problems if problem.kind != "missing" or problem.where not in taken]


def _pruned_runs(db: Db) -> set[str]:
    try:
        return set(facts.pruned(db))
    except EvidenceError:
        return set()  # a damaged fact, which the check of the chain names


def _parse_head(text: str | None, option: str) -> str | None:
    if text is not None and not re.fullmatch(r"[0-9a-f]{64}", text := text.strip().lower()):
        raise EvidenceError(f"{option} takes the 64 hexadecimal digits that an earlier `verify` printed.")
    return text


def _verify_runs(workspace: Workspace, db: Db, present: set[str], result: Verification) -> dict[str, str]:
    """Gives each run's link in the chain of runs, as worked out afresh."""
    store, own_id, pruned = workspace.store, store_id(workspace.store), _pruned_runs(db)
    runs = fetch(
        db, select(_runs.position, _runs.run_id, _runs.chain, _runs.store_id).order_by(_runs.position)
    )
    links: dict[str, str] = {}
    stored_link = link = CHAIN_START
    for result.runs, run in enumerate(runs, 1):
        workspace.progress(f"Verifying run {result.runs:,} of {len(runs):,}")
        index_body = inflated(db.scalar(select(_runs.index_body).where(_runs.position == run.position)))
        if archive.link(stored_link, run.run_id, index_body) != run.chain:
            detail = "does not follow the run before it: a run was removed, reordered or edited"
            result.problems.append(Problem("chain", run.run_id, detail))
        stored_link, link = run.chain, archive.link(link, run.run_id, index_body)
        links[run.run_id] = link
        index = unpack_index(index_body)
        digests = index.records if index else {}
        result.records += len(digests)
        result.problems += copy_problems(db, run.run_id, digests)
        if run.run_id in pruned and run.run_id not in present:
            result.runs_archived += 1
        elif run.store_id in (None, own_id) or run.run_id in present:
            result.problems += folder_problems(store / run.run_id, digests | {INDEX_FILE: sha256(index_body)})
        else:
            result.runs_elsewhere += 1
    for name in sorted(present - links.keys()):
        detail = "is not in the ledger. If a `generate` was killed, the next one clears this up"
        result.problems.append(Problem("extra", str(store / name), detail))
    for (run_id,) in fetch(
        db, select(_blocks.run_id).distinct().where(_blocks.run_id.not_in(select(_runs.run_id)))
    ):
        result.problems.append(
            Problem("extra", f"the ledger's copy of {run_id}", "belongs to no run on the chain")
        )
    return links


def _verify_facts(
    workspace: Workspace, db: Db, head: str | None, result: Verification
) -> tuple[bool, dict[str, str]]:
    """Gives whether `head` is on the chain, and the link that each run had when it was recorded."""
    position, stored_link, found_head, runs = 0, CHAIN_START, False, {}
    while rows := facts.rows_after(db, position, _FACTS_AT_ONCE):
        workspace.progress(f"Verifying fact {result.facts + 1:,}")
        for row in rows:
            said = (row.recorded_at, row.actor, row.packed or (row.body or "").encode())
            follows = facts.link(stored_link, *said) == row.chain
            result.head = (
                row.chain if follows and stored_link == result.head else facts.link(result.head, *said)
            )
            if not follows:
                kind = "edited" if row.position == position + 1 else "chain"
                detail = "does not follow the fact before it: a fact was edited, removed or reordered"
                result.problems.append(Problem(kind, _name(row), detail))
            elif facts.index_of(fact := facts.decode(row.body, row.packed)) != (
                row.type,
                row.subject,
                row.first_key,
                row.last_key,
                row.at,
            ):
                result.problems.append(Problem("edited", _name(row), "is filed under what it does not say"))
            elif isinstance(fact, RunRecorded):
                runs[fact.run_id] = fact.run_chain
            position, stored_link, found_head = row.position, row.chain, found_head or result.head == head
        result.facts += len(rows)
    return found_head, runs


def _unmatched_runs(links: dict[str, str], recorded: dict[str, str]) -> Iterator[Problem]:
    """The first run on which the two chains disagree. All later ones then do."""
    for run_id in {**recorded, **links}:
        if links.get(run_id) != recorded.get(run_id):
            yield Problem("chain", run_id, "is not the run that the facts say was recorded")
            return


def _name(row: FactRow) -> str:
    return f"fact {row.position} ({row.type}, {(row.subject or '').strip()})"


def inflated(packed: bytes | None) -> bytes:
    try:
        return zlib.decompress(packed or b"")
    except (zlib.error, TypeError):
        return b""


def _entries(store: Path) -> set[str]:
    found = store.iterdir() if store.is_dir() else ()
    return {
        path.name
        for path in found
        if not path.name.startswith(".") and (path.is_dir() or path.suffix == ".json")
    }


def copy_problems(db: Db, run_id: str, digests: dict[str, str]) -> Iterator[Problem]:
    where, found = f"the ledger's copy of {run_id}/", {}
    for (packed,) in fetch(db, select(_blocks.packed).where(_blocks.run_id == run_id)):
        if (block := archive.unpack_block(packed)) is None:
            return iter([Problem("edited", where, "cannot be read")])
        for name, body in block.items():
            found[name] = "" if name in found else sha256(body)
    return compare_digests(digests, found, where)


def folder_problems(folder: Path, digests: dict[str, str]) -> Iterator[Problem]:
    found = {}
    try:
        found = {path.name: sha256(path.read_bytes()) if path.is_file() else "" for path in folder.iterdir()}
    except OSError as error:
        if folder.is_dir():
            raise EvidenceError(
                f"{error.filename} cannot be read: {error.strerror}. Check its permissions."
            ) from error
    if not folder.is_dir():  # asked last, since `prune` may take it while it is read
        return iter([Problem("missing", str(folder), "is in the ledger, and is gone")])
    return compare_digests(digests, found, f"{folder}/")
