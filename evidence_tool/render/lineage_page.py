"""The lineage graph as one offline page."""

from typing import Any

from evidence_tool.render.page import render_page

_SCRIPTS = ("graph", "ordering", "layout", "viewport", "cards", "drawing", "details", "trust", "main")


def render_lineage_page(graph: dict[str, Any], overlay: dict[str, Any] | None = None) -> str:
    """The HTML of the viewer. Neither argument is changed.

    `overlay` lays a partition's verdicts over the graph:

        partition   the key
        verdicts    by node id or dbt unique_id: {verdict, summary, causes}. A verdict is release, note,
                    waived, blocked or unknown. A cause is {asset, partition, verdict, reason, checks}, and
                    a check is {name, status, summary}.
        tables      the dbt unique_id behind each table node's id
        assets      by dbt unique_id: {name, kind, parents}

    A table with no verdict of its own shows its asset's. A metric, table or asset with none is unknown.
    """
    nodes, dimension_lists = _pool_dimensions(graph["nodes"])
    return render_page(
        "lineage.html",
        title=graph["model"],
        data={"graph": graph | {"nodes": nodes}, "dimensionLists": dimension_lists, "overlay": overlay},
        styles=["lineage.css"],
        scripts=[f"lineage_{name}.js" for name in _SCRIPTS],
    )


def _pool_dimensions(nodes: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[tuple[str, ...]]]:
    """Many metrics list the same dimensions, so the page holds each list once and they hold its number."""
    numbers: dict[tuple[str, ...], int] = {}
    by_identity: dict[int, int] = {}
    pooled = []
    for node in nodes:
        if (dimensions := node["detail"].get("dimensions")) is not None:
            if id(dimensions) not in by_identity:
                by_identity[id(dimensions)] = numbers.setdefault(tuple(dimensions), len(numbers))
            node = node | {"detail": node["detail"] | {"dimensions": by_identity[id(dimensions)]}}
        pooled.append(node)
    return pooled, list(numbers)
