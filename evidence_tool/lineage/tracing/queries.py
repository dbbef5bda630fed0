"""A whole query: its CTEs, set operations, sources and joins."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from evidence_tool.lineage.sql.parse import Tree, argument
from evidence_tool.lineage.tracing.expressions import ExpressionTracer
from evidence_tool.lineage.tracing.pivots import pivoted
from evidence_tool.lineage.tracing.relations import (
    Column,
    Input,
    NotUnderstoodError,
    Origin,
    Relation,
    combined,
    side_by_side,
    stacked_by_name,
    stacked_by_position,
)
from evidence_tool.lineage.tracing.scope import Scope
from evidence_tool.lineage.tracing.selects import SelectTracer

EPHEMERAL_PREFIX = "__dbt__cte__"
# The name prefixes of table functions that read only their arguments or files.
_SELF_CONTAINED = (
    *("range", "generat", "numbers", "sequence", "unnest", "explode", "flatten", "inline", "stack"),
    *("json", "openjson", "read_", "split_to", "strtok_split", "string_", "regexp_", "repeat"),
)
_RECURSIVE_WITHOUT_KEYWORD = ("snowflake", "tsql", "fabric", "oracle")


class TracedQuery(NamedTuple):
    relation: Relation
    missing: frozenset[Input]  # columns that it names, and that their tables are not known to have


def trace_query(
    tree: Tree,
    dialect: str,
    find_table: Callable[[tuple[str, ...]], Relation],
    deciding_names: Collection[str] = (),
) -> TracedQuery:
    """Any column named in `deciding_names` is taken to decide rows, wherever it occurs."""
    scope = Scope(missing=set())
    relation = _QueryTracer(dialect, find_table, deciding_names).query(tree, scope)
    return TracedQuery(relation, frozenset(scope.missing))


def table_names_in(tree: Tree) -> list[tuple[str, ...]]:
    """For a query that cannot be traced: each name in it that may be a table's."""
    ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    tables = (table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier))
    names = (tuple(part.name.lower() for part in table.parts) for table in tables)
    return [parts for parts in dict.fromkeys(names) if len(parts) > 1 or parts[0] not in ctes]


class _QueryTracer:
    def __init__(
        self, dialect: str, find_table: Callable[[tuple[str, ...]], Relation], deciding_names: Collection[str]
    ) -> None:
        self._dialect, self._find_table, self._deciding_names = dialect, find_table, deciding_names
        self._expressions = ExpressionTracer(self.query)

    def query(self, query: Tree, scope: Scope) -> Relation:
        """`scope` is new, and the query's own."""
        if ctes := argument(query, "with"):
            self._define(ctes, scope)
        if isinstance(query, exp.Select):
            return self._select(query, scope)
        if isinstance(query, exp.SetOperation):
            return self._with_clauses(query, self._set_operation(query, scope), scope)
        if isinstance(query, exp.Subquery):
            return self._with_clauses(query, self.query(query.this, scope.inner()), scope)
        if isinstance(query, exp.Values):
            return self._values(query, scope)
        if isinstance(query, exp.Pivot):
            return self._pivot(self.query(query.this, scope.inner()), query, scope)
        if isinstance(query, exp.Table):
            rows = self._add_source(query, scope)
            return side_by_side([source.relation for source in scope.sources], combined(rows))
        raise NotUnderstoodError("it holds a kind of query or source that is not followed")

    def _define(self, ctes: Tree, scope: Scope) -> None:
        scope.ctes = dict(scope.ctes)
        if ctes.args.get("recursive") and _reads_ahead(ctes):
            raise NotUnderstoodError("a recursive CTE reads one that is defined after it")
        for cte in ctes.expressions:
            name, names = cte.alias.lower(), [column.lower() for column in cte.alias_column_names]
            if name.startswith(EPHEMERAL_PREFIX):
                continue  # dbt pasted it in. It is a model of its own, and traced as one
            may_recur = ctes.args.get("recursive") or self._dialect in _RECURSIVE_WITHOUT_KEYWORD
            if may_recur and (anchor := _anchor(cte.this, name)):
                self._recur(name, names, anchor, cte.this, scope)
            else:
                scope.ctes[name] = self.query(cte.this, scope.inner()).renamed(names)

    def _recur(self, name: str, names: list[str], anchor: Tree, query: Tree, scope: Scope) -> None:
        def inputs(relation: Relation) -> list[object]:
            origins = [
                relation.rows,
                relation.rest or Origin(),
                *(column.origin for column in relation.columns),
            ]
            return [(origin.value, origin.rows) for origin in origins]

        relation, before = self.query(anchor, scope.inner()).renamed(names), None
        while inputs(relation) != before:  # each round carries inputs one column further
            scope.ctes[name], before = relation, inputs(relation)
            relation = self.query(query, scope.inner()).renamed(names)
        scope.ctes[name] = relation

    def _select(self, select: Tree, scope: Scope) -> Relation:
        source = argument(select, "from")
        rows = self._add_source(source.this, scope) if source else []
        for join in select.args.get("joins") or ():
            rows += self._join(join, scope)
        for lateral in select.args.get("laterals") or ():
            rows += self._add_source(lateral, scope)
        if select.args.get("pivots"):
            raise NotUnderstoodError("it pivots a join")
        relation = SelectTracer(select, scope, self._expressions, self._dialect).trace(combined(rows))
        if named := [origin for name in self._deciding_names if (origin := scope.find([name]))]:
            inputs = combined([relation.rows, *named]).as_rows()
            return replace(relation, rows=inputs._replace(meaning=relation.rows.meaning))
        return relation

    def _with_clauses(self, query: Tree, relation: Relation, scope: Scope) -> Relation:
        """The `order by` and `limit` after a union or a bracket."""
        scope.add("", relation)
        clauses = list(SelectTracer(query, scope, self._expressions, self._dialect).clauses(relation))
        return relation.filtered_by(clauses, "clauses") if clauses else relation

    def _set_operation(self, query: Tree, scope: Scope) -> Relation:
        def kind(node: Tree) -> tuple[object, ...]:
            by_name = any(map(node.args.get, ("by_name", "side", "kind")))
            return node.key, bool(node.args.get("distinct")), by_name

        branches, first = [query.expression], query.this
        while isinstance(first, exp.SetOperation) and kind(first) == kind(query):  # may be thousands long
            branches.append(first.expression)
            first = first.this
        relations = [self.query(branch, scope.inner()) for branch in (first, *reversed(branches))]
        rows = combined([relation.rows for relation in relations], kind(query))
        _, is_distinct, by_name = kind(query)
        stacked = (
            stacked_by_name(relations, rows)
            if by_name
            else stacked_by_position(relations[0], relations[1:], rows)
        )
        if is_distinct or not isinstance(query, exp.Union):
            return stacked.filtered_by([stacked.whole_row()], "distinct")
        return stacked

    def _values(self, values: Tree, scope: Scope) -> Relation:
        rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in values.expressions]
        columns = [
            Column("", combined([self._expressions.origin(cell, scope) for cell in cells], "values"))
            for cells in zip(*rows, strict=False)
        ]
        return Relation(columns, Origin(meaning=len(rows)))

    def _join(self, join: Tree, scope: Scope) -> list[Origin]:
        before = len(scope.sources)
        kind = join.kind if join.kind not in ("INNER", "OUTER", "CROSS") else ""
        if kind == "ARRAY":
            raise NotUnderstoodError("it uses ARRAY JOIN")
        rows = self._add_source(join.this, scope)
        keys = {name.name.lower() for name in join.args.get("using") or ()}
        if join.method == "NATURAL":
            left, right = scope.sources[:before], scope.sources[before:]
            names = (column.name for source in right for column in source.relation.columns)
            keys = {name for name in names if any(source.relation.listed(name) for source in left)}
            if any(source.relation.is_open for source in scope.sources):
                rows.append(scope.whole_row())
        scope.join_keys |= keys
        rows += [scope.column([name]) for name in sorted(keys)]
        conditions = (child for child in join.iter_expressions() if child.arg_key not in ("this", "using"))
        rows += [self._expressions.origin(condition, scope) for condition in conditions]
        if kind in ("SEMI", "ANTI"):
            scope.sources[before:] = [
                source._replace(is_selectable=False) for source in scope.sources[before:]
            ]
        return [combined(rows, (join.side, kind, join.method)).as_rows()]

    def _add_source(self, source: Tree, scope: Scope) -> list[Origin]:
        """Adds it to the scope, and gives what decides its rows."""
        is_bracket = isinstance(source, exp.Subquery) and not (source.alias or source.args.get("pivots"))
        if is_bracket and isinstance(source.this, exp.Table | exp.Subquery):
            rows = self._add_source(source.this, scope)
        else:
            alias, relation = _alias(source), self._source(source, scope).renamed(_column_aliases(source))
            for pivot in source.args.get("pivots") or ():
                relation = self._pivot(relation, pivot, scope).renamed(_column_aliases(pivot))
                alias = pivot.alias.lower() or alias
            scope.add(alias, relation)
            rows = [relation.rows]
        for join in source.args.get("joins") or ():
            rows += self._join(join, scope)
        return rows

    def _source(self, source: Tree, scope: Scope) -> Relation:
        is_lateral_query = isinstance(source, exp.Lateral) and isinstance(source.this, exp.Query)
        if isinstance(source, exp.Subquery) or is_lateral_query:
            relation = self.query(source.this, scope.inner())
        elif isinstance(source, exp.Values):
            relation = self._values(source, scope)
        elif isinstance(source, exp.Table) and all(isinstance(part, exp.Identifier) for part in source.parts):
            relation = self._table(tuple(part.name.lower() for part in source.parts), scope)
        else:
            return self._table_function(source, scope)
        modifiers = [
            child for child in source.iter_expressions() if child.arg_key in ("sample", "version", "when")
        ]
        origins = [self._expressions.origin(modifier, scope) for modifier in modifiers]
        return relation.filtered_by(origins, "sample") if origins else relation

    def _table(self, parts: tuple[str, ...], scope: Scope) -> Relation:
        if len(parts) == 1 and parts[0] in scope.ctes:
            return scope.ctes[parts[0]]
        # `from orders, orders.items` unnests a column.
        if len(parts) > 1 and self._dialect in ("bigquery", "redshift") and scope.has_source(parts[0]):
            array = scope.column(parts)
            return Relation([], array.as_rows(), rest=array)
        return self._find_table(parts)

    def _table_function(self, source: Tree, scope: Scope) -> Relation:
        calls = source.expressions if isinstance(source, exp.Unnest) else [source.this]
        for call in () if isinstance(source, exp.Unnest) else calls:
            call = call.expression if isinstance(call, exp.Dot) else call
            is_known = isinstance(call, exp.Func) and not isinstance(call, exp.Anonymous)
            if not is_known and not (call and call.name.lower().startswith(_SELF_CONTAINED)):
                raise NotUnderstoodError("it reads from a function, which may read any table")
        is_outer = bool(source.args.get("outer"))
        origin = combined([self._expressions.origin(call, scope) for call in calls], ("function", is_outer))
        return Relation([], origin.as_rows(), rest=origin)

    def _pivot(self, source: Relation, pivot: Tree, scope: Scope) -> Relation:
        subqueries = [self._expressions.origin(query, scope) for query in _subqueries(pivot)]
        return pivoted(source, pivot, subqueries, scope)


def _alias(source: Tree) -> str:
    name: str = source.alias or (source.name if isinstance(source, exp.Table) else "")
    return name.lower()


def _column_aliases(source: Tree) -> list[str]:
    return [name.lower() for name in source.alias_column_names]


def _reads_ahead(ctes: Tree) -> bool:
    later: set[str] = set()
    for cte in reversed(ctes.expressions):
        if any(table.name.lower() in later and not table.db for table in cte.find_all(exp.Table)):
            return True
        later.add(cte.alias.lower())
    return False


def _anchor(query: Tree, name: str) -> Tree:
    """The first branch of a CTE that reads itself, or None if it does not."""
    if not any(table.name.lower() == name and not table.db for table in query.find_all(exp.Table)):
        return None
    anchor = query
    while isinstance(anchor, exp.SetOperation | exp.Subquery):
        anchor = anchor.this
    return None if anchor is query else anchor


def _subqueries(pivot: Tree) -> Iterator[Tree]:
    for part in pivot.iter_expressions():
        if part.arg_key not in ("this", "with_", "with"):
            yield from (node for node in part.walk(prune=_is_select) if _is_select(node))


def _is_select(node: Tree) -> bool:
    return isinstance(node, exp.Select)
