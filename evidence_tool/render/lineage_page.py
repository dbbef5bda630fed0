"""The lineage graph as one offline page."""

from typing import Any

import msgspec

from evidence_tool.render.page import render_page

_SCRIPTS = (
    "graph",
    "ordering",
    "layout",
    "paths",
    "viewport",
    "cards",
    "drawing",
    "details",
    "trust",
    "main",
)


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
    return render_page(
        "lineage.html",
        title=graph["model"],
        data=_packed(graph) | {"overlay": overlay},
        styles=["lineage.css"],
        scripts=[f"lineage_{name}.js" for name in _SCRIPTS],
    )


def _packed(graph: dict[str, Any]) -> dict[str, Any]:
    """The graph with each value of a node's detail stored once, so that a large page opens fast."""
    numbers: dict[bytes, int] = {}
    by_identity: dict[int, int] = {}  # long lists that metrics share are encoded once
    detail_keys: dict[str, list[str]] = {}

    def number_of(value: Any) -> int:
        if id(value) not in by_identity:
            by_identity[id(value)] = numbers.setdefault(msgspec.json.encode(value), len(numbers))
        return by_identity[id(value)]

    ontology = graph.get("ontology", {"nodes": [], "edges": []})
    nodes = []
    for node in graph["nodes"] + ontology["nodes"]:
        keys = detail_keys.setdefault(node["kind"], list(node["detail"]))
        nodes.append(node | {"detail": [number_of(node["detail"][key]) for key in keys]})
    return {
        "nodes": nodes,
        "edges": graph["edges"] + ontology["edges"],
        "detailKeys": detail_keys,
        "detailValues": [msgspec.Raw(value) for value in numbers],
    }
