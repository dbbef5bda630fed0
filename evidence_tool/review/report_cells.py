"""The assets' rows of a report. Every verdict is the evaluator's answer, as `gate` gives it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evidence_tool.common import limits, partitions
from evidence_tool.common.times import format_time
from evidence_tool.datasets.answers import answer_from
from evidence_tool.review.next_steps import advice_for
from evidence_tool.review.report_charts import measure
from evidence_tool.review.report_columns import Columns
from evidence_tool.review.report_details import (
    RootCauses,
    build_facts,
    check_summary,
    other_findings,
    own_facts,
    run_facts,
)
from evidence_tool.review.report_history import Happening, ends_usable, in_order, said
from evidence_tool.review.report_incidents import IncidentFinder, is_failure
from evidence_tool.review.report_model import Cell, Mark, Pool, Row, Story
from evidence_tool.review.report_past import Past, RecordSlot
from evidence_tool.review.report_promotion import Promotions, copy_marks
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.facts import Report, Work
from evidence_tool.verdict.keys import WHOLE, is_before
from evidence_tool.verdict.record import Record
from evidence_tool.verdict.taints import Taint, TaintIndex

_CELLS_AT_ONCE = 20_000


class Placed(NamedTuple):
    """A cell, with where it is and the records that it shows."""

    asset: str
    key: str
    cell: Cell
    records: tuple[RecordSlot, ...]


class RowMaker:
    _taints: TaintIndex  # these two are of the asset whose row is being made
    _promotions: Promotions

    def __init__(self, view: LedgerView, columns: Columns, past: Past, pool: Pool[Any]) -> None:
        self._view, self._evaluator, self._knowledge = view, view.evaluator, view.evaluator.knowledge
        self._columns, self._past, self._pool = columns, past, pool
        self._families = [partitions.family(key) for key in columns.keys]
        self._causes = RootCauses(view)
        self._entries: dict[Happening, int] = {}
        self.incidents = IncidentFinder(self._knowledge, view.graph, past.runs, view.now)
        self.placed: list[Placed] = []
        self.to_fix: list[Placed] = []

    def rows(self, definitions: list[Definition]) -> Iterator[Row | None]:
        """One for each. None for what dbt does not build, where it has no evidence to show."""
        step = max(1, min(2000, _CELLS_AT_ONCE // len(self._columns.keys)))
        for start in range(0, len(definitions), step):
            batch = definitions[start : start + step]
            self._knowledge.forget_facts()
            keyed = [known.id for known in batch if not self._columns.is_one_cell(known)]
            self._knowledge.load(keyed, self._columns.keys)
            self._past.load(batch)
            yield from map(self._row, batch)

    def _row(self, definition: Definition) -> Row | None:
        dataset, columns = definition.dataset, self._columns
        self._taints = TaintIndex(list(filter(is_failure, self._knowledge.state(definition.id).taints)))
        self._promotions = Promotions(self._view, definition)
        described = (dataset.kind, dataset.namespace, dataset.owner, dataset.description.strip())
        row = Row(dataset.id, dataset.name, *described, not columns.is_one_cell(definition), [], parts={})
        row.promoted_to = self._promotions.target
        if row.partitioned:
            own = columns.families_of(definition)
            row.families = None if own is None or own.issuperset(self._families) else sorted(own)
            row.cells = [
                self._cell(definition, key, row.parts) if own is None or family in own else None
                for key, family in zip(columns.keys, self._families, strict=True)
            ]
        else:
            row.cells, row.keyless = [self._cell(definition, WHOLE, row.parts)], dataset.partitioned
        return row if (dataset.has_build and not definition.retired) or any(row.cells) else None

    def _cell(self, definition: Definition, key: str, parts: dict[str, Cell]) -> Cell | None:
        """Its own parts are added to `parts`."""
        asset, pool = definition.id, self._pool
        evaluation = self._evaluator.answer(asset, key)
        has_parts = key != WHOLE and bool(self._knowledge.by_key(asset, key).inside(key))
        if evaluation.state == "NONE" and evaluation.decided_by == key and not has_parts:
            return None
        read: dict[RecordSlot, Record | None] = {}
        history = in_order(self._past.about(definition, key, read) + self._promotions.history(key))
        taints, copy = self._taints_at(asset, key), self._promotions.state(evaluation, key)
        if not has_parts:
            self._note_incidents(evaluation, key, history, taints)
        record, upstream = self._record(evaluation, read), self._causes.above(evaluation)
        answer = answer_from(evaluation, key)
        run = self._past.runs.get(record.run_id) if record else None
        cell = Cell(
            answer.verdict,
            pool(answer.reason),
            pool(run_facts(evaluation, advice_for(evaluation, upstream), record, run)),
            [] if evaluation.pending_since else [pool(check_summary(check)) for check in evaluation.checks],
        )
        if record:
            cell.finished_at, cell.build = format_time(record.finished_at), pool(build_facts(record))
        measure(cell, self._evaluator, definition, evaluation, key)
        if cell.verdict == "blocked" and ends_usable(history):
            # No event tells an earlier day that a later night has rebuilt the whole table.
            history.append(said(self._view.now, "blocked_now", answer.reason))
        marks = _marks(evaluation, key, history, taints)
        if has_parts:
            marks += self._add_parts(definition, evaluation, key, parts)
        marks += copy_marks(copy)
        story = Story(
            tuple(map(self._entry, history)),
            tuple(dict.fromkeys(marks)),
            tuple(map(pool, upstream)),
            other_findings(evaluation, answer.reason),
            facts=own_facts(evaluation, record, self._past.archives),
            copy=copy,
        )
        cell.story = pool(story)
        self.placed.append(Placed(asset, key, cell, tuple(read)))
        if (
            cell.verdict not in ("release", "note")
            or upstream
            or evaluation.outdated
            or evaluation.profile_failure
        ):
            self.to_fix.append(self.placed[-1])
        return cell

    def _add_parts(
        self, definition: Definition, whole: Evaluation, key: str, parts: dict[str, Cell]
    ) -> list[Mark]:
        """Gives their marks. Past the limit on cells, the parts of what is plainly released are left out."""
        found = {
            part: cell for part in partitions.parts(key) if (cell := self._cell(definition, part, parts))
        }
        stories = [self._pool.values[cell.story] for cell in found.values() if cell.story is not None]
        marks = [mark for story in stories for mark in story.marks if mark not in ("promoted", "behind")]
        if marks or whole.verdict != "release" or len(self.placed) <= limits.REPORT_CELLS:
            parts |= found
        return marks

    def _taints_at(self, asset: str, key: str) -> list[Taint]:
        """Those that have reached the partition since it was first run."""
        if not self._knowledge.state(asset).has_taints:
            return []
        facts = [] if key == WHOLE else self._knowledge.covering(asset, key)
        since = min(
            (fact.at for _, fact in facts if isinstance(fact, Work | Report)), default=self._past.since
        )
        return [taint for taint in self._taints.reaching(key, since) if taint.until >= since]

    def _note_incidents(
        self, evaluation: Evaluation, key: str, history: list[Happening], taints: list[Taint]
    ) -> None:
        asset = evaluation.asset
        self.incidents.add_history(asset, key, history)
        if not taints:
            return
        self.incidents.add_cell(evaluation, key, taints, self._past.uses(asset, key))
        if any(taint.failure.asset == asset and not taint.is_open for taint in taints):
            self.incidents.add_results(asset, self._past.results(asset, key))

    def _record(self, evaluation: Evaluation, read: dict[RecordSlot, Record | None]) -> Record | None:
        """As `LedgerView.record_of`."""
        if evaluation.evidence is None or evaluation.basis == "producer" or evaluation.pending_since:
            return None
        return self._past.record(evaluation.evidence.work, evaluation.decided_by, read)

    def _entry(self, happening: Happening) -> int:
        if happening not in self._entries:
            self._entries[happening] = self._pool(happening.entry())
        return self._entries[happening]


def _marks(evaluation: Evaluation, key: str, history: list[Happening], taints: list[Taint]) -> list[Mark]:
    marks: list[Mark] = []
    shut = [happening for happening in history if happening.is_shut]
    if shut and evaluation.verdict not in ("blocked", "waived"):
        by_later_runs = bool(taints) and all(
            taint.key == WHOLE and is_before(key, taint.failure.key) for taint in taints
        )
        only_withdrawn = all(happening.origin == "event" for happening in shut)
        marks.append("was_shut" if by_later_runs and only_withdrawn else "was_blocked")
    if any(happening.kind == "restated" for happening in history):
        marks.append("restated")
    if evaluation.waived_upstream and evaluation.verdict in ("release", "note"):
        marks.append("on_waiver")  # policy has taken away the effect of `upstream_waived`
    return marks
