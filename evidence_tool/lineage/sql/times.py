"""Whether a time dimension is just a table's column, so that filtering the one filters the other."""

from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, build_scope

from evidence_tool.lineage.sql.parse import Sql, Tree, parse

_CASTS = (exp.Cast, exp.Date, exp.TsOrDsToDate, exp.Timestamp, exp.Datetime, exp.Paren, exp.Alias)
_TRUNCATIONS = (exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc)
_HARMLESS_ARGUMENTS = {"this", "to", "unit", "alias", "safe", "unabbreviate", "input_type_preserved"}
_UNITS = ("millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year")
_ACROSS_ROWS = ("limit", "qualify", "laterals", "pivots", "connect", "match")


class Copy(NamedTuple):
    """A value that is one column, at most cast or truncated."""

    parts: tuple[str, ...]
    units: frozenset[str] = frozenset()  # that it is truncated to


def copy_in_expression(sql: Sql) -> Copy | None:
    if sql.text.isidentifier():
        return Copy((sql.text,))
    parsed = parse(sql, "a time dimension")
    return _copy(parsed.tree) if parsed else None


def copy_in_query(sql: Sql, name: str) -> Copy | None:
    """The column behind the output `name`, if a filter on that output limits every read of the table."""
    parsed = parse(sql, "a dataset")
    scope = build_scope(parsed.tree) if parsed else None
    copy: Copy | None = Copy((name,))
    source: Tree = scope
    while copy and isinstance(source, Scope):
        output = _output(source.expression, copy.parts[-1].casefold())
        source = _source(source, output) if output else None
        copy = output and output._replace(units=output.units | copy.units)
        cte = source.expression.parent if isinstance(source, Scope) and source.is_cte else None
        if parsed and cte and _mentions(parsed.tree, cte.alias) > 1:
            return None
    is_read_once = parsed and isinstance(source, exp.Table) and _mentions(parsed.tree, source.name) == 1
    return copy if is_read_once else None


def _copy(node: Tree) -> Copy | None:
    units = set()
    while isinstance(node, _CASTS + _TRUNCATIONS):
        if any(value for key, value in node.args.items() if key not in _HARMLESS_ARGUMENTS):
            return None  # a time zone or a format
        inner = node.this
        if isinstance(node, _TRUNCATIONS):
            unit = node.args.get("unit")
            units.add(unit.name.lower() if unit else "")
        elif isinstance(node, exp.Date | exp.TsOrDsToDate) or node.is_type("date"):
            units.add("day")
        node = inner
    if not isinstance(node, exp.Column) or node.is_star or not units <= set(_UNITS):
        return None
    return Copy(tuple(part.name for part in node.parts), frozenset(units & set(_UNITS[4:])))


def _output(query: Tree, name: str) -> Copy | None:
    if not isinstance(query, exp.Select) or any(map(query.args.get, _ACROSS_ROWS)):
        return None
    if query.find(exp.Window, exp.Rollup, exp.Cube, exp.GroupingSets) or (
        query.args.get("distinct") and query.args["distinct"].args.get("on")
    ):
        return None
    for item in query.expressions:
        if not item.is_star and item.alias_or_name.casefold() == name:
            return _copy(item)
    stars = [item for item in query.expressions if item.is_star]
    if len(stars) != 1 or any(stars[0].find(exp.Star).args.values()):
        return None
    return Copy((*filter(None, [stars[0].text("table")]), name))


def _source(scope: Scope, copy: Copy) -> Tree:
    wanted = copy.parts[-2].casefold() if len(copy.parts) > 1 else None
    sources = [
        source for alias, (_, source) in scope.selected_sources.items() if wanted in (None, alias.casefold())
    ]
    return sources[0] if len(sources) == 1 else None


def _mentions(tree: Tree, name: str) -> int:
    return sum(table.name.casefold() == name.casefold() for table in tree.find_all(exp.Table))
