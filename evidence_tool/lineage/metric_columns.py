"""The columns of dbt's models that each metric reads. No SQL of a model is traced for this."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from evidence_tool.lineage.bounds import columns_of, row_columns_of, table_columns
from evidence_tool.lineage.lookup import METRIC_KINDS, NodeIndex
from evidence_tool.lineage.model import upstream_first


class MetricColumns(NamedTuple):
    columns: frozenset[tuple[str, str]]  # (dbt unique_id, column in lower case)
    whole_assets: frozenset[str]  # the unique_ids of which it may read any column, such as a time spine
    is_complete: bool  # false if a part was not understood or is no dbt asset: it may then read any column

    def read_in(self, unique_id: str) -> frozenset[str] | None:
        """The columns that it reads of one asset. None means that it may read any."""
        if not self.is_complete or unique_id in self.whole_assets:
            return None
        return frozenset(column for asset, column in self.columns if asset == unique_id)


def metric_columns(graph: Mapping[str, Any]) -> dict[str, MetricColumns]:
    """By metric name, all that it reads, also through other metrics.

    That is what it aggregates, filters on and joins by, and its time dimension. `count(*)` of a table
    may read none of its columns. `graph` is `Engine.lineage()`, with or without `models`.
    """
    index = NodeIndex(graph)
    asset_of = {table["id"]: table["detail"]["dbt_unique_id"] for table in index.tables}
    metrics = {key: node for key, node in index.nodes.items() if node["kind"] in METRIC_KINDS}
    inputs = defaultdict(
        list, {key: [read["node"] for read in metrics[key]["detail"]["reads"]] for key in metrics}
    )
    found: dict[str, MetricColumns] = {}
    for key in upstream_first(inputs):
        node = index.nodes[key]
        detail = node["detail"]
        names = [*columns_of(node), *row_columns_of(node, index)] if key in metrics else detail["row_columns"]
        pairs = [
            (asset_of[table], column.lower())
            for name in names
            for table, column in table_columns(name, index)
        ]
        spines = [asset_of[table] for table in index.time_spines.get(key, ())]
        assets = [*spines, *(asset_of[f"table:{table}"] for table in detail.get("tables", ()))]
        parts = [found[other] for other in inputs[key]]
        is_understood = detail["reads_known"] and not (key in metrics and detail["warnings"])
        found[key] = MetricColumns(
            frozenset(pair for pair in pairs if pair[0]).union(*(part.columns for part in parts)),
            frozenset(filter(None, spines)).union(*(part.whole_assets for part in parts)),
            is_understood and all(assets) and all(part.is_complete for part in parts),
        )
    return {node["name"]: found[key] for key, node in metrics.items()}
