"""One `select`: its outputs, and the clauses that decide its rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from evidence_tool.lineage.sql.parse import Tree, argument
from evidence_tool.lineage.tracing.expressions import ExpressionTracer
from evidence_tool.lineage.tracing.relations import (
    Column,
    NotUnderstoodError,
    Origin,
    Relation,
    combined,
    side_by_side,
)
from evidence_tool.lineage.tracing.scope import Scope

_READ_ELSEWHERE = {"expressions", "from", "joins", "laterals", "with", "windows", "hint", "locks", "pivots"}
_BY_POSITION = (
    exp.Group,
    exp.Order,
    exp.Ordered,
    exp.Rollup,
    exp.Cube,
    exp.GroupingSets,
    exp.Tuple,
    exp.Paren,
)


class SelectTracer:
    """`scope` already holds the sources."""

    def __init__(self, select: Tree, scope: Scope, expressions: ExpressionTracer, dialect: str) -> None:
        self._select, self._scope, self._expressions, self._dialect = select, scope, expressions, dialect
        self._deciding: list[Origin] = []

    def trace(self, rows: Origin) -> Relation:
        select, scope = self._select, self._scope
        if select.args.get("match") or select.args.get("connect"):
            raise NotUnderstoodError("it uses MATCH_RECOGNIZE or CONNECT BY")
        scope.windows = {window.name.lower(): window for window in select.args.get("windows") or ()}
        if self._dialect == "clickhouse":  # there an alias holds in the whole query, and hides a column
            scope.aliases_may_shadow = True
            self._outputs()
        outputs = self._outputs()
        if select.args.get("kind"):  # BigQuery's `select as struct` and `as value`
            outputs = replace(outputs, rest=outputs.whole_row())
        scope.aliases_may_shadow = True
        deciding = [rows, *self._deciding, *self.clauses(outputs)]
        return replace(outputs, rows=combined(deciding).as_rows())

    def clauses(self, outputs: Relation) -> Iterator[Origin]:
        for key, value in sorted(self._select.args.items()):
            if key.removesuffix("_") in _READ_ELSEWHERE or (key == "order" and not self._order_matters()):
                continue
            if key in ("this", "expression") and not isinstance(self._select, exp.Select):
                continue
            for clause in value if isinstance(value, list) else [value]:
                if hasattr(clause, "args") and not isinstance(clause, exp.TableAlias):
                    yield combined(list(self._clause(clause, outputs)), key)

    def _order_matters(self) -> bool:
        """A table has no order, but a `limit`, or an aggregate around this query, can see one."""
        query = self._select
        return bool(query.parent or any(map(query.args.get, ("limit", "offset", "distinct"))))

    def _clause(self, clause: Tree, outputs: Relation) -> Iterator[Origin]:
        if isinstance(clause, exp.Distinct):
            on = clause.args.get("on")
            yield from self._clause(on, outputs) if on else [outputs.whole_row()]
        elif isinstance(clause, _BY_POSITION):
            if isinstance(clause, exp.Group) and clause.args.get("all"):
                yield from self._outside_aggregates()
            if isinstance(clause, exp.Ordered | exp.Rollup | exp.Cube | exp.GroupingSets):
                flags = (bool(clause.args.get(flag)) for flag in ("desc", "nulls_first"))
                yield Origin(meaning=hash((clause.key, *flags)))
            for child in clause.iter_expressions():
                yield from self._clause(child, outputs)
        elif isinstance(clause, exp.Literal) and clause.is_int:
            position = int(clause.name) - 1
            is_known = outputs.has_positions and 0 <= position < len(outputs.columns)
            yield outputs.columns[position].origin if is_known else self._at(position, outputs)
        elif isinstance(clause, exp.Var | exp.Column) and clause.name.lower() == "all":
            yield outputs.whole_row()
        else:
            yield self._expressions.origin(clause, self._scope)

    def _at(self, position: int, outputs: Relation) -> Origin:
        """The output at a position, as in `group by 2`. Only positions before the first star are known."""
        items = self._select.expressions[: position + 1] if isinstance(self._select, exp.Select) else []
        if len(items) > position >= 0 and not any(item.find(exp.Star, exp.Columns) for item in items):
            return self._expressions.origin(items[position], self._scope)
        return outputs.whole_row().marked(position)

    def _outside_aggregates(self) -> Iterator[Origin]:
        for item in self._select.expressions:
            origin = self._expressions.trace(item, self._scope, skip_aggregates=True).origin
            if origin.value or origin.rows:
                yield origin

    def _outputs(self) -> Relation:
        parts: list[Relation] = []
        for item in self._select.expressions:
            if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and item.is_star):
                parts.append(self._star(item))
                continue
            traced = self._expressions.trace(item, self._scope)
            if traced.makes_rows:
                self._deciding.append(traced.origin)
            name = item.alias_or_name.lower() if isinstance(item, exp.Alias | exp.Column | exp.Dot) else ""
            name = name or (item.alias if isinstance(item, exp.Subquery) else item.output_name).lower()
            is_expanded = traced.makes_rows and (not item.alias or item.find(exp.Kwarg, exp.PropertyEQ))
            if traced.makes_columns or is_expanded or isinstance(item, exp.Aliases):
                parts.append(Relation([], Origin(), rest=traced.origin))
            else:
                parts.append(Relation([Column(name, traced.origin)], Origin()))
            if item.alias:
                self._scope.aliases[name] = traced.origin
        outputs = side_by_side(parts, Origin())
        return _numbered(outputs) if self._dialect == "duckdb" else outputs

    def _star(self, item: Tree) -> Relation:
        scope = self._scope
        alias = item.table.lower() if isinstance(item, exp.Column) else ""
        star = item.this if isinstance(item, exp.Column) else item
        sources = [
            source for source in scope.sources if (source.alias == alias if alias else source.is_selectable)
        ]
        if alias and not sources:  # the fields of a struct
            parts = [part.name.lower() for part in item.parts[:-1]]
            relation = Relation([], Origin(), rest=scope.column(parts))
        else:
            relation = side_by_side([source.relation for source in sources], Origin())
        if scope.join_keys and not alias:
            # Engines differ on where the one copy of each key stands.
            keys = [Column(name, scope.column([name])) for name in sorted(scope.join_keys)]
            relation = relation.without(scope.join_keys)
            relation = replace(relation, columns=keys + relation.columns, is_ordered=False)
        if pattern := star.args.get("ilike"):
            relation = replace(relation.marked(pattern.sql()), is_ordered=False)
        return self._modified(relation, star)

    def _modified(self, relation: Relation, star: Tree) -> Relation:
        for column in argument(star, "except") or ():
            name = column.name.lower()
            if not column.text("table"):
                relation = relation.without([name])
            else:  # another source's column of that name stays
                relation = replace(relation, is_ordered=False)
        for change in (*(star.args.get("replace") or ()), *(star.args.get("rename") or ())):
            is_rename = change.arg_key == "rename"
            old, new = (change.this.name if is_rename else change.alias).lower(), change.alias.lower()
            origin = (is_rename and relation.find(old)) or self._expressions.origin(change, self._scope)
            names = [column.name for column in relation.columns]
            position = names.index(old) if old in names else len(names)
            relation = relation.without([old])
            columns = [*relation.columns[:position], Column(new, origin), *relation.columns[position:]]
            relation = replace(relation, columns=columns)
        return relation


def _numbered(relation: Relation) -> Relation:
    """DuckDB keeps a second `id` as `id_1`."""
    seen: Counter[str] = Counter()
    columns = []
    for name, origin in relation.columns:
        columns.append(Column(f"{name}_{seen[name]}" if name and seen[name] else name, origin))
        seen[name] += 1
    return replace(relation, columns=columns) if len(seen) < len(columns) else relation
