"""Whether a metric can be trusted for a partition: the worst verdict among all that it reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from evidence_tool.artifacts.project import find_target_dir
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import Period
from evidence_tool.common.text import join_truncated
from evidence_tool.datasets.causes import Cause, Causes
from evidence_tool.datasets.column_reach import ColumnReach, Columns
from evidence_tool.datasets.relations import Relations, is_ambiguous
from evidence_tool.lineage.lookup import METRIC_KINDS, NodeIndex
from evidence_tool.lineage.metric_columns import MetricColumns, metric_columns
from evidence_tool.lineage.reach import Need, Reach
from evidence_tool.lineage.schema import GraphLike, Node
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Dataset, Definition
from evidence_tool.verdict.evaluation import VERDICTS, Verdict, is_usable
from evidence_tool.verdict.facts import DAWN
from evidence_tool.verdict.wording import short_name

Graph = GraphLike

_MOST_CAUSES = 20


class Trust(Struct, frozen=True):
    verdict: Verdict
    summary: str
    causes: tuple[Cause, ...] = ()  # worst first


class MetricTrust(Struct):
    metric: str
    partition: str
    usable: bool
    verdict: Verdict
    summary: str
    causes: tuple[Cause, ...]


def trust(
    workspace: Workspace,
    graph: Graph | None = None,
    metrics: Sequence[str] = (),
    partition: str | None = None,
    *,
    strict: bool = False,
    as_of: datetime | None = None,
    by_column: bool = False,
    target_dir: Path | str | None = None,
) -> list[MetricTrust]:
    """The verdict of each metric named, or of all, for each partition.

    `graph` is `Engine.lineage()`. Without one, the metrics are those on record in the ledger. With
    `by_column`, a failure in other columns than a metric reads is only a note. The models' SQL is then read
    from `target_dir`, or from the project's.
    """
    found = []
    with reading(workspace, as_of) as view:
        graphs = [graph] if graph else recorded_graphs(view)
        chosen = [find_metric(graphs, name) for name in metrics] or [
            (candidate, node) for candidate in graphs for node in metric_nodes(candidate)
        ]
        if not chosen:
            where = "The model has" if graph else "The ledger knows"
            raise EvidenceError(f"{where} no metrics to trust. Declare some, or choose a model with --model.")
        evaluator = TrustEvaluator(view)
        if by_column:
            evaluator.judge_by_column(Path(target_dir or find_target_dir(workspace.project_dir)))
        for key in partitions.expand(partition):
            reaches = {id(candidate): Reach(candidate, key) for candidate in graphs}
            for owner, node in chosen:
                told = evaluator.of_node(
                    reaches[id(owner)],
                    node["id"],
                    key,
                    evaluator.columns_read(owner, node) if by_column else None,
                )
                usable = is_usable(told.verdict, strict)
                found.append(MetricTrust(node["name"], key, usable, told.verdict, told.summary, told.causes))
    return found


def recorded_graphs(view: LedgerView) -> list[Graph]:
    """One for each project that has metrics."""
    return [project.graph for project in view.projects() if project.graph]


def metric_nodes(graph: Graph) -> list[Node]:
    return [node for node in graph["nodes"] if node["kind"] in METRIC_KINDS]


def find_metric(graphs: Sequence[Graph], name: str) -> tuple[Graph, Node]:
    if not graphs:
        raise EvidenceError(
            f"The ledger knows no metrics, so not `{name}`. Run `generate` in the project that has it."
        )
    indexes = [(graph, NodeIndex(graph)) for graph in graphs]
    having = [(graph, index) for graph, index in indexes if index.named(name, METRIC_KINDS)]
    if len(having) > 1:
        raise EvidenceError(
            f"Several projects have a metric `{name}`. Use `lineage trust` in the one that you mean."
        )
    graph, index = (having or indexes)[0]
    return graph, index.require(name, METRIC_KINDS)


class TrustEvaluator:
    """Answers from one view of the ledger, and remembers what metrics share."""

    def __init__(self, view: LedgerView) -> None:
        self._view, self._evaluator = view, view.evaluator
        self.definitions = view.definitions()
        self.relations = Relations(definition.dataset for definition in self.definitions.values())
        self._causes = Causes(view.evaluator)
        self._by_slot: dict[tuple[str, str, Columns], list[Cause]] = {}
        self._by_need: dict[tuple[str, Need, MetricColumns | None], list[Cause]] = {}
        self._column_reach = ColumnReach(view, None)
        self._columns: dict[int, dict[str, MetricColumns]] = {}

    def judge_by_column(self, target_dir: Path) -> None:
        self._column_reach = ColumnReach(self._view, target_dir)

    def columns_read(self, graph: Graph, metric: Node) -> MetricColumns:
        if id(graph) not in self._columns:
            self._columns[id(graph)] = metric_columns(graph)
        return self._columns[id(graph)][metric["name"]]

    def of_node(self, reach: Reach, node_id: str, key: str, read: MetricColumns | None = None) -> Trust:
        """A metric, dataset or table of the graph. With `read`, only those columns count."""
        reads = reach.of(node_id)
        causes = [
            cause for table, need in reads.tables.items() for cause in self._of_table(table, need, read)
        ]
        unread = reads.not_understood or (() if reads.tables else (node_id,))
        causes += [Cause(node, key, "unknown", "what it reads is not wholly understood") for node in unread]
        return summed(causes, "all that it reads is released")

    def of_dataset(self, asset: str, key: str) -> Trust:
        return summed(self._of_slot(asset, key), "released")

    def datasets_of(self, table_id: str) -> list[Dataset]:
        """Of several with one relation, as a seed and a source on it, those of which anything is known."""
        matches = self.relations.matching(table_id)
        matches = [dataset for dataset in matches if not self.definitions[dataset.id].retired] or matches
        state = self._evaluator.knowledge.state
        return (
            []
            if is_ambiguous(matches)
            else [dataset for dataset in matches if state(dataset.id).newest > DAWN] or matches
        )

    def _of_table(self, table_id: str, need: Need, read: MetricColumns | None) -> list[Cause]:
        if (table_id, need, read) not in self._by_need:
            datasets = self.datasets_of(table_id)
            causes = [
                cause
                for dataset in datasets
                for cause in self._of_need(self.definitions[dataset.id], need, columns_in(read, dataset.id))
            ]
            if not datasets:
                rivals = join_truncated([dataset.id for dataset in self.relations.matching(table_id)])
                reason = (
                    f"this table could be any of {rivals}"
                    if rivals
                    else "no dataset in the ledger is this table"
                )
                causes = [Cause(table_id, partitions.span(list(need.keys)), "unknown", reason)]
            self._by_need[table_id, need, read] = _folded(causes)
        return self._by_need[table_id, need, read]

    def _of_need(self, definition: Definition, need: Need, columns: Columns) -> list[Cause]:
        asset, keys, causes = definition.id, list(need.keys), []
        column = (definition.partition_column or "").strip('"`[]').lower()
        # Rows that another column dates can lie in any partition.
        anywhere = bool(column and need.time_columns - {column} and partitions.period_of(keys[0]))
        if anywhere:
            need = need._replace(all_before=keys[-1], all_after=keys[0])
        has_partitions = definition.divided or (
            definition.dataset.partitioned and not definition.dataset.has_build
        )
        if has_partitions and (need.all_before or need.all_after):
            stored = [period for key in self._view.keys_of(asset) if (period := partitions.period_of(key))]
            keys = sorted({*keys, *_unbounded(stored, need)})
            edges = [f"before {keys[0]}"] * bool(need.all_before) + [f"after {keys[-1]}"] * bool(
                need.all_after
            )
            why = (
                f"its rows are not picked by {column}, the partition column"
                if anywhere
                else "the window has no bound"
            )
            reason = f"{why}, and any rows {' or '.join(edges)} have no evidence"
            causes.append(Cause(asset, partitions.span(keys), "note", reason))
        self._evaluator.knowledge.load([asset], keys)
        return [cause for key in keys for cause in self._of_slot(asset, key, columns)] + causes

    def _of_slot(self, asset: str, key: str, columns: Columns = None) -> list[Cause]:
        definition = self._evaluator.knowledge.definition(asset)
        slot = asset, (key := definition.stored_key(key)), columns
        if slot not in self._by_slot:
            relevant = None if columns is None else self._column_reach.filter_for(definition, columns)
            parts = (
                part for part in self._evaluator.parts(asset, key, relevant) if part.verdict != "release"
            )
            self._by_slot[slot] = [cause for part in parts for cause in self._causes.of(part)]
        return self._by_slot[slot]


def columns_in(read: MetricColumns | None, asset: str) -> Columns:
    """Where a metric names no column of the asset, it may know the table under another id."""
    return (read.read_in(asset) or None) if read else None


def _unbounded(stored: list[Period], need: Need) -> Iterator[str]:
    """With no bound, all from the dataset's first record, or to its last, is needed."""
    if not stored:
        return
    first, last = min(period.start for period in stored), max(period.end for period in stored)
    period = partitions.period_of(need.all_before or "")
    while period and period.start > first:
        yield (period := period.shifted(-1)).key
    period = partitions.period_of(need.all_after or "")
    while period and period.end < last:
        yield (period := period.shifted(1)).key


def _folded(causes: list[Cause]) -> list[Cause]:
    """A stretch of partitions with no evidence is one cause."""
    missing: dict[tuple[str, str], list[str]] = defaultdict(list)
    kept = []
    for cause in causes:
        if cause.verdict == "unknown" and ".." not in cause.partition:
            missing[cause.asset, cause.reason].append(cause.partition)
        else:
            kept.append(cause)
    spans = [
        (asset, span, reason) for (asset, reason), keys in missing.items() for span in partitions.spans(keys)
    ]
    return kept + [Cause(asset, span, "unknown", reason) for asset, span, reason in spans]


def summed(causes: list[Cause], when_clean: str) -> Trust:
    if not causes:
        return Trust("release", when_clean)
    ordered = sorted(dict.fromkeys(causes), key=lambda cause: -VERDICTS.index(cause.verdict))
    worst = ordered[0]
    more = sum(cause.verdict == worst.verdict for cause in ordered) - 1
    summary = f"{short_name(worst.asset)} at {worst.partition}: {worst.reason}" + (
        f" (and {more:,} more)" if more else ""
    )
    return Trust(worst.verdict, summary, tuple(ordered[:_MOST_CAUSES]))
