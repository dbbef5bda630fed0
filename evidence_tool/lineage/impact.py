"""What depends on a source, model, column, dataset or metric, and where each comes from."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple, TypedDict

from evidence_tool.lineage.assets.walk import AssetColumn, AssetWalk
from evidence_tool.lineage.bounds import columns_of, columns_read, row_columns_of
from evidence_tool.lineage.lookup import METRIC_KINDS, NodeIndex, is_metric, reads_known, reads_of
from evidence_tool.lineage.schema import GraphLike, Node
from evidence_tool.lineage.subjects import Subject, subject_named

_INPUT_KINDS = ("source", "seed", "table")


class Impact(TypedDict):
    subject: list[str]
    direction: str
    metrics: list[str]
    datasets: list[str]
    tables: list[str]
    columns: list[str]
    sources: list[str]
    models: list[str]
    exposures: list[str]
    not_understood: list[str]


class Reached(NamedTuple):
    nodes: set[str]  # by id, other than assets
    places: set[AssetColumn]
    columns: set[str]  # physical, that the semantic model reads; only upstream


def impact(graph: GraphLike, name: str, *, upstream: bool = False) -> dict[str, Any]:
    """What depends on `name`; with `upstream`, what `name` depends on.

    `name` is a node's id or name, a concept path, `table.column` or `dataset.field`. A dataset and the
    table of the same name behind it count as one. The answer holds `subject` (the ids that `name` means)
    and lists of names: `metrics`, `datasets`, `tables`, `columns`, and `not_understood`, the nodes whose
    reads are not wholly known, so that the other lists may be short. `sources`, `models` and `exposures`,
    and the columns downstream, need the graph of `Engine.lineage(models=True)`.
    """
    walker = Walker(graph)
    subject = subject_named(walker.index, walker.assets, name, upstream)
    return dict(walker.answer(subject, upstream))


class Walker:
    def __init__(self, graph: GraphLike) -> None:
        self.index = index = NodeIndex(graph)
        self.assets = AssetWalk(index)
        self._parents = {
            key: _parents(node) + index.time_spines.get(key, []) for key, node in index.nodes.items()
        }
        self._exposed: dict[str, list[str]] = defaultdict(list)  # the assets of each exposure
        for edge in (edge for edge in index.edges if edge["kind"] == "exposes"):
            if edge["source"].startswith("asset:"):
                self._exposed[edge["target"]].append(edge["source"].removeprefix("asset:"))
            else:
                self._parents[edge["target"]].append(edge["source"])
        self._children: dict[str, list[str]] = defaultdict(list)
        for key, others in self._parents.items():
            for other in others:
                self._children[other].append(key)
        self._asset_of = {table: key for table, key in index.asset_of.items() if key in self.assets.assets}

    def answer(self, subject: Subject, upstream: bool) -> Impact:
        reached = self.upstream(subject) if upstream else self.downstream(subject)
        own = self._places_of(subject)
        found = reached.nodes - subject.nodes
        assets = {place.asset for place in reached.places} - {place.asset for place in own}
        inputs = {key for key in assets if self.assets.assets[key]["detail"]["kind"] in _INPUT_KINDS}
        own_names = {self.assets.name_of(place).casefold() for place in own}
        names = (self.assets.name_of(place) for place in reached.places if place.column)
        # Once each, as the semantic model spells it where it does.
        columns = {name.casefold(): name for name in names if name.casefold() not in own_names}
        columns |= {name.casefold(): name for name in reached.columns}
        uncertain = reached.nodes | {f"asset:{place.asset}" for place in reached.places}
        if not upstream:  # any asset may name the subject in SQL that was not read
            uncertain = (self.index.nodes.keys() - reached.nodes) - {f"asset:{place.asset}" for place in own}
        return {
            "subject": subject.ids,
            "direction": "upstream" if upstream else "downstream",
            "metrics": self.names(found, METRIC_KINDS),
            "datasets": self.names(found, ["dataset"]),
            "tables": self.names(found, ["table"]),
            "columns": sorted(columns.values()),
            "sources": self.names({f"asset:{key}" for key in inputs}, ["asset"]),
            "models": self.names({f"asset:{key}" for key in assets - inputs}, ["asset"]),
            "exposures": self.names(found, ["exposure"]),
            "not_understood": sorted(key for key in uncertain if not reads_known(self.index.nodes[key])),
        }

    def names(self, keys: Iterable[str], kinds: Iterable[str]) -> list[str]:
        nodes = self.index.nodes
        return sorted(nodes[key]["name"] for key in keys if nodes[key]["kind"] in kinds)

    def downstream(self, subject: Subject) -> Reached:
        own = self._places_of(subject)
        places = self.assets.downstream(own)
        touched = {place.asset for place in places}
        spines = {table for tables in self.index.time_spines.values() for table in tables}
        tables = {table for table, asset in self._asset_of.items() if asset in touched}
        read = columns_read(self.index) if tables else {}
        columns = {column.casefold() for column in subject.columns}
        starts, holders = set(subject.nodes), set()
        for table in tables:
            asset, name = self._asset_of[table], self.index.nodes[table]["name"]
            if AssetColumn(asset) in places or table in spines:
                starts.add(table)
            elif not own.intersection(self.assets.places(asset)):
                holders.add(table)
            hit = (column for column in read[table] if places.intersection(self.assets.places(asset, column)))
            columns.update(f"{name}.{column}".casefold() for column in hit)
        starts.update(key for key, assets in self._exposed.items() if touched.intersection(assets))
        readers, datasets = self._readers(subject.field, columns) if columns or subject.field else ([], [])
        nodes = _closure([*starts, *readers], self._children) | holders | set(datasets)
        return Reached(nodes, places, set())

    def upstream(self, subject: Subject) -> Reached:
        nodes = _closure(subject.nodes, self._parents)
        whole = [self.index.nodes[key] for key in subject.nodes]
        whole += [
            self.index.nodes[key]
            for node in whole
            if node["kind"] == "exposure"
            for key in self._parents[node["id"]]
        ]
        columns = {column for node in whole for column in columns_of(node)} | subject.columns
        nodes |= {
            table["id"]
            for table in self.index.tables.values()
            if any(column.startswith(f"{table['name']}.") for column in subject.columns)
        }
        picking = {column for key in nodes for column in row_columns_of(self.index.nodes[key], self.index)}
        starts = self._places_of(subject._replace(columns=frozenset(columns | picking)))
        starts.update(AssetColumn(self._asset_of[key]) for key in nodes if key in self._asset_of)
        spines = (table for key in nodes for table in self.index.time_spines.get(key, ()))
        entire = [self._asset_of[table] for table in spines if table in self._asset_of]
        entire += [asset for key in subject.nodes for asset in self._exposed.get(key, ())]
        starts.update(place for asset in entire for place in self.assets.places(asset))
        return Reached(nodes, self.assets.upstream(starts), columns)

    def _places_of(self, subject: Subject) -> set[AssetColumn]:
        places = set(subject.places)
        for table, asset in self._asset_of.items():
            prefix = f"{self.index.nodes[table]['name']}."
            if table in subject.nodes:
                places.update(self.assets.places(asset))
            for column in (column for column in subject.columns if column.startswith(prefix)):
                places.update(self.assets.places(asset, column.removeprefix(prefix)))
        return places

    def _readers(self, field: str | None, columns: set[str]) -> tuple[list[str], list[str]]:
        """The nodes that change wholly with these columns, and the datasets that only have them as fields."""
        changed: list[str] = []
        exposing: list[str] = []
        for key, node in self.index.nodes.items():
            if node["kind"] == "dataset" and _has_any(columns, columns_of(node)):
                # A column that decides the dataset's rows affects everything that reads the dataset.
                (changed if _has_any(columns, node["detail"]["row_columns"]) else exposing).append(key)
            elif is_metric(node) and (
                field in node["detail"]["fields"]
                or _has_any(columns, [*columns_of(node), *row_columns_of(node, self.index)])
            ):
                changed.append(key)
        return changed, exposing


def _has_any(columns: set[str], others: Iterable[str]) -> bool:
    return not columns.isdisjoint(map(str.casefold, others))


def _parents(node: Node) -> list[str]:
    if node["kind"] == "dataset":
        return [f"table:{name}" for name in node["detail"]["tables"]]
    if node["kind"] == "concept":
        return [f"dataset:{name}" for name in node["detail"]["datasets"]]
    return [read["node"] for read in reads_of(node)]


def _closure(starts: Iterable[str], neighbours: dict[str, list[str]]) -> set[str]:
    found = set(starts)
    queue = list(found)
    for key in queue:
        fresh = [other for other in neighbours.get(key, ()) if other not in found]
        found.update(fresh)
        queue += fresh
    return found
