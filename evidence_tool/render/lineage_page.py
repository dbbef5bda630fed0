"""The lineage graph as one offline page."""

from typing import Any

import msgspec

from evidence_tool.lineage.lookup import NodeIndex
from evidence_tool.lineage.redaction import redacted_overlay
from evidence_tool.lineage.schema import GraphLike
from evidence_tool.render.page import render_page

_SCRIPTS = (
    "graph",
    "ordering",
    "layout",
    "paths",
    "viewport",
    "cards",
    "columns",
    "drawing",
    "details",
    "trust",
    "keys",
    "main",
)


def render_lineage_page(
    graph: GraphLike, overlay: dict[str, Any] | None = None, *, redact_sql: bool = False
) -> str:
    """The HTML of the viewer. Neither argument is changed.

    `overlay` lays a partition's verdicts over the graph:

        partition   the key
        as_of       when the verdicts were read, in UTC
        verdicts    by node id or dbt unique_id: {verdict, summary, causes}. A verdict is release, note,
                    waived, blocked or unknown. A cause is {asset, partition, verdict, reason, checks}, and
                    a check is {name, status, summary}.
        tables      the dbt unique_id behind each table node's id
        assets      by dbt unique_id: {name, kind, parents}

    A table with no verdict of its own shows its asset's. A metric, table or asset with none is unknown.

    `redact_sql` removes all prose and measurements from the overlay. Give a redacted graph with it.
    """
    if overlay and redact_sql:
        overlay = redacted_overlay(overlay)
    return render_page(
        "lineage.html",
        title=graph["model"],
        data=_packed(graph) | {"overlay": overlay},
        styles=["lineage.css"],
        scripts=[f"lineage_{name}.js" for name in _SCRIPTS],
    )


def _packed(graph: GraphLike) -> dict[str, Any]:
    """The graph with each value of a node's detail stored once, so that a large page opens fast."""
    numbers: dict[bytes, int] = {}
    by_identity: dict[int, int] = {}  # long lists that metrics share are encoded once
    detail_keys: dict[str, list[str]] = {}

    def number_of(value: Any) -> int:
        if id(value) not in by_identity:
            by_identity[id(value)] = numbers.setdefault(msgspec.json.encode(value), len(numbers))
        return by_identity[id(value)]

    index = NodeIndex(graph)
    nodes = []
    for node in index.nodes.values():
        detail = dict(node["detail"])
        keys = detail_keys.setdefault(node["kind"], list(detail))
        nodes.append({**node, "detail": [number_of(detail[key]) for key in keys]})
    return {
        "nodes": nodes,
        "edges": index.edges,
        "metricColumns": _metric_columns(graph) if "asset" in detail_keys else {},
        "detailKeys": detail_keys,
        "detailValues": [msgspec.Raw(value) for value in numbers],
    }


def _metric_columns(graph: GraphLike) -> dict[str, dict[str, list[str] | None]]:
    """By metric, and then by dbt asset, the columns that it reads. None stands for all."""
    from evidence_tool.lineage.metric_columns import metric_columns

    found = {}
    for name, read in metric_columns(graph).items():
        columns: dict[str, list[str]] = {}
        for asset, column in sorted(read.columns):
            columns.setdefault(asset, []).append(column)
        found[name] = {**columns, **dict.fromkeys(sorted(read.whole_assets))}
    return found
