"""Metrics and exposures: what reads the datasets, as the ledger has it on record."""

from collections.abc import Collection, Sequence
from functools import cached_property

from evidence_tool.artifacts.model import Exposure
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean
from evidence_tool.datasets.answers import Answer, with_strictness
from evidence_tool.datasets.causes import Cause
from evidence_tool.datasets.column_reach import ColumnReach
from evidence_tool.datasets.trust import (
    Graph,
    Trust,
    TrustEvaluator,
    columns_in,
    find_metric,
    metric_nodes,
    recorded_graphs,
    summed,
)
from evidence_tool.lineage.reach import Reach
from evidence_tool.lineage.schema import Node
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.evaluation import State, Verdict, is_usable
from evidence_tool.verdict.facts import ProjectDescribed
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.taints import Failure

_STATES: dict[Verdict, State] = {"blocked": "SKIPPED", "unknown": "NONE"}


class UnknownReaderError(EvidenceError):
    """No exposure or metric on record has that name."""


class Readers:
    def __init__(
        self, view: LedgerView, graph: Graph | None = None, exposures: Sequence[Exposure] = ()
    ) -> None:
        """A `graph` or `exposures` that are given stand in for those on record."""
        self._view, self._projects = view, view.projects()
        self.graphs = [graph] if graph else recorded_graphs(view)
        self.exposures = list(exposures) or [
            exposure for project in self._projects for exposure in project.exposures
        ]
        self._reaches: dict[tuple[int, str], Reach] = {}

    @cached_property
    def _evaluator(self) -> TrustEvaluator:
        return TrustEvaluator(self._view)

    def answers(self, name: str, keys: list[str], strict: bool) -> list[Answer]:
        found = []
        for key in keys:
            try:
                told = self.trust(name, key)
            except UnknownReaderError as error:
                told = Trust("unknown", f"no evidence: {error}")
            reason = with_strictness(told.summary, told.verdict, strict)
            state = _STATES.get(told.verdict, "READY")
            found.append(
                Answer(name.strip(), key, is_usable(told.verdict, strict), told.verdict, state, reason, key)
            )
        return found

    def trust(self, name: str, key: str) -> Trust:
        """For `exposure:NAME` or `metric:NAME`."""
        kind, _, own = (part.strip() for part in name.partition(":"))
        if kind.lower() == "metric":
            return self._of_metric(self.graphs, own, key)
        return self.of_exposure(*self._exposure(own), key)

    def assets_read(self, name: str) -> list[str]:
        """The datasets that `exposure:NAME` or `metric:NAME` reads itself. None, if it is unknown."""
        kind, _, own = (part.strip() for part in name.partition(":"))
        try:
            parents = [f"metric..{own}"] if kind.lower() == "metric" else self._exposure(own)[1].parents
            assets = [parent for parent in parents if not parent.startswith("metric.")]
            for parent in set(parents).difference(assets):
                graph, node = find_metric(self.graphs, parent.split(".", 2)[-1])
                tables = self._reach(graph, WHOLE).of(node["id"]).tables
                assets += [dataset.id for table in tables for dataset in self._evaluator.datasets_of(table)]
        except EvidenceError:
            return []
        return sorted(set(assets))

    def _exposure(self, own: str) -> tuple[ProjectDescribed, Exposure]:
        found = [
            (project, exposure)
            for project in self._projects
            for exposure in project.exposures
            if own.casefold() in (exposure.name.casefold(), f"{project.project}.{exposure.name}".casefold())
        ]
        if not found:
            hint = did_you_mean(own, [exposure.name for exposure in self.exposures])
            raise UnknownReaderError(f"The ledger knows no exposure `{own}`.{hint}")
        if len(found) > 1:
            raise EvidenceError(
                f"Several projects have an exposure `{own}`. Write exposure:{found[0][0].project}.{own}."
            )
        return found[0]

    def of_exposure(self, project: ProjectDescribed, exposure: Exposure, key: str) -> Trust:
        causes: list[Cause] = []
        for parent in exposure.parents:
            if not parent.startswith("metric."):
                causes += self._evaluator.of_dataset(parent, key).causes
                continue
            try:
                causes += self._of_metric(
                    [project.graph] if project.graph else [], parent.split(".", 2)[-1], key
                ).causes
            except UnknownReaderError:
                causes.append(Cause(parent, key, "unknown", "what it reads is not on record"))
        if not exposure.parents:
            causes.append(
                Cause(f"exposure:{exposure.name}", key, "unknown", "it declares nothing in `depends_on`")
            )
        return summed(causes, "all that it reads is released")

    def metrics_reading(self, assets: Collection[str]) -> list[str]:
        matching = self._evaluator.relations.matching if self.graphs else lambda _: []
        return [
            node["name"]
            for graph in self.graphs
            for node in metric_nodes(graph)
            if any(
                dataset.id in assets
                for table in self._reach(graph, WHOLE).of(node["id"]).tables
                for dataset in matching(table)
            )
        ]

    def metrics_reached(
        self, failures: Collection[Failure], reach: ColumnReach, among: Collection[str]
    ) -> list[str]:
        """Those of the metrics named that read a column which one of the failures spoils."""
        evaluator = self._evaluator
        below = reachable(self._view.graph.children, {failure.asset for failure in failures})

        def is_reached(graph: Graph, node: Node) -> bool:
            read, tables = (
                evaluator.columns_read(graph, node),
                self._reach(graph, WHOLE).of(node["id"]).tables,
            )
            assets = {
                dataset.id for table in tables for dataset in evaluator.relations.matching(table)
            } & below
            return any(
                (columns := columns_in(read, asset)) is None
                or reach.spoils(failure, evaluator.definitions[asset], columns)
                for asset in assets
                for failure in failures
            )

        return [
            node["name"]
            for graph in self.graphs
            for node in metric_nodes(graph)
            if node["name"] in among and is_reached(graph, node)
        ]

    def exposures_reading(self, assets: Collection[str], metrics: Collection[str]) -> list[str]:
        def is_read(node: str) -> bool:
            return node in assets or (node.startswith("metric.") and node.split(".", 2)[-1] in metrics)

        return [exposure.name for exposure in self.exposures if any(map(is_read, exposure.parents))]

    def _of_metric(self, graphs: Sequence[Graph], name: str, key: str) -> Trust:
        try:
            graph, node = find_metric(graphs, name)
        except EvidenceError as error:
            raise UnknownReaderError(str(error)) from error
        return self._evaluator.of_node(self._reach(graph, key), node["id"], key)

    def _reach(self, graph: Graph, key: str) -> Reach:
        if (id(graph), key) not in self._reaches:
            self._reaches[id(graph), key] = Reach(graph, key)
        return self._reaches[id(graph), key]
