"""The origin of one expression."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from sqlglot import exp

from evidence_tool.lineage.sql.parse import Tree
from evidence_tool.lineage.tracing.relations import Origin, Relation, combined
from evidence_tool.lineage.tracing.scope import KEYWORDS, Scope

QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Table, exp.Values)
_UNNAMED_COLUMNS = (exp.Columns, exp.PositionalColumn, exp.Parameter)
_ROW_MAKERS = (exp.Explode, exp.Unnest, exp.GenerateSeries, exp.Inline)
# Those that sqlglot has no class for, by a part of their name.
_ROW_MAKER_WORDS = (
    *("unnest", "explode", "flatten", "generate_", "arrayjoin", "stack", "json_tuple", "_to_table"),
    *("_elements", "_each", "_keys", "_recordset", "regexp_matches", "path_query"),
)
# Arguments that choose and order the rows which an aggregate or a window function sees.
_ROW_PICKING = {
    exp.Window: ("partition_by", "order", "spec"),
    exp.Filter: ("expression",),
    exp.WithinGroup: ("expression",),
    exp.Order: ("expressions",),
}


class Traced(NamedTuple):
    origin: Origin
    makes_rows: bool = False  # as `unnest` does in a select list
    makes_columns: bool = False  # it may stand for several, as `columns('.*')` does


def names_of(column: Tree) -> list[str]:
    return [part.name.lower() for part in column.parts]


class ExpressionTracer:
    def __init__(self, trace_query: Callable[[Tree, Scope], Relation]) -> None:
        self._trace_query = trace_query

    def origin(self, tree: Tree, scope: Scope) -> Origin:
        return self.trace(tree, scope).origin

    def trace(self, tree: Tree, scope: Scope, *, skip_aggregates: bool = False) -> Traced:
        origins: list[Origin] = []
        outline: list[Hashable] = []  # the tree without its columns, in the order of the walk
        makes_rows = makes_columns = False
        stack = [(tree, False)]  # not recursion: a generated `a || b || ...` is thousands deep
        while stack:
            node, picks_rows = stack.pop()
            kind = type(node)
            if kind is exp.Alias or kind is exp.Paren:
                stack.append((node.this, picks_rows))
                continue
            if skip_aggregates and isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup):
                continue
            if leaf := self._leaf(node, scope):
                origins.append(leaf.as_rows() if picks_rows else leaf)
                outline.append(None)
                makes_columns |= node.is_star and not isinstance(node, QUERIES) and not _is_argument(node)
                continue
            if isinstance(node, _UNNAMED_COLUMNS) or _names_a_column_by_text(node):
                origins.append(scope.whole_row())
                makes_columns |= kind is exp.Columns
            elif isinstance(node, _ROW_MAKERS) or _is_row_maker(node):
                makes_rows = True
            elif maybe := _possible_column(node, scope):
                origins.append(maybe.as_rows() if picks_rows else maybe)
            elif (
                kind is exp.Window and (named := scope.windows.get(node.alias.lower())) and named is not node
            ):
                stack.append((named, True))
            outline.append(node.key)
            row_picking = _ROW_PICKING.get(kind, ())
            for key, value in node.args.items():
                for item in value if type(value) is list else (value,):
                    if hasattr(item, "args"):
                        stack.append((item, picks_rows or key in row_picking))
                        outline.append(key)
                    elif item:
                        outline.append((key, _spelling(node, item)))
        is_one_column = outline == [None]
        return Traced(combined(origins, None if is_one_column else tuple(outline)), makes_rows, makes_columns)

    def _leaf(self, node: Tree, scope: Scope) -> Origin | None:
        if isinstance(node, exp.Column):
            return scope.whole_row(node.table.lower()) if node.is_star else scope.column(names_of(node))
        if isinstance(node, exp.Star):
            return Origin() if isinstance(node.parent, exp.Count) else self._star(node, scope)
        if isinstance(node, QUERIES):
            relation = self._trace_query(node, scope.inner())
            if isinstance(node.parent, exp.Exists):
                return relation.rows
            return combined([relation.whole_row(), relation.rows], "subquery")
        return None

    def _star(self, star: Tree, scope: Scope) -> Origin:
        modifiers = tuple(child.sql().lower() for child in star.iter_expressions())
        return scope.whole_row().marked(modifiers) if not isinstance(star.parent, exp.Dot) else Origin()


def _is_argument(star: Tree) -> bool:
    return isinstance(star.parent, exp.Func) and not isinstance(star.parent, exp.Columns)


def _names_a_column_by_text(node: Tree) -> bool:
    """As `identifier('x')` does."""
    return node.key == "dynamicidentifier" or (
        type(node) is exp.Anonymous and node.name.lower() == "identifier"
    )


def _is_in_receiver(node: Tree) -> bool:
    """In `(a + b).abs()`, sqlglot makes plain identifiers of all columns before the dot."""
    while node.parent is not None:
        if isinstance(node.parent, exp.Dot) and node.arg_key == "this":
            return True
        node = node.parent
    return False


def _is_row_maker(node: Tree) -> bool:
    if type(node) is exp.Anonymous:
        return any(word in node.name.lower() for word in _ROW_MAKER_WORDS)
    return node.key in ("jsonkeys", "stack", "splittotable")


def _possible_column(node: Tree, scope: Scope) -> Origin | None:
    """sqlglot sees no column in `name.upper()`, `f(payload -> 'key')` or `date_trunc(unit, at)`."""
    if type(node) is exp.Var:
        name = node.name.lower()
        is_unit = node.arg_key == "unit" and name.removesuffix("s") not in KEYWORDS
        return scope.find([name]) if is_unit else None
    if type(node) is not exp.Identifier:
        return None
    if isinstance(node.parent, exp.Lambda) and node.arg_key == "expressions":
        is_used = any(name.name == node.name for name in node.parent.this.find_all(exp.Identifier))
        return None if is_used else scope.find([node.name.lower()])
    if isinstance(node.parent, exp.Dot) and node.arg_key == "expression":
        return None
    parts, dot = [node.name.lower()], node.parent
    while isinstance(dot, exp.Dot) and isinstance(dot.expression, exp.Identifier):
        parts.append(dot.expression.name.lower())
        dot = dot.parent
    return scope.find(parts) if _is_in_receiver(node) else None


def _spelling(node: Tree, argument: Any) -> Hashable:
    """Letter case means nothing in a keyword, a function's name or an unquoted name."""
    is_word = isinstance(node, exp.Anonymous | exp.Var | exp.Window) or (
        isinstance(node, exp.Identifier) and not node.quoted
    )
    return str(argument).lower() if is_word else str(argument)
