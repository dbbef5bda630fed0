"""The nodes of a graph, by the names that people type."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean, some

Node = dict[str, Any]
METRIC_KINDS = ("atomic_metric", "derived_metric")
SECTIONS = ("time_spines", "ontology")  # the optional parts of a graph, each with nodes and edges


class NodeIndex:
    def __init__(self, graph: Mapping[str, Any]) -> None:
        nodes = graph["nodes"] + [node for part in SECTIONS for node in graph.get(part, {}).get("nodes", ())]
        self.tables = [node for node in nodes if node["kind"] == "table"]
        self.time_spines: dict[str, list[str]] = {}  # the ids of tables, by the id of a metric joined to them
        for edge in graph.get("time_spines", {}).get("edges", ()):
            self.time_spines.setdefault(edge["target"], []).append(edge["source"])
        self.nodes: dict[str, Node] = {node["id"]: node for node in nodes}
        self._named: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            for name in endings(node["name"]) if node["kind"] == "table" else [node["name"].casefold()]:
                self._named[name].append(node)

    def named(self, name: str, kinds: Collection[str] = ()) -> list[Node]:
        """The nodes with this id, else this name, else this name in another case or a table's last parts."""
        found = [self.nodes[name]] if name in self.nodes else self._named.get(name.casefold(), [])
        found = [node for node in found if not kinds or node["kind"] in kinds]
        return [node for node in found if node["name"] == name] or found

    def one(self, name: str, kinds: Collection[str] = ()) -> Node:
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


def endings(name: str) -> list[str]:
    """`shop.main.orders`, `main.orders` and `orders`, without case."""
    parts = name.casefold().split(".")
    return [".".join(parts[start:]) for start in range(len(parts))]


def ambiguous(name: str, choices: Iterable[str]) -> EvidenceError:
    return EvidenceError(f"`{name}` names several things: {some(sorted(choices), 8)}. Give one of those.")
