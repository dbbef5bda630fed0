"""Follows a query's columns through its CTEs, subqueries and unions, in one pass and with no catalog."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope, walk_in_scope

from evidence_tool.lineage.sql.parse import Tree

Table = tuple[str, ...]
Columns = frozenset[str] | None  # physical `table.column` names; None where only a catalog could tell


class Output(NamedTuple):
    name: str
    columns: Columns


@dataclass(slots=True)
class Outputs:
    """The columns of a table or a query."""

    named: list[Output] = field(default_factory=list)
    stars: tuple[str, ...] = ()  # tables that give every other column, as through `select *`
    is_ambiguous: bool = False  # `select *` over a join: such a column is in only one of them

    @classmethod
    def of_table(cls, table: Table) -> "Outputs":
        return cls(stars=(".".join(table),))

    def declares(self, name: str) -> bool:
        return any(candidate == name.casefold() for candidate, _ in self.named)

    def behind(self, name: str) -> Columns:
        for candidate, columns in self.named:
            if candidate == name.casefold():
                return columns
        if self.is_ambiguous or not self.stars:
            return None
        return frozenset(f"{table}.{name}" for table in self.stars)


class Trace(NamedTuple):
    tables: tuple[Table, ...]
    outputs: Outputs
    row_columns: tuple[str, ...]
    is_complete: bool


def table_parts(table: Tree) -> Table:
    """A table's name without its quotes; nothing for a table function."""
    parts = table.parts if isinstance(table, exp.Table) else []
    is_name = all(isinstance(part, exp.Identifier) and part.name for part in parts)
    return tuple(part.name for part in parts) if is_name else ()


def trace(query: Tree) -> Trace:
    tracer = _Tracer()
    outputs = Outputs()
    for scope in traverse_scope(query):  # inner scopes come first
        outputs = tracer.visit(scope)
    return Trace(tuple(sorted(tracer.tables)), outputs, tuple(sorted(tracer.row_columns)), tracer.is_complete)


def _union(parts: list[Columns]) -> Columns:
    return None if None in parts else frozenset(name for part in parts for name in part or ())


def _renamed(outputs: Outputs, names: list[str]) -> Outputs:
    """After an alias with a column list: `t(a, b)`."""
    if not names:
        return outputs
    known = [] if outputs.stars else [columns for _, columns in outputs.named]
    return Outputs(
        [Output(name.casefold(), known[i] if i < len(known) else None) for i, name in enumerate(names)]
    )


class _Tracer:
    def __init__(self) -> None:
        self.tables: set[Table] = set()
        self.row_columns: set[str] = set()
        self.is_complete = True
        self._outputs: dict[int, Outputs] = {}  # by the identity of a query's node
        self._sources: dict[int, dict[str, Outputs]] = {}

    def visit(self, scope: Scope) -> Outputs:
        query: Tree = scope.expression
        if isinstance(query, exp.Select):
            outputs = self._select(scope)
        elif isinstance(query, exp.SetOperation):
            outputs = self._set_operation(self._of(query.left), self._of(query.right))
        elif isinstance(query, exp.Values):
            outputs = Outputs([Output(name.casefold(), frozenset()) for name in query.alias_column_names])
        else:
            self._read_sources(scope)
            self.is_complete &= not isinstance(query, exp.TableFromRows)
            outputs = self._of(query.this) if isinstance(query, exp.Subquery) else Outputs(is_ambiguous=True)
        self._outputs[id(query)] = outputs = _renamed(outputs, scope.outer_columns)
        return outputs

    def _of(self, query: Tree) -> Outputs:
        while id(query) not in self._outputs and isinstance(query, exp.Subquery):
            query = query.this
        return self._outputs.get(id(query)) or Outputs(is_ambiguous=True)

    def _read_sources(self, scope: Scope) -> dict[str, Outputs]:
        if id(scope) not in self._sources:
            found = self._sources[id(scope)] = {}
            ctes = {name.casefold(): cte for name, cte in scope.cte_sources.items()}
            for alias, node in scope.references:
                source = scope.sources.get(alias)
                if isinstance(node, exp.Table):  # sqlglot matches a CTE's name only in the same case
                    source = node if node.db else ctes.get(node.name.casefold(), node)
                if isinstance(source, Scope):
                    found[alias.casefold()] = self._of(source.expression)
                elif table := table_parts(source):
                    self.tables.add(table)
                    found[alias.casefold()] = _renamed(Outputs.of_table(table), node.alias_column_names)
                else:
                    self.is_complete &= isinstance(node.this, exp.GenerateSeries)
                    found[alias.casefold()] = Outputs(is_ambiguous=True)
        return self._sources[id(scope)]

    def _select(self, scope: Scope) -> Outputs:
        query: Tree = scope.expression
        sources = self._read_sources(scope)
        outputs = Outputs()
        for item in query.expressions:
            if item.is_star:
                wanted = item.text("table").casefold()
                for source in (source for alias, source in sources.items() if wanted in ("", alias)):
                    taken = {name for name, _ in outputs.named}
                    outputs.is_ambiguous |= source.is_ambiguous or bool(outputs.stars and source.stars)
                    outputs.stars += source.stars
                    outputs.named += [column for column in source.named if column.name not in taken]
                star = item.find(exp.Star)
                changed = [*(star.args.get("replace") or ()), *(star.args.get("rename") or ())]
                outputs.named[:0] = [self._output(other, scope, outputs) for other in changed]
            else:
                outputs.named.append(self._output(item, scope, outputs))
        clauses = [query.args.get(key) for key in ("where", "group", "having", "qualify")]
        for clause in filter(None, clauses + (query.args.get("joins") or [])):
            for column in (node for node in walk_in_scope(clause) if isinstance(node, exp.Column)):
                self.row_columns |= self._column(column, scope, outputs) or set()
        return outputs

    def _output(self, item: Tree, scope: Scope, earlier: Outputs) -> Output:
        parts: list[Columns] = []
        for node in item.walk(prune=lambda node: isinstance(node, exp.Query)):
            if isinstance(node, exp.Query):
                parts += [columns for _, columns in self._of(node).named]
            elif isinstance(node, exp.Column) and not node.is_star:
                parts.append(self._column(node, scope, earlier))
        return Output(item.alias_or_name.casefold(), _union(parts))

    def _column(self, column: Tree, scope: Scope, earlier: Outputs) -> Columns:
        sources = self._read_sources(scope)
        if column.table:
            source = sources.get(column.table.casefold())
            return source.behind(column.name) if source else None
        holders = [source for source in sources.values() if source.declares(column.name)]
        if not holders and earlier.declares(column.name):
            return earlier.behind(column.name)
        if not holders:
            holders = [source for source in sources.values() if source.stars or source.is_ambiguous]
            joins = scope.expression.args.get("joins") or ()
            shared = {name.name.casefold() for join in joins for name in join.args.get("using") or ()}
            if len(holders) != 1 and not (len(holders) == 2 and column.name.casefold() in shared):
                return None
        return _union([holder.behind(column.name) for holder in holders])

    @staticmethod
    def _set_operation(left: Outputs, right: Outputs) -> Outputs:
        by_position = not left.stars and not right.stars and len(left.named) == len(right.named)
        named = [
            Output(name, _union([columns, right.named[i].columns if by_position else right.behind(name)]))
            for i, (name, columns) in enumerate(left.named)
        ]
        is_ambiguous = left.is_ambiguous or right.is_ambiguous or bool(left.stars) != bool(right.stars)
        return Outputs(named, tuple(dict.fromkeys(left.stars + right.stars)), is_ambiguous)
