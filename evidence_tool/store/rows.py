"""Reading and writing rows in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any, TypeVar

import msgspec
from sqlalchemy import ColumnElement, Dialect, Executable, Table, TypeDecorator, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType

from evidence_tool.store.ledger import Db

T = TypeVar("T")

_ROWS_AT_ONCE = 50  # in one INSERT on SQLite, which may allow only 999 values
_ROWS_HELD = 500  # the next ones reuse their memory, which is quicker than asking the system for more


def fetch(db: Db, query: Executable, **values: object) -> Sequence[Any]:
    return db.execute(query, values).all()


def stream(db: Db, query: Executable) -> Iterator[Any]:
    """For more rows than should be in memory at once."""
    with db.execute(query, execution_options={"yield_per": 200}) as rows:
        yield from rows


def put_rows(db: Db, table: Table, rows: Iterable[tuple[Any, ...]], *, replace: bool = False) -> None:
    """Insert rows that hold every column but a serial id. With `replace`, a row with the same key gives way.

    The rows go straight to the driver: binding them through SQLAlchemy takes three times as long.
    """
    quote = db.dialect.identifier_preparer.quote
    names = [quote(column.name) for column in table.columns if column is not table.autoincrement_column]
    marks = ", ".join(["?" if db.dialect.paramstyle == "qmark" else "%s"] * len(names))
    conflict = ""
    if replace:
        key = ", ".join(quote(column.name) for column in table.primary_key)
        updates = ", ".join(f"{name} = excluded.{name}" for name in names)
        conflict = f" ON CONFLICT ({key}) DO UPDATE SET {updates}"
    # psycopg sends many statements together. SQLite is quicker with many rows in each.
    size = _ROWS_AT_ONCE if db.dialect.name == "sqlite" else 1
    for count, alike in groupby(batched(rows, size), len):
        values = ", ".join([f"({marks})"] * count)
        statement = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES {values}{conflict}"
        for parts in batched(alike, _ROWS_HELD // size):
            db.exec_driver_sql(statement, [tuple(chain.from_iterable(part)) for part in parts])


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    """As `itertools.batched`, which Python 3.11 lacks."""
    rest = iter(values)
    return iter(lambda: list(islice(rest, size)), [])


def among(column: ColumnElement[Any], values: Iterable[str | int] | None = None) -> ColumnElement[bool]:
    """`column IN values`, for any number of them. With none given, they are the query's parameter `among`.

    They are bound as one value. SQLAlchemy takes longer to bind each than the database does to find it.
    """
    if values is None:
        return _Among(column, bindparam("among", type_=_Values())).as_comparison(1, 2)
    return _Among(column, bindparam(None, list(values), _Values())).as_comparison(1, 2)


class _Values(TypeDecorator[Iterable[str | int]]):
    impl, cache_ok = NullType, True

    def process_bind_param(self, value: Iterable[str | int] | None, dialect: Dialect) -> object:
        values = sorted(value or ())
        return msgspec.json.encode(values).decode() if dialect.name == "sqlite" else values


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    return f"{column} = ANY({values})"
