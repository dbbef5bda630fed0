"""One consistent view of the ledger, now or as it was: its datasets by name, and the evaluator over them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean, join_truncated
from evidence_tool.common.times import stamp, utc
from evidence_tool.store import cache, facts, states
from evidence_tool.store.archive import RecordReader
from evidence_tool.store.cache import FactsOnly, LedgerSource, search_name
from evidence_tool.store.ledger import Db
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import Graph, reachable
from evidence_tool.verdict.definitions import EXTERNAL, Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.evaluator import Evaluator
from evidence_tool.verdict.facts import AssetFact, ProjectDescribed, Report, Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.record import Record


class UnknownDatasetError(EvidenceError):
    """No dataset in the ledger has that name."""


class LedgerView:
    def __init__(self, db: Db, now: datetime) -> None:
        self.db, self.now = db, now
        self.evaluator = Evaluator(LedgerSource(db), now)
        self.records = RecordReader(db)
        self.recorded_by: str | None = None  # for a view of the past

    def definitions(self) -> dict[str, Definition]:
        """Every dataset, by its present id."""
        known = self.evaluator.knowledge.all_definitions()
        return {asset: known[asset] for asset in sorted(known) if not known[asset].renamed_to}

    @cached_property
    def graph(self) -> Graph:
        knowledge = self.evaluator.knowledge
        return Graph(knowledge.all_definitions(), knowledge.past_parents())

    def projects(self) -> list[ProjectDescribed]:
        return facts.projects(self.db, self.recorded_by)

    def find(self, name: str) -> Definition | None:
        """The dataset with that id, else that name, else that name less its source or version."""
        name = name.strip()
        near, folded = self._named_like(name), name.casefold()
        for found in (
            [known for known in near if known.id == name],
            [known for known in near if name in _names(known)],
            [known for known in near if folded in map(str.casefold, (known.id, *_names(known)))],
            [
                known
                for known in near
                if known.dataset.kind != EXTERNAL and folded == search_name(known.dataset.name)
            ],
        ):
            ids = sorted(
                {
                    known.renamed_to or known.id
                    for known in [known for known in found if not known.retired] or found
                }
            )
            if len(ids) > 1:
                raise EvidenceError(f"`{name}` could be {join_truncated(ids, 6)}. Name one of them.")
            if ids:
                return self.evaluator.knowledge.definition(ids[0])
        return None

    def require(self, name: str) -> Definition:
        if definition := self.find(name):
            return definition
        raise UnknownDatasetError(f"The ledger knows no dataset `{name}`.{self.hint_for(name)}")

    def hint_for(self, unknown: str) -> str:
        names = [definition.dataset.name for definition in self.definitions().values()]
        if not names:
            return " It is empty: check --store and --ledger."
        return did_you_mean(unknown, names) or " `evidence_tool dataset list` shows them."

    def keys_of(self, asset: str) -> list[str]:
        """The partitions that have a state, in order."""
        return states.keys_of(self.db, asset)

    def facts_about(self, assets: Iterable[str], *kinds: type[AssetFact]) -> list[AssetFact]:
        """Those of these kinds, in the order recorded, and under the assets' former ids too."""
        knowledge = self.evaluator.knowledge
        ids = {alias for asset in assets for alias in (*knowledge.definition(asset).former_ids, asset)}
        return facts.about(self.db, ids, recorded_by=self.recorded_by, kinds=kinds)

    def record_of(self, evaluation: Evaluation) -> Record | None:
        """The newest record behind the evaluation."""
        if evaluation.evidence is None or evaluation.basis == "producer" or evaluation.pending_since:
            return None
        return self.records.of_work(evaluation.evidence.work, evaluation.decided_by)

    def record_of_run(self, definition: Definition, key: str, run_id: str) -> Record | None:
        """The run's record of the asset, where that is filed under another key, such as the key's month."""
        works = (
            fact
            for fact in self.facts_about([definition.id], Work)
            if isinstance(fact, Work) and fact.run_id == run_id
        )
        for work in works:
            outer = [period for period in partitions.enclosing(key) if period in work.keys]
            return self.records.of_work(work, outer[0] if outer else key)
        return None

    def _named_like(self, name: str) -> list[Definition]:
        return cache.definitions_like(self.db, name)


class PastView(LedgerView):
    """From the facts and the policy that were on record at a moment. It replays them, which takes time."""

    def __init__(self, db: Db, moment: datetime, only: Sequence[str] = ()) -> None:
        """With `only`, it knows just the datasets of those names and their ancestors."""
        super().__init__(db, moment)
        self.recorded_by = stamp(moment)
        history = list(facts.descriptions(db, self.recorded_by))
        self._known = {definition.id: definition for definition in history}
        self.evaluator = Evaluator(FactsOnly(db, self._known, self.recorded_by), moment)
        found = [self.find(name) for name in only]
        if found and all(found):
            wanted = self._with_ancestors(history, [definition.id for definition in found if definition])
            self._known = {asset: self._known[asset] for asset in wanted if asset in self._known}
            self.evaluator = Evaluator(FactsOnly(db, self._known, self.recorded_by), moment)
        self._touches = self.evaluator.replay(list(self.definitions()))

    def keys_of(self, asset: str) -> list[str]:
        named = self._touches[asset].keys if asset in self._touches else ()
        keys = [key for key in named if self.evaluator.evaluate(asset, key).state != "NONE"]
        return sorted(keys, key=lambda key: (key == WHOLE, key))

    def _named_like(self, name: str) -> list[Definition]:
        wanted = search_name(name)
        return [
            known
            for known in self._known.values()
            if known.id == name or search_name(known.dataset.name) == wanted
        ]

    def _with_ancestors(self, history: list[Definition], assets: list[str]) -> set[str]:
        links: dict[str, set[str]] = defaultdict(set)
        for definition in history:
            links[definition.id].update(
                definition.reads,
                definition.checks_read,
                definition.former_ids,
                filter(None, [definition.renamed_to]),
            )
        for report in facts.about(self.db, self._known, recorded_by=self.recorded_by, kinds=[Report]):
            assert isinstance(report, Report)
            links[report.asset].update(report.reads)
        return reachable(links, assets)


@contextmanager
def reading(
    workspace: Workspace,
    as_of: datetime | None = None,
    only: Sequence[str] = (),
    patience: float | None = None,
) -> Iterator[LedgerView]:
    """`only` is a hint, for a view of the past, that no other datasets will be asked about."""
    if as_of and utc(as_of) > workspace.clock.now():
        raise EvidenceError(
            "--as-of is in the future, of which nothing is on record. Give a time that has passed."
        )
    with workspace.ledger.read(patience) as db:
        yield PastView(db, utc(as_of), only) if as_of else LedgerView(db, workspace.clock.now())


def _names(definition: Definition) -> tuple[str, str]:
    dataset = definition.dataset
    return dataset.name, f"{dataset.namespace}/{dataset.name}"
