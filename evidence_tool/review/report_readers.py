"""The rows of a report for what reads the assets: metrics and exposures."""

from collections.abc import Callable, Iterator
from typing import Any

from evidence_tool.common import partitions
from evidence_tool.datasets.readers import Readers
from evidence_tool.datasets.trust import Graph, Trust, TrustEvaluator, metric_nodes
from evidence_tool.lineage.reach import Reach
from evidence_tool.review.report_columns import Columns
from evidence_tool.review.report_model import Pool
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.keys import WHOLE

ReaderRow = dict[str, Any]

_KEYS_AT_ONCE = 31


class ReaderRows:
    """Each row has `cells` by key, and `reads`. One that reads only keyless tables also has `whole`."""

    def __init__(self, view: LedgerView, columns: Columns, graphs: list[Graph], pool: Pool[Any]) -> None:
        self._view, self._columns, self._pool = view, columns, pool
        self._evaluator, self._readers = TrustEvaluator(view), Readers(view)
        self._of_graphs = [(graph, list(self._metrics_of(graph))) for graph in graphs]
        self.metrics = [row for _, rows in self._of_graphs for row in rows]
        self._exposures = [
            (project, exposure) for project in view.projects() for exposure in project.exposures
        ]
        reads, names = (
            {row["name"]: row["reads"] for row in self.metrics},
            [found.name for _, found in self._exposures],
        )
        self.exposures: list[ReaderRow] = []
        for project, exposure in self._exposures:
            name = f"{project.project}.{exposure.name}" if names.count(exposure.name) > 1 else exposure.name
            metrics = [node.split(".", 2)[-1] for node in exposure.parents if node.startswith("metric.")]
            assets = [node for node in exposure.parents if not node.startswith("metric.")]
            assets += [asset for metric in metrics for asset in reads.get(metric, ())]
            self.exposures.append(_row(f"exposure:{name}", name, name, assets) | {"metrics": metrics})

    def judge(self, progress: Callable[[str], None]) -> None:
        rows, keys, knowledge = (
            self.metrics + self.exposures,
            self._columns.keys,
            self._view.evaluator.knowledge,
        )
        if not rows:
            return
        read = {asset for row in rows for asset in row["reads"]}
        for position, key in enumerate(keys):
            progress(f"Judging the metrics and exposures for {key}")
            if position % _KEYS_AT_ONCE == 0:
                knowledge.forget_facts()
                knowledge.load(read, keys[position : position + _KEYS_AT_ONCE])
            for row, trust in zip(rows, self._trusts(key), strict=True):
                row["cells"].append(self._pool(trust))
        if self._columns.families is not None and keys != [WHOLE]:
            self._fit_columns(rows)

    def _fit_columns(self, rows: list[ReaderRow]) -> None:
        """A reader has the kinds of key that its tables have."""
        columns, definition = self._columns, self._view.evaluator.knowledge.definition
        shown, wholes = set(map(partitions.family, columns.keys)), None
        for position, row in enumerate(rows):
            tables = [
                known for asset in row["reads"] if (known := definition(asset)).id in (columns.families or ())
            ]
            families = {family for known in tables for family in columns.families_of(known) or ()}
            if tables and not families:
                wholes = wholes or list(self._trusts(WHOLE))
                row["whole"] = self._pool(wholes[position])
            elif families and not families >= shown:
                row["families"] = sorted(families)

    def _trusts(self, key: str) -> Iterator[Trust]:
        for graph, rows in self._of_graphs:
            reach = Reach(graph, key)
            yield from (self._evaluator.of_node(reach, row["id"], key) for row in rows)
        yield from (
            self._readers.of_exposure(project, exposure, key) for project, exposure in self._exposures
        )

    def _metrics_of(self, graph: Graph) -> Iterator[ReaderRow]:
        reach, matching = Reach(graph, WHOLE), self._evaluator.relations.matching
        for node in metric_nodes(graph):
            assets = [dataset.id for table in reach.of(node["id"]).tables for dataset in matching(table)]
            yield _row(node["id"], node["name"], node["label"], assets)


def _row(node_id: str, name: str, label: str | None, assets: list[str]) -> ReaderRow:
    return {
        "id": node_id,
        "name": name,
        "label": label,
        "cells": [],
        "reads": sorted(set(assets)),
        "commands": {},
    }
