"""Gathers from the ledger what happened to each cell of a report."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.review import report_history as happenings
from evidence_tool.review.report_columns import Columns
from evidence_tool.review.report_history import Happening
from evidence_tool.review.report_model import Use
from evidence_tool.review.report_waivers import WaiverStatus
from evidence_tool.store import facts, history
from evidence_tool.store.history import RecordedRun, StateChange
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import DAWN, AssetFact, Hold, Lift, Measured, Profiled, Recall, Report, Work
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE, covers
from evidence_tool.verdict.knowledge import KeyRange
from evidence_tool.verdict.record import Check, Record

RecordSlot = tuple[str, str, str]  # a run, an asset and a partition

_MOST_USES = 20  # in one history: a table with no partitions is consumed every day


class Past:
    """A table with no partitions has one cell. Its history starts with the report's first partition."""

    def __init__(self, view: LedgerView, columns: Columns, waivers: list[WaiverStatus]) -> None:
        self._view = view
        keyed = [key for key in columns.keys if key != WHOLE]
        self.key_range = KeyRange(min(keyed), max(keyed, key=lambda key: key + "~")) if keyed else None
        self.runs = history.recorded_runs(view.db)
        self.since = DAWN if columns.is_everything else self._start()
        self.archives = {run_id: fact.archive for run_id, fact in facts.pruned(view.db).items()}
        self._runs_at: dict[str, list[RecordedRun]] = defaultdict(list)
        for run in self.runs.values():
            self._runs_at[run.recorded_at].append(run)
        self._waivers: dict[str, list[WaiverStatus]] = defaultdict(list)
        for status in waivers:
            self._waivers[view.evaluator.knowledge.definition(status.waiver.asset).id].append(status)
        self._uses = self._read_uses()
        self._changes: dict[Slot, list[StateChange]] = {}
        self._of_table: dict[str, list[AssetFact]] = {}

    def load(self, definitions: list[Definition]) -> None:
        """Fetch together what these assets' cells will need, in place of what earlier ones did."""
        view, ranges = self._view, [KeyRange(WHOLE, WHOLE)]
        owners = {alias: known.id for known in definitions for alias in (*known.former_ids, known.id)}
        if self.key_range:
            first, last = self.key_range
            ranges += [
                KeyRange(first, last + "~"),
                *(KeyRange(key, key) for key in partitions.enclosing(first)),
            ]
        self._changes = {}
        for keys in ranges:
            since = self.since if keys.first == WHOLE else DAWN
            self._changes |= history.state_changes(view.db, owners, keys, since, view.recorded_by)
        self._of_table = defaultdict(list)
        kinds = (Report, Hold, Recall, Lift)
        for fact in facts.about(view.db, owners, ranges[0], self.since, view.recorded_by, kinds):
            if WHOLE in fact.keys:
                self._of_table[owners[fact.asset]].append(fact)

    def record(self, work: Work, key: str, read: dict[RecordSlot, Record | None]) -> Record | None:
        """The work's record, which is noted in `read`."""
        slot = (work.run_id, work.asset, key if key in work.keys or not work.keys else work.keys[-1])
        if slot not in read:
            read[slot] = self._read(slot)
        return read[slot]

    def results(self, asset: str, key: str) -> Iterator[tuple[str, Check]]:
        """At least the cell's failed checks, of any time, each with the partition that its run names."""
        if key == WHOLE:
            runs = {
                change.run_id for change in self._changes.get((asset, key), ()) if change.state == "FAILED"
            }
            records = (self._read((run_id, asset, key)) for run_id in runs if run_id)
            yield from ((key, check) for record in records if record for check in record.checks)
            return
        for fact_key, fact in self._view.evaluator.knowledge.covering(asset, key):
            if isinstance(fact, Work):
                yield from (
                    (fact_key, check) for check in (*fact.checks, *fact.partition_checks.get(fact_key, ()))
                )

    def uses(self, asset: str, key: str) -> list[Use]:
        if not self._uses:
            return []
        return [
            use for period in (key, *partitions.enclosing(key)) for use in self._uses.get((asset, period), ())
        ]

    def about(
        self, definition: Definition, key: str, read: dict[RecordSlot, Record | None]
    ) -> list[Happening]:
        found = [
            happening if fact_key == key else happening._replace(partition=fact_key)
            for fact_key, happening in self._named(definition, key, read)
        ]
        return found + [happenings.of_use(use) for use in self.uses(definition.id, key)[-_MOST_USES:]]

    def _named(
        self, definition: Definition, key: str, read: dict[RecordSlot, Record | None]
    ) -> Iterator[tuple[str, Happening]]:
        """Each with the partition that it names."""
        asset = definition.id
        named = self._view.evaluator.knowledge.covering(asset, key) if key != WHOLE else []
        works = {fact.run_id: (fact_key, fact) for fact_key, fact in named if isinstance(fact, Work)}
        for fact_key, work in works.values():
            if (record := self.record(work, fact_key, read)) and work.run_id in self.runs:
                yield fact_key, happenings.of_run(work, record, self.runs[work.run_id])
        for fact_key, fact in named + [(WHOLE, fact) for fact in self._of_table.get(asset, ())]:
            if statement := happenings.of_statement(fact):
                yield fact_key, statement
        for fact_key, version in self._versions(asset, key, named):
            if version.replaced:
                yield fact_key, happenings.of_restatement(version, version.replaced)
        for fact_key in (key, *partitions.enclosing(key)):
            changes = [
                change
                for name in (*definition.former_ids, asset)
                for change in self._changes.get((name, fact_key), ())
            ]
            if fact_key == WHOLE:
                changes = happenings.without_quiet_nights(changes)
            yield from ((fact_key, happenings.of_change(change, self._cause(change))) for change in changes)
            if changes:
                break
        for status in self._waivers.get(asset, ()):
            waiver = status.waiver
            if covers(waiver.partition, key) or status.is_of_every_key:
                yield waiver.partition, happenings.of_waiver(waiver)
                if status.ended_at:
                    yield waiver.partition, happenings.said(status.ended_at, "waiver_ended", status.why)

    def _versions(
        self, asset: str, key: str, named: list[tuple[str, AssetFact]]
    ) -> Iterator[tuple[str, Measured]]:
        """Those that restated the partition. A whole table is meant to change with each build."""
        for fact_key, fact in named:
            version = fact.partitions.get(fact_key) if isinstance(fact, Profiled) else None
            if version and version.first_seen == fact.at:
                yield fact_key, version
        version = self._view.evaluator.facts_at(asset, key).profile if key == WHOLE else None
        if version and version.replaced and version.replaced.unexplained:
            yield key, version

    def _read(self, slot: RecordSlot) -> Record | None:
        try:
            return self._view.records.get(*slot)
        except EvidenceError:
            return None  # it is damaged, which the verification will say

    def _cause(self, change: StateChange) -> RecordedRun | None:
        runs = self._runs_at.get(change.at, [])
        own = [run for run in runs if run.fact.run_id == change.run_id]
        return own[0] if own else runs[0] if len(runs) == 1 else None

    def _start(self) -> datetime:
        """A day before the first that is known of the report's partitions."""
        view = self._view
        firsts = history.first_events(view.db, view.definitions(), self.key_range) if self.key_range else []
        moments = [datetime.fromisoformat(at) for _, at in firsts]
        moments += [self.runs[run_id].fact.at for run_id, _ in firsts if run_id in self.runs]
        return min(moments) - timedelta(days=1) if moments else DAWN

    def _read_uses(self) -> dict[Slot, list[Use]]:
        view, found = self._view, defaultdict(list)
        for consumer, status, at, relied_on in history.deliveries(view.db, self.since, view.recorded_by):
            for reliance in relied_on:
                slot = (view.evaluator.knowledge.definition(reliance.asset).id, reliance.partition)
                found[slot].append(Use(consumer, at, status, *slot, reliance.run_id, reliance.waived))
        return found
