"""A partition's verdicts, in the form that the lineage page lays over its graph."""

from typing import Any

import msgspec

from evidence_tool.common import partitions
from evidence_tool.common.times import stamp
from evidence_tool.datasets.trust import Graph, TrustEvaluator
from evidence_tool.lineage.reach import Reach
from evidence_tool.store.view import reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import reachable


def trust_overlay(workspace: Workspace, graph: Graph, partition: str) -> dict[str, Any]:
    """The `overlay` of `render_lineage_page`."""
    key = partitions.single(partition)
    reach = Reach(graph, key)
    semantic = [node["id"] for node in graph["nodes"] if node["kind"] not in ("asset", "exposure")]
    drawn = [node["detail"]["dbt_unique_id"] for node in graph["nodes"] if node["kind"] == "asset"]
    with reading(workspace) as view:
        evaluator = TrustEvaluator(view)
        verdicts = {node_id: evaluator.of_node(reach, node_id, key) for node_id in semantic}
        tables = {
            node["id"]: found[0].id
            for node in graph["nodes"]
            if node["kind"] == "table" and (found := evaluator.datasets_of(node["id"]))
        }
        datasets = {asset: definition.dataset for asset, definition in evaluator.definitions.items()}
        parents = {
            asset: [parent for parent in dataset.parents if parent in datasets]
            for asset, dataset in datasets.items()
        }
        behind = [
            datasets[asset]
            for asset in sorted(reachable(parents, [*tables.values(), *(datasets.keys() & drawn)]))
        ]
        view.evaluator.knowledge.load([dataset.id for dataset in behind], [key])
        verdicts |= {dataset.id: evaluator.of_dataset(dataset.id, key) for dataset in behind}
    assets = {
        dataset.id: {"name": dataset.name, "kind": dataset.kind, "parents": parents[dataset.id]}
        for dataset in behind
    }
    return {
        "partition": key,
        "as_of": stamp(view.now),
        "verdicts": msgspec.to_builtins(verdicts),
        "tables": tables,
        "assets": assets,
    }
