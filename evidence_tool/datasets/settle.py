"""From a run's records to dataset states."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from evidence_tool.artifacts.model import Project, Run
from evidence_tool.common.times import stamp
from evidence_tool.datasets import catalog, states
from evidence_tool.datasets.catalog import Dataset
from evidence_tool.datasets.journal import Journal
from evidence_tool.datasets.states import Standing, State
from evidence_tool.store.archive import record_in_run
from evidence_tool.verdict.evidence import brings_failure
from evidence_tool.verdict.history import Slot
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
    for slot, old in changes.standings(by_slot).items():
        record = by_slot[slot]
        evidence = _standing(record, finished, terms[record.asset_key])
        if evidence.age < old.age and record.status == "failed" and old.basis == "evidence":
            newer = record_in_run(changes.db, *slot, old.run_id or "")
            if newer and brings_failure(record, newer):
                evidence = replace(evidence, as_of=old.as_of, run_finished_at=old.run_finished_at)
        # Tests alone do not end a rebuild: they may have run on the table as it was.
        produced = (
            record.build.from_run is None if record.build else not run.project.assets[slot[0]].has_build
        )
        new = states.settle(old, evidence, started if produced else None)
        if new != old and not old.producers and new.settled != "SKIPPED":
            changes.pass_through_pending(new)
        changes.change(old, new)


def withdraw(changes: Journal, slots: Iterable[Slot], producer: str) -> None:
    """End a producer's turn. What it left unsettled gets its earlier state back."""
    for old in changes.standings(slots).values():
        changes.change(old, states.withdraw(old, producer))


def _standing(record: Record, run_finished: str, terms: Terms) -> Standing:
    build = record.build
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
        built_at=stamp(build.finished_at) if build and build.wrote else None,
        expires_at=None if terms.ttl is None else stamp(record.finished_at + terms.ttl),
    )
