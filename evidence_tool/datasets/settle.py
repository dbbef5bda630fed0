"""From a run's records to dataset states."""

import json
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from evidence_tool.artifacts.model import Project, Run
from evidence_tool.common.times import stamp
from evidence_tool.datasets import catalog, states
from evidence_tool.datasets.catalog import Dataset
from evidence_tool.datasets.history import as_failures, unsound_standings
from evidence_tool.datasets.journal import Journal
from evidence_tool.datasets.states import Standing, State
from evidence_tool.verdict.history import Slot
from evidence_tool.verdict.mending import Renewals
from evidence_tool.verdict.policy import Rule, Terms, terms_for
from evidence_tool.verdict.record import Record, Status
from evidence_tool.verdict.wording import why

_STATES: dict[Status, State] = {
    "passed": "READY",
    "warning": "READY",
    "skipped": "SKIPPED",
    "failed": "FAILED",
}


def register_project(
    changes: Journal, project: Project, policy: Sequence[Rule], as_of: str
) -> dict[str, Terms]:
    """Describe each of the project's assets in the ledger, and give what policy asks of each."""
    terms = {asset.id: terms_for(asset, policy) for asset in project.assets.values()}
    datasets = (
        Dataset.of(asset, terms[asset.id].namespace or project.name, terms[asset.id].partitioned)
        for asset in project.assets.values()
    )
    catalog.save(changes, datasets, as_of)
    return terms


def settle_run(changes: Journal, run: Run, records: list[Record], policy: Sequence[Rule]) -> None:
    finished, started = stamp(run.finished), stamp(run.started)
    terms = register_project(changes, run.project, policy, finished)
    by_slot = {(one.asset_key, one.partition_key): one for one in records if not one.is_dependency}
    renewals = Renewals()
    for slot, old in changes.standings(by_slot).items():
        record, own = by_slot[slot], terms[slot[0]]
        # A late run that was merged with the stored record is as new as that one.
        merged = any(part and part.from_run for part in (record.build, *record.checks))
        evidence = _standing(record, max(finished, old.run_finished_at) if merged else finished, own)
        new = states.settle(old, evidence, started if record.build and not record.build.from_run else None)
        if new != old and not old.producers and new.settled != "SKIPPED":
            changes.pass_through_pending(new)
        changes.change(old, new)
        if not record.blocked:
            renewals.add(run.project.assets[slot[0]], own.partitioned, slot[1], record.build, record.checks)
    _note_mendings(changes, renewals)


def _note_mendings(changes: Journal, renewals: Renewals) -> None:
    changes.flush()
    blocked = unsound_standings(changes.db)
    for old, failure in zip(blocked, as_failures(changes.db, blocked, changes.now), strict=True):
        if (keys := renewals.mend(failure).mended_by) != failure.mended_by:
            changes.amend(replace(old, mended_by=json.dumps(sorted(keys))))


def withdraw(changes: Journal, slots: Iterable[Slot], producer: str) -> None:
    """End a producer's turn. What it left unsettled gets its earlier state back."""
    for old in changes.standings(slots).values():
        changes.change(old, states.withdraw(old, producer))


def _standing(record: Record, run_finished: str, terms: Terms) -> Standing:
    built_at = record.build.finished_at if record.build and record.build.wrote else None
    return Standing(
        record.asset_key,
        record.partition_key,
        _STATES[record.status],
        "evidence",
        record.status,
        record.downstream_decision,
        record.run_id,
        why(record),
        as_of=stamp(record.finished_at),
        run_finished_at=run_finished,
        built_at=stamp(built_at) if built_at else None,
        expires_at=None if terms.ttl is None else stamp((built_at or record.finished_at) + terms.ttl),
    )
