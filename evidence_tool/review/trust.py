"""Whether a metric can be trusted for a partition: the worst verdict among all that it reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED, Period
from evidence_tool.common.text import some
from evidence_tool.datasets.answers import VERDICTS, Verdict, is_usable, verdict_of
from evidence_tool.datasets.catalog import Dataset, all_datasets
from evidence_tool.datasets.coverage import Coverage, coverage_of
from evidence_tool.datasets.history import LedgerHistory
from evidence_tool.lineage.lookup import METRIC_KINDS, NodeIndex
from evidence_tool.lineage.reach import Need, Reach
from evidence_tool.review.causes import Cause, Causes
from evidence_tool.review.relations import Relations, is_ambiguous
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import children_of
from evidence_tool.verdict.upstream import Blame
from evidence_tool.verdict.wording import short_name

Graph = dict[str, Any]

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
    graph: Graph,
    metrics: Sequence[str] = (),
    partition: str | None = None,
    *,
    strict: bool = False,
) -> list[MetricTrust]:
    """The verdict of each metric named, or of all, for each partition. `graph` is `Engine.lineage()`."""
    index = NodeIndex(graph)
    nodes = [index.one(name, METRIC_KINDS) for name in metrics] or metric_nodes(graph)
    if not nodes:
        raise EvidenceError(
            "The model has no metrics to trust. Declare some, or choose another with --model."
        )
    found = []
    with workspace.ledger.read() as db:
        trustee = Trustee(db, workspace.now())
        for key in partitions.expand(partition):
            reach = Reach(graph, key)
            for node in nodes:
                one = trustee.of_node(reach, node["id"], key)
                found.append(
                    MetricTrust(
                        node["name"],
                        key,
                        is_usable(one.verdict, strict),
                        one.verdict,
                        one.summary,
                        one.causes,
                    )
                )
    return found


def metric_nodes(graph: Graph) -> list[dict[str, Any]]:
    return [node for node in graph["nodes"] if node["kind"] in METRIC_KINDS]


class Trustee:
    """Answers from one view of the ledger, and remembers what metrics share."""

    def __init__(self, db: Connection, now: str) -> None:
        self._db, self._now = db, now
        self.datasets = all_datasets(db)
        self.relations = Relations(self.datasets.values())
        self._causes = Causes(db, now)
        children = children_of({one.id: one.parents for one in self.datasets.values()})
        failures = LedgerHistory(db, now).failures()
        # Apart, so that a waived failure does not hide one above it that is not.
        self._blames = [
            Blame(children, (one for one in failures if one.waived == waived)) for waived in (False, True)
        ]
        self._coverages: dict[str, Coverage] = {}
        self._by_slot: dict[tuple[str, str], list[Cause]] = {}
        self._by_need: dict[tuple[str, Need], list[Cause]] = {}

    def of_node(self, reach: Reach, node_id: str, key: str) -> Trust:
        """A metric, dataset or table of the graph."""
        reads = reach.of(node_id)
        causes = [cause for table, need in reads.tables.items() for cause in self._of_table(table, need)]
        unread = reads.not_understood or (() if reads.tables else (node_id,))
        causes += [Cause(node, key, "unknown", "what it reads is not wholly understood") for node in unread]
        return _summed(causes, "all that it reads is released")

    def of_dataset(self, dataset: Dataset, key: str) -> Trust:
        return _summed(self._of_slot(dataset, key), "released")

    def datasets_of(self, table_id: str) -> list[Dataset]:
        """Of several with one relation, as a seed and a source on it, those that have any state."""
        matches = self.relations.matching(table_id)
        return (
            [] if is_ambiguous(matches) else [one for one in matches if self._coverage(one).by_key] or matches
        )

    def _coverage(self, dataset: Dataset) -> Coverage:
        if dataset.id not in self._coverages:
            self._coverages[dataset.id] = coverage_of(self._db, dataset)
        return self._coverages[dataset.id]

    def _of_table(self, table_id: str, need: Need) -> list[Cause]:
        if (table_id, need) not in self._by_need:
            causes = [
                cause for dataset in self.datasets_of(table_id) for cause in self._of_need(dataset, need)
            ]
            if not self.datasets_of(table_id):
                rivals = some([one.id for one in self.relations.matching(table_id)])
                reason = (
                    f"this table could be any of {rivals}"
                    if rivals
                    else "no dataset in the ledger is this table"
                )
                causes = [Cause(table_id, partitions.span(list(need.keys)), "unknown", reason)]
            self._by_need[table_id, need] = _folded(causes)
        return self._by_need[table_id, need]

    def _of_need(self, dataset: Dataset, need: Need) -> list[Cause]:
        if not dataset.partitioned:
            return self._of_slot(dataset, UNPARTITIONED)
        keys, causes = list(need.keys), []
        if need.all_before or need.all_after:
            stored = [
                period for key in self._coverage(dataset).by_key if (period := partitions.period_of(key))
            ]
            keys = sorted({*keys, *_unbounded(stored, need)})
            edges = [f"before {keys[0]}"] * bool(need.all_before) + [f"after {keys[-1]}"] * bool(
                need.all_after
            )
            reason = f"the window has no bound, and any rows {' or '.join(edges)} have no evidence"
            causes.append(Cause(dataset.id, partitions.span(keys), "note", reason))
        return [cause for key in keys for cause in self._of_slot(dataset, key)] + causes

    def _of_slot(self, dataset: Dataset, key: str) -> list[Cause]:
        key = key if dataset.partitioned else UNPARTITIONED
        if (dataset.id, key) not in self._by_slot:
            verdicts = {one: verdict_of(one, self._now) for one in self._coverage(dataset).answering(key)}
            causes = [
                cause
                for one, verdict in verdicts.items()
                if verdict != "release"
                for cause in self._causes.of(one)
            ]
            if not {"blocked", "waived"} & set(verdicts.values()):
                # An ancestor may be waived, or have failed in another job after this asset was judged.
                causes += self._causes.above(
                    [one for blame in self._blames for one in blame.above(dataset.id, key)]
                )
            self._by_slot[dataset.id, key] = causes
        return self._by_slot[dataset.id, key]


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


def _summed(causes: list[Cause], when_clean: str) -> Trust:
    if not causes:
        return Trust("release", when_clean)
    ordered = sorted(dict.fromkeys(causes), key=lambda cause: -VERDICTS.index(cause.verdict))
    worst = ordered[0]
    more = sum(cause.verdict == worst.verdict for cause in ordered) - 1
    summary = f"{short_name(worst.asset)} at {worst.partition}: {worst.reason}" + (
        f" (and {more:,} more)" if more else ""
    )
    return Trust(worst.verdict, summary, tuple(ordered[:_MOST_CAUSES]))
