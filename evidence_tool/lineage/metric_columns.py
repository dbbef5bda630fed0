"""The columns of dbt's models that each metric reads. No SQL of a model is traced for this."""

from typing import NamedTuple

from evidence_tool.lineage.bounds import columns_of, row_columns_of, table_columns
from evidence_tool.lineage.lookup import NodeIndex, reads_of
from evidence_tool.lineage.model import upstream_first
from evidence_tool.lineage.schema import GraphLike


class ColumnRead(NamedTuple):
    asset: str  # its dbt unique_id
    column: str  # in lower case


class MetricColumns(NamedTuple):
    columns: frozenset[ColumnRead]
    whole_assets: frozenset[str]  # the unique_ids of which it may read any column, such as a time spine
    is_complete: bool  # false if a part was not understood or is not dbt's: it may then read any column

    def read_in(self, unique_id: str) -> frozenset[str] | None:
        """The columns that it reads of one asset. None means that it may read any."""
        if not self.is_complete or unique_id in self.whole_assets:
            return None
        return frozenset(column for asset, column in self.columns if asset == unique_id)


def metric_columns(graph: GraphLike) -> dict[str, MetricColumns]:
    """By metric name, all that it reads, also through other metrics.

    That is what it aggregates, filters on and joins by, and its time dimension. `count(*)` of a table
    may read none of its columns. `graph` is `Engine.lineage()`, with or without `models`.
    """
    index = NodeIndex(graph)
    inputs = {key: [read["node"] for read in reads_of(node)] for key, node in index.metrics.items()}
    found: dict[str, MetricColumns] = {}
    for key in upstream_first(inputs):
        spines = index.time_spines.get(key, [])
        if metric := index.metrics.get(key):
            names, tables = [*columns_of(metric), *row_columns_of(metric, index)], spines
            is_understood = not metric["detail"]["warnings"]
        else:
            detail = index.datasets[key]["detail"]
            names, tables = detail["row_columns"], [f"table:{table}" for table in detail["tables"]]
            is_understood = detail["reads_known"]
        columns = (
            ColumnRead(index.asset_of[table], column.lower())
            for name in names
            for table, column in table_columns(name, index)
            if table in index.asset_of
        )
        own = MetricColumns(
            frozenset(columns),
            frozenset(filter(None, map(index.asset_of.get, spines))),
            is_understood and all(table in index.asset_of for table in tables),
        )
        parts = [own, *(found[other] for other in inputs.get(key, ()))]
        found[key] = MetricColumns(
            frozenset().union(*(part.columns for part in parts)),
            frozenset().union(*(part.whole_assets for part in parts)),
            all(part.is_complete for part in parts),
        )
    return {node["name"]: found[key] for key, node in index.metrics.items()}
