"""Follows columns up and down through the assets of a graph."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evidence_tool.lineage.assets.lineage import UNLISTED
from evidence_tool.lineage.lookup import NodeIndex


class AssetColumn(NamedTuple):
    """A *place* in an asset: one column, or its set of rows."""

    asset: str  # its unique_id
    column: str | None = None  # None for its rows


class AssetWalk:
    def __init__(self, index: NodeIndex) -> None:
        self.assets = {
            node["detail"]["dbt_unique_id"]: node for node in index.nodes.values() if node["kind"] == "asset"
        }
        self.columns = {
            key: {column["name"]: column for column in node["detail"]["columns"]}
            for key, node in self.assets.items()
        }

    def places(self, asset: str, column: str | None = None) -> list[AssetColumn]:
        """The named column, or the whole asset if no column is named or the name is not listed."""
        listed = self.columns[asset]
        if column is not None and (
            name := next(filter(listed.__contains__, (column.lower(), UNLISTED)), None)
        ):
            return [AssetColumn(asset, name)]
        return [AssetColumn(asset), *(AssetColumn(asset, name) for name in listed)]

    def name_of(self, place: AssetColumn) -> str:
        return ".".join([*self.assets[place.asset]["detail"]["parts"], place.column or ""])

    def upstream(self, starts: Iterable[AssetColumn]) -> set[AssetColumn]:
        found = set(starts)
        queue = list(found)
        for place in queue:
            fresh = set(self._inputs(place)) - found
            found |= fresh
            queue += fresh
        return found

    def downstream(self, starts: Iterable[AssetColumn]) -> set[AssetColumn]:
        readers = defaultdict(list)
        for key, columns in self.columns.items():
            for name in (None, *columns):
                for source in self._inputs(place := AssetColumn(key, name)):
                    readers[source].append(place)
        found = set(starts)
        queue = list(found)
        for place in queue:
            fresh = set(readers[place]) - found
            found |= fresh
            queue += fresh
        return found

    def _inputs(self, place: AssetColumn) -> Iterator[AssetColumn]:
        if place.column is None:
            detail = self.assets[place.asset]["detail"]
            yield from map(AssetColumn, detail["parents"])
            groups = [detail["rows"]]
        else:
            yield AssetColumn(place.asset)
            column = self.columns[place.asset][place.column]
            groups = [column["value"], column["rows"]]
        yield from (
            AssetColumn(parent, name) for group in groups for parent, names in group.items() for name in names
        )
