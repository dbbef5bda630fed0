"""The nodes of a graph, by the names that people type."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import TypeGuard, cast

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean, join_truncated
from evidence_tool.lineage.schema import Graph, GraphLike, MetricNode, Node, ReadEntry, Section

METRIC_KINDS = ("atomic_metric", "derived_metric")
SECTIONS = ("time_spines", "ontology")  # the optional parts of a graph, each with nodes and edges


class NodeIndex:
    """A graph's nodes by id, in all and for each kind."""

    def __init__(self, graph: GraphLike) -> None:
        sections: list[Section] = [cast(Graph, graph), *(graph[part] for part in SECTIONS if part in graph)]
        nodes = [node for section in sections for node in section["nodes"]]
        self.edges = [edge for section in sections for edge in section["edges"]]
        self.nodes = {node["id"]: node for node in nodes}
        self.tables = {node["id"]: node for node in nodes if node["kind"] == "table"}
        self.datasets = {node["id"]: node for node in nodes if node["kind"] == "dataset"}
        self.metrics = {node["id"]: node for node in nodes if is_metric(node)}
        # The dbt unique_id behind each table that has one.
        self.asset_of = {
            key: asset for key, table in self.tables.items() if (asset := table["detail"]["dbt_unique_id"])
        }
        self.time_spines: dict[str, list[str]] = {}  # the ids of tables, by the id of a metric joined to them
        for edge in (edge for edge in self.edges if edge["kind"] == "time_spine"):
            self.time_spines.setdefault(edge["target"], []).append(edge["source"])
        self._named: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            for name in endings(node["name"]) if node["kind"] == "table" else [node["name"].casefold()]:
                self._named[name].append(node)

    def named(self, name: str, kinds: Collection[str] = ()) -> list[Node]:
        """Looks for an id, then the exact name, then the name in any letter case or a table's last parts."""
        found = [self.nodes[name]] if name in self.nodes else self._named.get(name.casefold(), [])
        found = [node for node in found if not kinds or node["kind"] in kinds]
        return [node for node in found if node["name"] == name] or found

    def require(self, name: str, kinds: Collection[str] = ()) -> Node:
        """The only node of that name. Raises if there is none, or there are several."""
        found = self.named(name, kinds)
        if len(found) == 1:
            return found[0]
        if found:
            raise ambiguous(name, (node["id"] for node in found))
        raise self.unknown(name, kinds)

    def unknown(self, name: str, kinds: Collection[str] = ()) -> EvidenceError:
        names = {node["name"] for node in self.nodes.values() if not kinds or node["kind"] in kinds}
        remedy = did_you_mean(name, sorted(names)) or " `evidence_tool lineage view` shows what it has."
        what = "No metric" if kinds == METRIC_KINDS else "Nothing"
        return EvidenceError(f"{what} in the model is named `{name}`.{remedy}")


def is_metric(node: Node) -> TypeGuard[MetricNode]:
    return node["kind"] in METRIC_KINDS


def reads_of(node: Node) -> list[ReadEntry]:
    return node["detail"]["reads"] if is_metric(node) else []


def reads_known(node: Node) -> bool:
    """False if the node may read more than the graph says."""
    return bool(node["detail"].get("reads_known", True))


def endings(name: str) -> list[str]:
    """`shop.main.orders`, `main.orders` and `orders`, without case."""
    parts = name.casefold().split(".")
    return [".".join(parts[start:]) for start in range(len(parts))]


def ambiguous(name: str, choices: Iterable[str]) -> EvidenceError:
    return EvidenceError(
        f"`{name}` names several things: {join_truncated(sorted(choices), 8)}. Give one of those."
    )
