"""A partition's verdicts, in the form that the lineage page lays over its graph."""

from typing import Any

import msgspec

from evidence_tool.common import partitions
from evidence_tool.lineage.reach import Reach
from evidence_tool.review.trust import Graph, Trustee
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import reachable


def trust_overlay(workspace: Workspace, graph: Graph, partition: str) -> dict[str, Any]:
    """The `overlay` of `render_lineage_page`."""
    key = partitions.single(partition)
    reach, now = Reach(graph, key), workspace.now()
    semantic = [node["id"] for node in graph["nodes"] if node["kind"] not in ("asset", "exposure")]
    drawn = [node["detail"]["dbt_unique_id"] for node in graph["nodes"] if node["kind"] == "asset"]
    with workspace.ledger.read() as db:
        trustee = Trustee(db, now)
        verdicts = {node_id: trustee.of_node(reach, node_id, key) for node_id in semantic}
        tables = {
            node["id"]: found[0].id
            for node in graph["nodes"]
            if node["kind"] == "table" and (found := trustee.datasets_of(node["id"]))
        }
        datasets = trustee.datasets
        parents = {
            one.id: [parent for parent in one.parents if parent in datasets] for one in datasets.values()
        }
        behind = [
            datasets[one]
            for one in sorted(reachable(parents, [*tables.values(), *(datasets.keys() & drawn)]))
        ]
        verdicts |= {dataset.id: trustee.of_dataset(dataset, key) for dataset in behind}
    assets = {one.id: {"name": one.name, "kind": one.kind, "parents": parents[one.id]} for one in behind}
    return {
        "partition": key,
        "as_of": now,
        "verdicts": msgspec.to_builtins(verdicts),
        "tables": tables,
        "assets": assets,
    }
