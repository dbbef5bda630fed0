"""The one evaluator. Every command, page and publisher has its answer from here."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from evidence_tool.common import partitions
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import VERDICTS, Evaluation, TaintFilter, evaluate
from evidence_tool.verdict.evidence import Question
from evidence_tool.verdict.facts import AssetFact, Consumed, Hold, Profiled, Started, Stopped
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.knowledge import Knowledge, Source
from evidence_tool.verdict.partition import PartitionFacts
from evidence_tool.verdict.table import Fault
from evidence_tool.verdict.taints import Taint, TaintIndex
from evidence_tool.verdict.updating import Touch, update

_SILENT = (Consumed, Stopped, Profiled)  # these make no partition the newer one


class Evaluator:
    """Answers for one moment. Its answers depend on the facts alone: the source's states only save time."""

    def __init__(self, source: Source, now: datetime) -> None:
        self.knowledge, self.now = Knowledge(source), now
        self._standing: dict[str, tuple[list[Fault], list[Taint], TaintIndex]] = {}

    @classmethod
    def of(
        cls, definitions: Iterable[Definition], facts: Collection[AssetFact], now: datetime
    ) -> "Evaluator":
        """One that knows just these."""
        evaluator = cls(Source(), now)
        evaluator.add(facts, list(definitions))
        return evaluator

    def add(self, facts: Collection[AssetFact], definitions: Sequence[Definition] = ()) -> dict[str, Touch]:
        """Learn new facts and new definitions. Gives the partitions whose state may have changed."""
        knowledge = self.knowledge
        known = knowledge.all_definitions() if definitions else {}
        redefined = [
            new.id
            for new in definitions
            if not new.renamed_to and (new.id not in known or _matters(known[new.id]) != _matters(new))
        ]
        knowledge.define(definitions)
        self._standing.clear()
        return update(knowledge, facts, redefined)

    def twin(self) -> "Evaluator":
        """For reading only. It shares the definitions and states, and loads facts of its own."""
        twin = Evaluator(self.knowledge.source, self.now)
        twin.knowledge = self.knowledge.without_facts()
        return twin

    def replay(self, assets: Collection[str]) -> dict[str, Touch]:
        """Work out the assets' states afresh from their facts."""
        self._standing.clear()
        return update(self.knowledge, (), assets)

    def answer(self, asset: str, key: str, relevant: TaintFilter | None = None) -> Evaluation:
        """The decision for the key: the worst of its parts, where those have the newer evidence."""
        parts = self.parts(asset, key, relevant)
        return parts[0] if len(parts) == 1 else max(parts, key=lambda part: VERDICTS.index(part.verdict))

    def parts(self, asset: str, key: str, relevant: TaintFilter | None = None) -> list[Evaluation]:
        """A month answers for its days, and a day is usable when all its hours are. The newest decides."""
        definition = self.knowledge.definition(asset)
        key = definition.stored_key(key)
        if key == WHOLE or not self._has_newer_parts(definition, key):
            return [self.evaluate(definition.id, key, relevant=relevant)]
        return [
            part for inner in partitions.parts(key) for part in self.parts(definition.id, inner, relevant)
        ]

    def evaluate(
        self, asset: str, key: str, quiet: bool = False, relevant: TaintFilter | None = None
    ) -> Evaluation:
        """The decision from the facts that name this key, or a coarser one. See `Question.quiet`."""
        question = self.question(asset, key, quiet)
        if not question.table.has_taints:
            return evaluate(question, (), (), self.now)
        return evaluate(question, *self._reaching(asset, key), self.now, relevant)

    def question(self, asset: str, key: str, quiet: bool = False) -> Question:
        knowledge = self.knowledge
        definition, table = knowledge.definition(asset), knowledge.state(asset)
        question = Question(
            definition, table, key, self.facts_at(asset, key), quiet=quiet and can_be_quiet(definition)
        )
        if key != WHOLE and definition.changes == "view" and definition.divided:
            question.changed_indirectly = knowledge.last_change(asset, key)
        if key != WHOLE and table.recipe and definition.divided:
            restated_at = knowledge.by_key(asset, key).restated_at_other_grain(key)
            question.changed_indirectly = max(question.changed_indirectly, restated_at)
        return question

    def facts_at(self, asset: str, key: str) -> PartitionFacts:
        knowledge = self.knowledge
        if key == WHOLE:
            return knowledge.state(asset).whole
        return knowledge.by_key(asset, key).partition(key, knowledge.definition(asset))

    def _reaching(self, asset: str, key: str) -> tuple[list[Fault], list[Taint]]:
        if asset not in self._standing:
            table = self.knowledge.state(asset)
            inherited = [taint for taint in table.inherited if taint.is_open]
            self._standing[asset] = (
                table.faults,
                inherited,
                TaintIndex([fault.taint for fault in table.faults] + inherited),
            )
        faults, inherited, index = self._standing[asset]
        positions = index.positions(key)
        return (
            [faults[position] for position in positions if position < len(faults)],
            [inherited[position - len(faults)] for position in positions if position >= len(faults)],
        )

    def _has_newer_parts(self, definition: Definition, key: str) -> bool:
        index = self.knowledge.by_key(definition.id, key)
        inside = [fact.at for fact in index.inside(key) if not isinstance(fact, _SILENT)]
        if not inside:
            return False
        covering = [fact.at for _, fact in index.covering(key) if not isinstance(fact, _SILENT)]
        return not covering or max(inside) > max(covering) or self._has_held_part(definition, key)

    def _has_held_part(self, definition: Definition, key: str) -> bool:
        """Newer tests of a whole day end neither a hold on one of its hours, nor a producer's turn there."""
        index = self.knowledge.by_key(definition.id, key)
        named = {
            named_key
            for fact in index.inside(key)
            if isinstance(fact, Hold | Started)
            for named_key in fact.keys
        }
        parts = (index.partition(part, definition) for part in named if partitions.holds(key, part))
        return any(part.hold or part.started for part in parts)


def can_be_quiet(definition: Definition) -> bool:
    """Where policy blocks a partition for a later rebuild, its state must show that."""
    return not definition.policy.blocks("rebuilt_since_checked")


def _matters(definition: Definition) -> object:
    """All of a definition that an evaluation depends on."""
    dataset, policy = definition.dataset, definition.policy
    return (
        (dataset.kind, dataset.has_build, dataset.partitioned, definition.changes, definition.reads),
        (bool(definition.partition_column), definition.batch_grain, definition.has_freshness_rule),
        (
            definition.placeholder,
            definition.former_ids,
            definition.renamed_to,
            policy.effects,
            policy.required_checks,
            policy.profile is None,
        ),
    )
