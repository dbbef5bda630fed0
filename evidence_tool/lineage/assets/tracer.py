"""Traces each asset of a project after those that it reads, so that `select *` knows their columns."""

from dataclasses import dataclass, replace

from evidence_tool.artifacts.code import AssetCode, ProjectCode
from evidence_tool.common.errors import ModelError
from evidence_tool.lineage.assets import materializations
from evidence_tool.lineage.assets.names import TableNames, kind_of
from evidence_tool.lineage.sql.parse import Tree, dialect_name, parse_statement, parsing
from evidence_tool.lineage.tracing.queries import table_names_in, trace_query
from evidence_tool.lineage.tracing.relations import (
    EVERY_COLUMN,
    Column,
    Input,
    NotUnderstoodError,
    Origin,
    Relation,
    combined,
    stacked_by_name,
)

NOT_COMPILED = "it was not compiled"


@dataclass(slots=True)
class TracedAsset:
    relation: Relation  # in terms of its parents' columns
    parents: tuple[str, ...] = ()
    missing: frozenset[Input] = frozenset()  # columns that its SQL names, and that their tables lack
    not_understood: str | None = None


class _NotYetTracedError(Exception):
    def __init__(self, unique_id: str) -> None:
        self.unique_id = unique_id


def trace_assets(project: ProjectCode) -> dict[str, TracedAsset]:
    """By unique_id, with the tables that dbt does not know."""
    with parsing():
        return _ProjectTracer(project).trace()


class _ProjectTracer:
    def __init__(self, project: ProjectCode) -> None:
        self._project, self._dialect = project, dialect_name(project.adapter or "")
        self._names = TableNames(project.assets)
        self._traced: dict[str, TracedAsset] = {}
        self._tables: dict[str, Relation] = {}  # each traced asset as its children see it
        self._started: dict[str, Tree] = {}  # with its syntax tree, once that is parsed

    def trace(self) -> dict[str, TracedAsset]:
        stack = list(reversed(self._project.assets))  # not recursion: chains of models can be thousands long
        while stack:
            key = stack[-1]
            if key in self._traced:
                stack.pop()
            elif key not in self._started:
                self._started[key] = None
                parents = self._project.assets[key].parents
                stack += [parent for parent in parents if self._is_waiting(parent)]
            else:
                try:
                    self._finish(key, self._asset(key))
                    self._started[key] = None
                except _NotYetTracedError as needed:  # a table that is named without `ref`
                    stack.append(needed.unique_id)
        return dict(sorted(self._traced.items()))

    def _is_waiting(self, key: str) -> bool:
        return key in self._project.assets and key not in self._started

    def _finish(self, key: str, traced: TracedAsset) -> None:
        traced.relation = relation = _with_catalog(traced.relation, self._project.catalog.get(key))
        self._traced[key] = traced
        names = dict.fromkeys(column.name for column in relation.columns)
        table = Relation.of_table(key, filter(None, names), is_open=relation.is_open or "" in names)
        table.is_ordered = relation.is_ordered and len(names) == len(relation.columns)
        self._tables[key] = table

    def _table(self, key: str) -> Relation:
        if self._is_waiting(key):
            raise _NotYetTracedError(key)
        if key not in self._project.assets and key not in self._traced:
            self._finish(key, TracedAsset(Relation([], Origin(), rest=Origin())))
        # One that is still being traced reads itself, as with `{{ this }}`, or is in a cycle.
        return self._tables.get(key) or Relation.of_table(key, (), is_open=True)

    def _every_column(self, key: str) -> Origin:
        self._table(key)
        return Origin.of_input(key, EVERY_COLUMN)

    def _asset(self, key: str) -> TracedAsset:
        asset = self._project.assets[key]
        if kind_of(key) == "source" and (builder := self._names.builder_of(key)):
            return TracedAsset(self._table(builder), (builder,))
        if kind_of(key) in ("source", "seed"):
            return TracedAsset(Relation([], Origin(), rest=Origin()))
        read: dict[str, None] = {}
        try:
            return self._model(key, asset, read)
        except NotUnderstoodError as error:
            reason = str(error)
        except (RecursionError, ModelError):
            reason = "its SQL nests too deeply"
        parents = tuple(parent for parent in {**dict.fromkeys(asset.parents), **read} if parent != key)
        everything = combined([self._every_column(parent) for parent in parents]).as_rows()
        return TracedAsset(Relation([], everything, rest=Origin()), parents, not_understood=reason)

    def _model(self, key: str, asset: AssetCode, read: dict[str, None]) -> TracedAsset:
        def find_table(parts: tuple[str, ...]) -> Relation:
            keys = self._names.find(parts, key)
            tables = [self._table(found) for found in keys]
            read.update(dict.fromkeys(keys))
            return tables[0] if len(keys) == 1 else _any_of(tables)

        tree = self._started[key] = self._started[key] or self._parse(key, asset)
        try:
            traced = trace_query(
                tree,
                self._dialect,
                find_table,
                materializations.names_in_incremental_branches(asset, self._project.macro_code(asset)),
            )
            if materializations.is_rewritten_by_hook(asset):
                raise NotUnderstoodError("a post-hook writes to it")
        except NotUnderstoodError:
            for parts in table_names_in(tree):
                find_table(parts)
            raise
        relation = materializations.as_stored(asset, traced.relation)
        # A parent that the SQL does not show was read while compiling, or is in a branch that was not taken.
        hidden = [self._every_column(parent) for parent in asset.parents if parent not in read]
        for parent in asset.parents:
            other = self._project.assets.get(parent)
            if other and (column := materializations.batch_column(asset, other)):
                hidden.append(Origin.of_input(parent, column))
        rows = combined([relation.rows, *hidden]).as_rows()._replace(meaning=relation.rows.meaning)
        parents = tuple(parent for parent in {**dict.fromkeys(asset.parents), **read} if parent != key)
        return TracedAsset(replace(relation, rows=rows), parents, traced.missing)

    def _parse(self, key: str, asset: AssetCode) -> Tree:
        if kind_of(key) == "function":
            raise NotUnderstoodError("it is a function")
        if asset.language not in (None, "sql"):
            raise NotUnderstoodError("it is not written in SQL")
        if not asset.sql:
            raise NotUnderstoodError(NOT_COMPILED)
        if (tree := parse_statement(asset.sql, self._dialect)) is None:
            raise NotUnderstoodError("its SQL cannot be parsed")
        return tree


def _any_of(tables: list[Relation]) -> Relation:
    return replace(stacked_by_name(tables, combined([table.rows for table in tables])), is_ordered=False)


def _with_catalog(relation: Relation, names: list[str] | None) -> Relation:
    """The catalog may be older than the code, so it only names the columns that the code leaves open."""
    if not names:
        return relation
    traced = [column.name for column in relation.columns]
    if not relation.is_open and "" not in traced:
        if set(names) != set(traced):
            return relation
    elif relation.has_positions and len(names) == len(traced):
        return relation.renamed([alias or name for alias, name in zip(traced, names, strict=True)])
    unnamed = relation.listed("")
    columns = []
    for name in dict.fromkeys([*names, *filter(None, traced)]):
        origin = relation.listed(name) or combined(list(filter(None, [relation.unlisted(name), unnamed])))
        columns.append(Column(name, origin))
    stars = tuple(star._replace(is_open=False) for star in relation.stars)
    return Relation(columns, relation.rows, stars, is_ordered=len(columns) == len(names))
