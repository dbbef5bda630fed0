"""Text to a syntax tree, within the limits on length and nesting."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from sqlglot import Dialect, Dialects, TokenType, exp, tokens
from sqlglot.errors import TokenError

from evidence_tool.common import limits
from evidence_tool.common.errors import ModelError

ANSI = "ANSI_SQL"
Tree = Any  # sqlglot's base class for nodes has changed between the versions that we accept

_KNOWN = {dialect.value for dialect in Dialects} - {"", "dax", "prql", "tableau"}
_OTHER_NAMES = {
    "glue": "spark",
    "fabricspark": "spark",
    "greenplum": "postgres",
    "alloydb": "postgres",
    "postgresql": "postgres",
    "sqlserver": "tsql",
    "synapse": "tsql",
    "spark_sql": "spark",
}
# Text that is labelled ANSI is often a warehouse's own SQL.
_LIKELY = ("duckdb", "snowflake", "bigquery", "databricks", "tsql")
_OPENERS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE)
_CLOSERS = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END)
_SUBSCRIPTED = (TokenType.VAR, TokenType.IDENTIFIER, TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.ARRAY)
_LIST_ITEMS = (TokenType.NUMBER, TokenType.STRING, TokenType.R_BRACKET, TokenType.L_BRACKET, TokenType.DASH)
_FRAMES_PER_LEVEL = 60
_TYPE_CALL_LEVELS = 10


class Sql(NamedTuple):
    """An expression as its author wrote it. The dialect need not be one of SQL."""

    text: str
    dialect: str = ANSI


class _Bracketed(Dialect):
    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS = ['"', "`", ("[", "]")]  # noqa: RUF012


def is_sql(dialect: str) -> bool:
    return "sql" in dialect.lower() or dialect.lower() in _KNOWN | {"ansi"}


def dialect_name(name: str) -> str:
    """sqlglot's name for a dialect or a dbt adapter; empty for plain SQL."""
    name = _OTHER_NAMES.get(name.lower(), name.lower())
    return name if name in _KNOWN else ""


@cache
def _dialect(name: str) -> Dialect:
    return Dialect.get_or_raise(dialect_name(name))


def argument(node: Tree, name: str) -> Any:
    """sqlglot 28 renamed the arguments that are Python keywords, as `from` to `from_`."""
    return node.args.get(f"{name}_") or node.args.get(name)


@contextmanager
def parsing() -> Iterator[None]:
    """Raises the recursion limit to fit our nesting limit, and silences sqlglot's log, which quotes SQL."""
    log, depth = logging.getLogger("sqlglot"), sys.getrecursionlimit()
    was_disabled, log.disabled = log.disabled, True
    sys.setrecursionlimit(depth + limits.NESTING * _FRAMES_PER_LEVEL)
    try:
        yield
    finally:
        sys.setrecursionlimit(depth)
        log.disabled = was_disabled


def check_length(text: str, owner: str) -> None:
    if len(text) > limits.EXPRESSION_CHARS:
        raise ModelError(
            f"{owner} has an expression over the limit of {limits.EXPRESSION_CHARS:,} characters. "
            "Split it, or move it into a view.",
            "limit",
        )


def too_deep(owner: str) -> ModelError:
    return ModelError(f"{owner} nests over the limit of {limits.NESTING} levels. Flatten it.", "limit")


def tokenize(text: str, owner: str) -> list[Any]:
    """The text's tokens in plain SQL; none if a quote or comment is left open."""
    check_length(text, owner)
    try:
        return _dialect(ANSI).tokenize(text)
    except TokenError:
        return []


class Parsed(NamedTuple):
    tree: Tree
    dialect: Dialect  # that read it


def parse(sql: Sql, owner: str, into: Any = None) -> Parsed | None:
    """One statement or expression, or None if no dialect can read it."""
    check_length(sql.text, owner)
    if "{{" in sql.text and _is_template(tokenize(sql.text, owner)):
        return None
    for dialect in _candidates(sql, owner):
        if (tree := _parse(sql.text, dialect, owner, into)) is not None:
            return Parsed(tree.unalias(), dialect)
    return None


def parse_statement(text: str, dialect: str) -> Tree:
    """A model's compiled SQL, or None. No other dialect is tried: one might read columns as strings."""
    return _parse(text, _dialect(dialect), "a model")


def _parse(text: str, dialect: Dialect, owner: str, into: Any = None) -> Tree:
    try:
        found = dialect.tokenize(text)
        _check_nesting(found, dialect, owner)
        parser = dialect.parser()
        trees = parser.parse_into(into, found, text) if into else parser.parse(found, text)
    except RecursionError as error:
        raise too_deep(owner) from error
    except ModelError:
        raise
    except Exception:  # on malformed calls, sqlglot's builders raise more than its own errors
        return None
    statements = [tree for tree in trees if tree is not None and not isinstance(tree, exp.Semicolon)]
    return statements[0] if len(statements) == 1 and not isinstance(statements[0], exp.Command) else None


def _candidates(sql: Sql, owner: str) -> Iterator[Dialect]:
    bracketed = "[" in sql.text and _brackets_quote_names(tokenize(sql.text, owner))
    if bracketed:
        yield _Bracketed()
    yield _dialect(sql.dialect)
    yield from map(_dialect, _LIKELY)


def _is_template(found: list[Any]) -> bool:
    """Some dialects would read Jinja's `{{ x }}` as a nested literal."""
    kinds = [token.token_type for token in found]
    return TokenType.BLOCK_START in kinds or (TokenType.L_BRACE, TokenType.L_BRACE) in pairwise(kinds)


def _brackets_quote_names(found: list[Any]) -> bool:
    """Tells `[Orders].[amount]` from the subscript `tags[1]` and the list `['a']`."""
    kinds = [None, *(token.token_type for token in found), None]
    return not found or any(
        kind == TokenType.L_BRACKET and before not in _SUBSCRIPTED and after not in _LIST_ITEMS
        for before, kind, after in zip(kinds, kinds[1:], kinds[2:], strict=False)
    )


def _check_nesting(found: list[Any], dialect: Dialect, owner: str) -> None:
    depths = [0]
    for before, token in pairwise([found[-1], *found]) if len(found) > 2 * _TYPE_CALL_LEVELS else ():
        if token.token_type in _OPENERS:
            # sqlglot reads `DATE(...)` as a type and again as a call, so each such level doubles its time.
            is_type = before.token_type in dialect.parser_class.TYPE_TOKENS
            depths.append(depths[-1] + (_TYPE_CALL_LEVELS if is_type else 1))
            if depths[-1] > limits.NESTING:
                raise too_deep(owner)
        elif token.token_type in _CLOSERS and len(depths) > 1:
            depths.pop()
