"""Which metrics read a table, column, dataset or metric, and where a metric comes from."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from evidence_tool.lineage.bounds import row_columns_of
from evidence_tool.lineage.lookup import METRIC_KINDS, Node, NodeIndex, ambiguous, endings


def impact(graph: dict[str, Any], name: str, *, upstream: bool = False) -> dict[str, Any]:
    """What depends on `name`; with `upstream`, what `name` depends on.

    `name` is a node's id or name, a concept path, `table.column` or `dataset.field`. A dataset and the
    table of the same name behind it count as one. The answer holds `subject` (the ids that `name` means)
    and lists of names: `metrics`, `datasets`, `tables`, `columns`, and `not_understood`, the nodes whose
    reads are not wholly known, so that the other lists may be short.
    """
    index = NodeIndex(graph)
    parents: dict[str, list[str]] = {
        key: _parents(node) + index.time_spines.get(key, []) for key, node in index.nodes.items()
    }
    children = defaultdict(list)
    for key, others in parents.items():
        for other in others:
            children[other].append(key)

    nodes = _nodes_named(index, name, upstream)
    columns: set[str] = set()
    if nodes:
        subject = [node["id"] for node in nodes]
        found = _closure(subject, parents if upstream else children) - set(subject)
        columns = {column for node in nodes for column in _columns_of(node)} if upstream else set()
    else:
        field, columns = _columns_named(index, name)
        subject = [f"field:{field}"] if field else [f"column:{column}" for column in sorted(columns)]
        if upstream:
            found = {key for key, node in index.nodes.items() if _holds(node, columns)}
        else:
            found = _readers(index, field, {column.casefold() for column in columns}, children)

    doubted = [*subject, *found] if upstream else index.nodes.keys() - found - set(subject)
    return {
        "subject": subject,
        "direction": "upstream" if upstream else "downstream",
        "metrics": _names(index, found, METRIC_KINDS),
        "datasets": _names(index, found, ["dataset"]),
        "tables": _names(index, found, ["table"]),
        "columns": sorted(columns) if upstream else [],
        "not_understood": sorted(
            key
            for key in doubted
            if key in index.nodes and not index.nodes[key]["detail"].get("reads_known", True)
        ),
    }


def _parents(node: Node) -> list[str]:
    detail = node["detail"]
    if node["kind"] in METRIC_KINDS:
        return [read["node"] for read in detail["reads"]]
    return [f"table:{name}" for name in detail.get("tables", ())] + [
        f"dataset:{name}" for name in detail.get("datasets", ())
    ]


def _closure(starts: Iterable[str], neighbours: dict[str, list[str]]) -> set[str]:
    found = set(starts)
    queue = list(found)
    for key in queue:
        fresh = [other for other in neighbours.get(key, ()) if other not in found]
        found.update(fresh)
        queue += fresh
    return found


def _names(index: NodeIndex, keys: set[str], kinds: Iterable[str]) -> list[str]:
    return sorted(index.nodes[key]["name"] for key in keys if index.nodes[key]["kind"] in kinds)


def _nodes_named(index: NodeIndex, name: str, upstream: bool) -> list[Node]:
    """dbt projects give one name to a table, its dataset and a metric: take the end that covers the rest."""
    nodes = index.named(name)
    if len({node["kind"] for node in nodes}) < len(nodes):
        raise ambiguous(name, (node["id"] for node in nodes))
    if len(nodes) == 1 and nodes[0]["kind"] == "concept" and not upstream:
        return nodes + [index.nodes[key] for key in _parents(nodes[0])]
    order = (
        [*METRIC_KINDS, "dataset", "table", "concept"]
        if upstream
        else ["table", "dataset", *METRIC_KINDS, "concept"]
    )
    return sorted(nodes, key=lambda node: order.index(node["kind"]))[:1]


def _columns_of(node: Node) -> list[str]:
    detail = node["detail"]
    if node["kind"] == "dataset":
        return [column for item in detail["fields"] for column in item["columns"]] + list(
            detail["row_columns"]
        )
    return list(detail.get("columns", ()))


def _columns_named(index: NodeIndex, name: str) -> tuple[str | None, set[str]]:
    """A field and the columns behind it, or one physical column."""
    wanted = name.casefold().removeprefix("column:").removeprefix("field:")
    if not name.startswith("column:"):
        for node in (node for node in index.nodes.values() if node["kind"] == "dataset"):
            for item in node["detail"]["fields"]:
                if (path := f"{node['name']}.{item['name']}").casefold() == wanted:
                    return path, set(item["columns"])
    known = {column for node in index.nodes.values() for column in _columns_of(node)}
    known.update(column for node in index.nodes.values() for column in row_columns_of(node, index))
    matches = {column for column in known if column.casefold() == wanted}
    matches = matches or {column for column in known if wanted in endings(column)}
    if len({column.casefold() for column in matches}) > 1:
        raise ambiguous(name, matches)
    if not matches:
        index.one(name)  # raises, with the nearest names
    return None, matches


def _holds(node: Node, columns: set[str]) -> bool:
    return node["kind"] == "table" and any(column.rpartition(".")[0] == node["name"] for column in columns)


def _readers(
    index: NodeIndex, field: str | None, columns: set[str], children: dict[str, list[str]]
) -> set[str]:
    exposing, starts = set(), []
    for key, node in index.nodes.items():
        if node["kind"] == "dataset" and columns & set(map(str.casefold, _columns_of(node))):
            exposing.add(key)
            if columns & set(map(str.casefold, node["detail"]["row_columns"])):
                starts.append(key)  # it decides the dataset's rows, so it matters to all that reads them
        elif node["kind"] in METRIC_KINDS and (
            field in node["detail"]["fields"]
            or columns & set(map(str.casefold, [*node["detail"]["columns"], *row_columns_of(node, index)]))
        ):
            starts.append(key)
    return _closure(starts, children) | exposing
