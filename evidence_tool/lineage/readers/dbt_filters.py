"""What a dbt filter reads. dbt's own graph leaves this out. The Jinja is parsed, and never rendered."""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError, nodes

from evidence_tool.artifacts.semantic_types import SemanticTable
from evidence_tool.lineage.model import Use
from evidence_tool.lineage.sql.parse import check_length, too_deep

JOINABLE = ("primary", "unique", "natural")
METRIC_TIME = "metric_time"

_NAME_ARGUMENTS = {
    "Dimension": ("name", "dimension_name"),
    "TimeDimension": ("time_dimension_name", "name"),
    "Entity": ("entity_name", "name"),
    "Metric": ("metric_name", "name"),
}
_JINJA = Environment(autoescape=True)


class Reference(NamedTuple):
    function: str
    path: tuple[str, ...]  # `order__customer__name` is ("order", "customer", "name")
    group_by: tuple[str, ...] = ()


class Filter(NamedTuple):
    references: list[Reference]
    sql: str  # what stands around the Jinja, with NULL in the place of each call
    is_understood: bool


def parse_filter(template: str, owner: str) -> Filter:
    check_length(template, owner)
    try:
        tree = _JINJA.parse(template)
        calls = [call for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)]
        words = {name.name for name in tree.find_all(nodes.Name)}
    except (TemplateSyntaxError, ValueError):
        return Filter([], "", False)
    except RecursionError as error:
        raise too_deep(owner) from error
    references = [reference for call in calls if (reference := _reference(call))]
    pieces = [piece for part in tree.body if isinstance(part, nodes.Output) for piece in part.nodes]
    sql = "".join(piece.data if isinstance(piece, nodes.TemplateData) else " NULL " for piece in pieces)
    is_plain = all(isinstance(part, nodes.Output) for part in tree.body) and words <= set(_NAME_ARGUMENTS)
    return Filter(references, sql, is_plain and len(references) == len(calls))


def _reference(call: nodes.Call) -> Reference | None:
    function = call.node.name if isinstance(call.node, nodes.Name) else ""
    keywords = {keyword.key: keyword.value for keyword in call.kwargs}
    positional = dict(enumerate(call.args))
    named = (keywords[key] for key in _NAME_ARGUMENTS.get(function, ()) if key in keywords)
    names = _texts(positional.get(0) or next(named, None))
    key, position = ("group_by" if function == "Metric" else "entity_path"), 1 + (function == "TimeDimension")
    others = _texts(keywords.get(key) or positional.get(position))
    if function not in _NAME_ARGUMENTS or not names or others is None:
        return None
    if function == "Metric":
        return Reference(function, (names[0],), others)
    return Reference(function, (*others, *names[0].split("__")))


def _texts(node: nodes.Expr | None) -> tuple[str, ...] | None:
    """A constant text or a list of them; None for anything computed."""
    items = node.items if isinstance(node, nodes.List | nodes.Tuple) else [node] if node else []
    texts = tuple(
        item.value for item in items if isinstance(item, nodes.Const) and isinstance(item.value, str)
    )
    return texts if len(texts) == len(items) else None


class Located(NamedTuple):
    holders: list[str]  # the semantic models that hold the element
    element: str
    through: list[str]  # those joined on the way there
    is_local: bool  # every filtered row holds it, with no join


class EntityPaths:
    """Follows a path of entities to a dimension or entity, as MetricFlow joins them."""

    def __init__(self, tables: list[SemanticTable]) -> None:
        self._elements: dict[str, dict[str, str]] = {}
        self._links: dict[str, set[str]] = {}
        self._validity = {
            table.name: [item.name for item in table.dimensions if item.bounds_validity] for table in tables
        }
        self._keyed: dict[str, list[str]] = defaultdict(list)
        for table in tables:
            self._elements[table.name] = {
                item.name.lower(): item.name for item in table.entities + table.dimensions
            }
            keys = {entity.name.lower() for entity in table.entities if entity.role in JOINABLE}
            keys |= {table.primary_entity.lower()} if table.primary_entity else set()
            self._links[table.name] = keys | {entity.name.lower() for entity in table.entities}
            for key in keys:
                self._keyed[key].append(table.name)

    def locate(self, path: tuple[str, ...], homes: Collection[str]) -> Located | None:
        """`homes` are the semantic models whose rows are being filtered."""
        path = tuple(part.lower() for part in path)
        # The last part may be a grain, as in `order__ordered_at__month`.
        return self._follow(path, homes) or (self._follow(path[:-1], homes) if len(path) > 2 else None)

    def _follow(self, path: tuple[str, ...], homes: Collection[str]) -> Located | None:
        *links, element = path
        local = [
            home for home in homes if element in self._elements[home] and set(links) <= self._links[home]
        ]
        holders = local if len(links) < 2 else []
        is_local = not links or len(holders) >= max(len(homes), 1)
        if not is_local:
            holders = holders + [name for name in self._keyed[links[-1]] if element in self._elements[name]]
        if not holders:
            return None
        through = [
            name
            for link, onward in pairwise(links)
            for name in self._keyed[link]
            if onward in self._links[name] and name not in homes
        ]
        return Located(list(dict.fromkeys(holders)), element, through, is_local)

    def join_keys(self, path: tuple[str, ...], tables: Collection[str]) -> tuple[Use, ...]:
        """The fields of these semantic models that a join along `path` compares."""
        links = [part.lower() for part in path]
        return tuple(
            Use(table, name, is_field=True, tested=True)
            for table in tables
            for name in (
                *(self._elements[table].get(link) for link in links if link in self._links[table]),
                *self._validity[table],
            )
            if name
        )

    def spelling(self, table: str, element: str) -> str:
        return self._elements[table][element]
