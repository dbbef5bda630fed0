"""What the name given to `impact` means."""

from typing import NamedTuple

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean
from evidence_tool.lineage.assets.lineage import UNLISTED
from evidence_tool.lineage.assets.walk import AssetColumn, AssetWalk
from evidence_tool.lineage.bounds import columns_of, row_columns_of
from evidence_tool.lineage.lookup import METRIC_KINDS, NodeIndex, ambiguous, endings
from evidence_tool.lineage.schema import AssetNode, Node

_DOWNSTREAM_FIRST = ("table", "dataset", *METRIC_KINDS, "concept", "exposure")
_UPSTREAM_FIRST = (*METRIC_KINDS, "dataset", "table", "concept", "exposure")


class Subject(NamedTuple):
    ids: list[str]
    nodes: frozenset[str] = frozenset()  # whole nodes, other than assets
    field: str | None = None
    columns: frozenset[str] = frozenset()  # physical, as `table.column`
    places: frozenset[AssetColumn] = frozenset()  # in assets


def subject_named(index: NodeIndex, walk: AssetWalk, name: str, upstream: bool) -> Subject:
    """A name that the semantic model knows means the same with and without the assets."""
    if nodes := _nodes_named(index, name, upstream):
        return Subject([node["id"] for node in nodes], frozenset(node["id"] for node in nodes))
    if assets := _assets_named(walk, name):
        places = frozenset(place for key in assets for place in walk.places(key))
        return Subject([f"asset:{key}" for key in assets], places=places)
    field, columns = _columns_named(index, name)
    if field or columns:
        ids = [f"field:{field}"] if field else [f"column:{column}" for column in sorted(columns)]
        return Subject(ids, field=field, columns=frozenset(columns))
    if subject := _asset_column(walk, name.removeprefix("column:")):
        return subject
    raise index.unknown(name)


def _nodes_named(index: NodeIndex, name: str, upstream: bool) -> list[Node]:
    """A table, a dataset and a metric may share a name. Pick the one from which the others are reached."""
    order = _UPSTREAM_FIRST if upstream else _DOWNSTREAM_FIRST
    nodes = index.named(name, order)
    if len({node["kind"] for node in nodes}) < len(nodes):
        raise ambiguous(name, (node["id"] for node in nodes))
    concept = nodes[0] if len(nodes) == 1 and not upstream else None
    if concept and concept["kind"] == "concept":
        return nodes + [index.nodes[f"dataset:{dataset}"] for dataset in concept["detail"]["datasets"]]
    return sorted(nodes, key=lambda node: order.index(node["kind"]))[:1]


def _assets_named(walk: AssetWalk, name: str) -> list[str]:
    """By unique_id, else by dbt's name, else by the table's last parts. Assets of one table count as one."""
    kind, _, rest = name.partition(":")
    is_prefixed = kind in ("asset", "table", "model", "source", "seed", "snapshot") and rest
    wanted = (rest if is_prefixed else name).casefold()
    kind = kind if is_prefixed and kind not in ("asset", "table") else ""
    assets = {key: node for key, node in walk.assets.items() if kind in ("", node["detail"]["kind"])}
    tables = {key: ".".join(node["detail"]["parts"]).casefold() for key, node in walk.assets.items()}
    found = (
        [key for key in assets if key.casefold() == wanted]
        or [key for key, node in assets.items() if node["name"].casefold() == wanted]
        or [key for key in assets if f".{tables[key]}".endswith(f".{wanted}")]
        or [key for key, node in assets.items() if _short_name(node) == wanted]
    )
    if len({tables[key] for key in found}) > 1:
        raise ambiguous(name, found)
    return [
        *found,
        *(key for key in tables if found and tables[key] == tables[found[0]] and key not in found),
    ]


def _short_name(asset: AssetNode) -> str:
    """A source's table without the source, or a model without its version."""
    first, _, rest = asset["name"].casefold().partition(".")
    return rest if asset["detail"]["kind"] == "source" else first


def _columns_named(index: NodeIndex, name: str) -> tuple[str | None, set[str]]:
    """A field and the columns behind it, or one physical column that the semantic model reads."""
    wanted = name.casefold().removeprefix("column:").removeprefix("field:")
    if not name.startswith("column:"):
        for node in index.datasets.values():
            for item in node["detail"]["fields"]:
                if (path := f"{node['name']}.{item['name']}").casefold() == wanted:
                    return path, set(item["columns"])
    known = {
        column
        for node in index.nodes.values()
        for column in (*columns_of(node), *row_columns_of(node, index))
    }
    matches = {column for column in known if column.casefold() == wanted}
    matches = matches or {column for column in known if wanted in endings(column)}
    if len({column.casefold() for column in matches}) > 1:
        raise ambiguous(name, matches)
    return None, matches


def _asset_column(walk: AssetWalk, name: str) -> Subject | None:
    splits = [
        (name[:dot], name[dot + 1 :].lower()) for dot in range(len(name), 0, -1) if name[dot : dot + 1] == "."
    ]
    for table, column in splits:
        if not (assets := _assets_named(walk, table)):
            continue
        listed, node = walk.columns[assets[0]], walk.assets[assets[0]]
        if column not in listed and (UNLISTED not in listed or not node["detail"]["reads_known"]):
            remedy = did_you_mean(column, listed) or " If it is new, run `dbt docs generate`."
            raise EvidenceError(f"`{node['name']}` is not known to have a column `{column}`.{remedy}")
        places = frozenset(place for key in assets for place in walk.places(key, column))
        return Subject([f"column:{walk.name_of(AssetColumn(assets[0], column))}"], places=places)
    holders = [
        AssetColumn(key, name.lower()) for key, columns in walk.columns.items() if name.lower() in columns
    ]
    names = {walk.name_of(place) for place in holders}
    if len(names) > 1:
        raise ambiguous(name, names)
    return Subject([f"column:{names.pop()}"], places=frozenset(holders)) if names else None
