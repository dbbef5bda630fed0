"""One run, judged against the ledger: its facts, what they change, and its records. Nothing is written."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.artifacts.model import Run
from evidence_tool.common import limits
from evidence_tool.common.times import stamp
from evidence_tool.store import facts
from evidence_tool.store.cache import FactsOnly
from evidence_tool.store.transaction import Draft, StateTransaction
from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.definitions import Definition, define_project
from evidence_tool.verdict.describing import changed_definitions, moved_assets
from evidence_tool.verdict.evaluation import Evaluation, with_block
from evidence_tool.verdict.evaluator import Evaluator
from evidence_tool.verdict.facts import Work
from evidence_tool.verdict.judge import Context, RecordWriter, Slot, works_by_slot
from evidence_tool.verdict.observed import observe
from evidence_tool.verdict.policy import Rule
from evidence_tool.verdict.record import Record
from evidence_tool.verdict.works import RunContext, works_of

if TYPE_CHECKING:
    from evidence_tool.runs.profile_facts import Taken

_Evaluations = Iterator[tuple[Slot, Evaluation]]


class Judged(Struct):
    records: list[Record]
    draft: Draft | None  # None for a run of another target, which changes nothing
    evaluations: dict[Slot, Evaluation]  # as many as are worth their memory, to save making them again
    superseded: list[Slot]  # where a newer run stands, so that this one's verdict does not become the state


class RunJudge:
    def __init__(
        self,
        ledger: StateTransaction,
        run: Run,
        policy: Sequence[Rule],
        relocate: bool,
        profiles: Sequence["Taken"] = (),
    ) -> None:
        self._ledger, self._run, self._profiles = ledger, run, profiles
        self._described = define_project(run.project, policy)
        self._known = ledger.evaluator.knowledge.all_definitions()
        self.moved = []
        if not relocate and moved_assets(self._known, self._described, self._described):  # seldom any
            self.moved = moved_assets(self._known, self._described, {seen.asset.id for seen in observe(run)})
        self.is_newest = stamp(run.finished) >= facts.newest_run(ledger.db, run.project.name)

    def judge(self, context: Context) -> Judged:
        ledger, run = self._ledger, self._run
        writer = RecordWriter(run, context, ledger.records.of_work)
        findings = ("other_relation",) if self.moved else ()
        run_context = RunContext(context.run_id, context.keys, writer.missing_dependencies, findings)
        draft = None
        if self.moved:
            works = works_of(run, run_context, self._described)
            evaluator = Evaluator.of(self._described.values(), works, ledger.now)
        else:
            knowledge = ledger.evaluator.knowledge
            works = works_of(
                run, run_context, self._described, lambda asset: knowledge.state(asset).last_batches
            )
            draft = self._draft(works)
            evaluator = draft.evaluator
        by_slot = works_by_slot(works)
        evaluations: dict[Slot, Evaluation] = {}
        superseded, records = [], {}
        for slot, found in _evaluated(evaluator, list(by_slot)):
            if len(evaluations) < limits.RECORDS_AT_ONCE:
                evaluations[slot] = found
            if _is_of(found, context.run_id):
                records[slot] = writer.record(_of_record(found, context.run_id), by_slot[slot])
            else:
                superseded.append(slot)
        for slot, found in self._as_it_stood(evaluator, works, superseded):
            records[slot] = writer.record(_of_record(found, context.run_id), by_slot[slot])
        in_order = [records[slot] for slot in by_slot]
        return Judged([*in_order, *writer.dependencies.values()], draft, evaluations, superseded)

    def _draft(self, works: list[Work]) -> Draft:
        ledger, known = self._ledger, self._known
        definitions = changed_definitions(known, self._described, self._run.project.name, self.is_newest)
        draft = ledger.draft(works, definitions, known)
        if not self._profiles:
            return draft
        from evidence_tool.runs.profile_facts import profile_facts

        # Profiles are read in the light of the run. Added after it, they would make each asset replay.
        return ledger.draft(
            [*works, *profile_facts(ledger, draft.evaluator, self._profiles)], definitions, known
        )

    def _as_it_stood(self, live: Evaluator, works: list[Work], slots: list[Slot]) -> _Evaluations:
        """A run that arrives late is judged by what had happened when it ended."""
        if not slots:
            return
        known, end = live.knowledge.all_definitions(), self._run.finished
        links = {
            asset: [*definition.reads, *definition.former_ids, *filter(None, [definition.renamed_to])]
            for asset, definition in known.items()
        }
        wanted = {
            asset: _as_current(known[asset])
            for asset in reachable(links, [asset for asset, _ in slots])
            if asset in known
        }
        evaluator = Evaluator(FactsOnly(self._ledger.db, wanted, happened_by=end), self._ledger.now)
        evaluator.knowledge.add(work for work in works if work.asset in wanted)
        evaluator.replay([asset for asset, definition in wanted.items() if not definition.renamed_to])
        unsettled = []  # as after a tie
        for slot, found in _evaluated(evaluator, slots):
            if _is_of(found, works[0].run_id):
                yield slot, found
            else:
                unsettled.append(slot)
        if unsettled:
            yield from _evaluated(Evaluator.of(self._described.values(), works, self._ledger.now), unsettled)


def _evaluated(evaluator: Evaluator, slots: Sequence[Slot]) -> _Evaluations:
    """Facts are fetched a part at a time."""
    knowledge = evaluator.knowledge
    for start in range(0, len(slots), limits.RECORDS_AT_ONCE):
        if start:
            knowledge.forget_facts()
        part = {slot: knowledge.definition(slot[0]) for slot in slots[start : start + limits.RECORDS_AT_ONCE]}
        knowledge.load_slots((definition.id, key) for (_, key), definition in part.items())
        for slot, definition in part.items():
            yield slot, evaluator.evaluate(definition.id, definition.stored_key(slot[1]))


def _is_of(evaluation: Evaluation, run_id: str) -> bool:
    evidence = evaluation.evidence
    is_current = evidence is not None and evidence.work.run_id == run_id and evaluation.basis != "producer"
    return is_current and "retired" not in evaluation.reason_codes


def _as_current(definition: Definition) -> Definition:
    return replace(definition, retired=False)


def _of_record(evaluation: Evaluation, run_id: str) -> Evaluation:
    """Tests that ran while the table was being rebuilt may have seen either version."""
    attempt = evaluation.evidence and evaluation.evidence.attempt
    if (
        evaluation.pending_since
        and attempt
        and attempt.run_id != run_id
        and evaluation.pending_since > attempt.built_at
    ):
        return with_block(evaluation, "run_incomplete")
    return evaluation
