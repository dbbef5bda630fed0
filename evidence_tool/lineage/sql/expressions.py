"""What a field's or a metric's expression names, and in which role."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp

from evidence_tool.common.errors import ModelError
from evidence_tool.lineage.sql.parse import Sql, Tree, is_sql, parse, too_deep
from evidence_tool.lineage.sql.shapes import MEMBER, Form, form_of

STAR = "*"
_CONSTANTS = {"null", "true", "false", "current_date", "current_time", "current_timestamp", "current_user"}
_DATE_PARTS = {"second", "minute", "hour", "day", "week", "month", "quarter", "year"}
_VALUES = (exp.Condition, exp.Query, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.Interval, exp.Tuple)


class Name(NamedTuple):
    parts: tuple[str, ...]  # `orders.amount` is ("orders", "amount"); COUNT(orders.*) ends in STAR
    aggregate: int | None = None  # which of the expression's aggregates it stands in
    tested: bool = False
    quoted: bool = False

    @property
    def shown(self) -> str:
        """For messages. A lone quoted word may be a literal, and messages never quote data."""
        return "a quoted name" if self.quoted and len(self.parts) == 1 else f"`{'.'.join(self.parts)}`"


class Formula(NamedTuple):
    names: tuple[Name, ...]
    form: Form
    aggregates: int = 0
    is_plain: bool = False  # one name, and nothing else
    is_filtered: bool = False
    has_window: bool = False
    has_subquery: bool = False


def analyse(sql: Sql, owner: str) -> Formula | None:
    """None for text that is not a SQL expression. `owner` is for the message when it is over a limit."""
    if not is_sql(sql.dialect):
        return None
    if sql.text.isidentifier() and sql.text.lower() not in _CONSTANTS and len(sql.text) < 1000:
        return Formula((Name((sql.text,)),), MEMBER, is_plain=True)  # most fields: no need to parse
    try:
        return _analyse(sql)
    except RecursionError as error:
        raise too_deep(owner) from error
    except ModelError as error:
        raise ModelError(f"{owner}{error}", error.code) from error


def why_unparsed(sql: Sql) -> str:
    if is_sql(sql.dialect):
        return "is not SQL that can be parsed"
    return f"is in {sql.dialect}, which is not SQL"


@lru_cache(maxsize=1 << 12)
def _analyse(sql: Sql) -> Formula | None:
    parsed = parse(sql, owner="")
    if parsed is None or not isinstance(parsed.tree, _VALUES):
        return None
    tree = parsed.tree
    names: list[Name] = []
    aggregates = 0
    is_filtered = has_window = has_subquery = False
    stack: list[tuple[Tree, int | None, bool]] = [(tree, None, False)]
    while stack:
        node, aggregate, tested = stack.pop()
        if isinstance(node, exp.Column):
            if not _is_no_column(node):
                parts = tuple(part.name for part in node.parts)
                names.append(Name(parts, aggregate, tested, bool(node.this.args.get("quoted"))))
            continue
        if isinstance(node, exp.Query):
            has_subquery = True
            continue
        has_window |= isinstance(node, exp.Window)
        if aggregate is None and _is_aggregate(node):
            aggregate, aggregates, tested = aggregates, aggregates + 1, False
        is_filtered |= aggregate is not None and isinstance(node, exp.Filter | exp.If | exp.CountIf)
        stack += reversed([(child, aggregate, tested or test) for child, test in _children(node)])
    is_plain = isinstance(tree, exp.Column) and bool(names)
    return Formula(tuple(names), form_of(tree), aggregates, is_plain, is_filtered, has_window, has_subquery)


def _is_aggregate(node: Tree) -> bool:
    """`SUM(revenue) OVER (...)` is a window over rows already aggregated, so `revenue` may be a metric."""
    if isinstance(node.parent, exp.Window) and node.arg_key == "this":
        return False
    return isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup)


def _is_no_column(column: Tree) -> bool:
    """The unit in a call that sqlglot does not know, such as `DATEADD(day, 1, x)`, parses as a column."""
    return bool(
        not column.table
        and column.name.lower() in _DATE_PARTS
        and isinstance(column.parent, exp.Func)
        and any(word in _function_name(column.parent) for word in ("add", "diff", "trunc", "part"))
    )


def _function_name(call: Tree) -> str:
    name: str = call.name if isinstance(call, exp.Anonymous) else call.key
    return name.lower()


def _children(node: Tree) -> Iterator[tuple[Tree, bool]]:
    """Each child, and whether it only picks or orders rows: a condition, or a window's order."""
    for child in node.iter_expressions():
        if isinstance(node, exp.If | exp.Case):
            yield child, child.arg_key == "this"
        elif isinstance(node, exp.Filter | exp.Window):
            yield child, child.arg_key != "this"
        else:
            yield child, isinstance(node, exp.Predicate | exp.CountIf)
