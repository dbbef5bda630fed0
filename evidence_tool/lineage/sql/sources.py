"""A dataset's source, a table or a query: the tables it reads, and the columns behind each of its own."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlglot import TokenType, exp

from evidence_tool.lineage.sql.parse import Sql, parse, tokenize, too_deep
from evidence_tool.lineage.sql.queries import Outputs, Table, table_parts, trace

_QUERY_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN, TokenType.VALUES, TokenType.FROM)


class Source(NamedTuple):
    tables: tuple[Table, ...]
    outputs: Outputs
    query: str | None = None
    formatted: str | None = None
    row_columns: tuple[str, ...] = ()  # physical columns that decide which rows a query gives
    problem: str | None = None  # why `tables` may not be all


def table_source(parts: Iterable[str]) -> Source:
    table = tuple(parts)
    return Source((table,), Outputs.of_table(table))


def unknown_source(problem: str, text: str | None = None) -> Source:
    return Source((), Outputs(), text, problem=problem)


def read_source(sql: Sql, owner: str) -> Source:
    text = sql.text.strip()
    tokens = tokenize(text, owner)
    kinds = [token.token_type for token in tokens]
    if len(kinds) > 1 and kinds[0] in _QUERY_STARTS and kinds[1] != TokenType.DOT:
        return _query_source(sql, owner)
    if not any(mark in text for mark in "\"'`[]();=") and (
        len(text.split()) == 1 or set(kinds) <= {TokenType.VAR, TokenType.DOT}
    ):
        return table_source(text.split("."))  # also `my-project.sales.orders` and `Order Lines`
    parsed = parse(sql, owner, into=exp.Table)
    if parsed and (parts := table_parts(parsed.tree)) and not parsed.tree.args.get("joins"):
        return table_source(parts)
    return unknown_source("its source is neither a table's name nor a query", sql.text)


def _query_source(sql: Sql, owner: str) -> Source:
    parsed = parse(sql, owner)
    if not parsed or not isinstance(parsed.tree, exp.Query | exp.Values):
        return unknown_source("its source is not a query that can be parsed", sql.text)
    tree, dialect = parsed
    try:
        formatted = dialect.generate(tree, pretty=True)
        traced = trace(tree)
    except RecursionError as error:
        raise too_deep(owner) from error
    except Exception:  # sqlglot parses some trees that it can neither print nor scope
        return unknown_source("its source is not a query that can be followed", sql.text)
    problem = None if traced.is_complete else "its query reads from a function, which may read any table"
    return Source(traced.tables, traced.outputs, sql.text, formatted, traced.row_columns, problem)
