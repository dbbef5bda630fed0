"""Verifies the evidence behind a report, and marks the cells whose evidence has been tampered with."""

from collections import defaultdict
from typing import Any

from evidence_tool.common import partitions
from evidence_tool.review.report_cells import Placed
from evidence_tool.review.report_model import Pool
from evidence_tool.review.report_past import Past
from evidence_tool.store import archive
from evidence_tool.store.verify import Verification, verify
from evidence_tool.store.verify_shown import Damage, Shown, verify_shown
from evidence_tool.store.view import LedgerView
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE


def verified(
    workspace: Workspace, view: LedgerView, past: Past, cells: list[Placed], pool: Pool[Any], everything: bool
) -> Verification:
    """A report of `everything` gets all of `verify`. Any other costs only what its own cells do."""
    whole = None
    if everything:
        whole = verify(workspace) if archive.has_runs(view.db) else Verification()
        if not whole.problems:
            return whole
    records: dict[str, set[Slot]] = defaultdict(set)
    for placed in cells:
        for run_id, asset, key in placed.records:
            records[run_id].add((asset, key))
    ids = [alias for known in view.definitions().values() for alias in (*known.former_ids, known.id)]
    shown, damage = verify_shown(
        workspace, view.db, Shown(records, ids, past.key_range, past.since), past.runs
    )
    if shown.problems:
        _mark(view, cells, damage, pool)
    return whole or shown


def _mark(view: LedgerView, cells: list[Placed], damage: Damage, pool: Pool[Any]) -> None:
    facts, inside = defaultdict(list), set()
    for fact in damage.facts:
        facts[view.evaluator.knowledge.definition(fact.asset).id].append(fact)
    for asset, key, cell, records in cells:  # a day comes after its hours
        problems = [problem for slot in records for problem in damage.records.get(slot, ())]
        problems += [
            fact.problem
            for fact in facts.get(asset, ())
            if WHOLE in (key, fact.first_key) or (fact.first_key <= key + "~" and key <= fact.last_key)
        ]
        if problems or (asset, key) in inside:
            told = tuple(f"{problem.where} {problem.detail}" for problem in problems)
            cell.amend(pool, marks=("tampered",), problems=told)
            inside |= {(asset, outer) for outer in partitions.enclosing(key)}
