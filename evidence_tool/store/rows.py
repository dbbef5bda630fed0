"""Reading and writing rows in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Executable, Table

from evidence_tool.store.ledger import Db

_AT_ONCE = 5000  # values in one `IN (...)`


def fetch(db: Db, query: Executable, **values: object) -> Sequence[Any]:
    return db.execute(query, values).all()


def stream(db: Db, query: Executable) -> Iterator[Any]:
    """For more rows than should be in memory at once."""
    with db.execute(query, execution_options={"yield_per": 200}) as rows:
        yield from rows


def put_rows(db: Db, table: Table, rows: Sequence[tuple[Any, ...]], *, replace: bool = False) -> None:
    """Insert rows that hold every column but a serial id. With `replace`, a row with the same key gives way.

    The rows go straight to the driver: binding them through SQLAlchemy takes three times as long.
    """
    if not rows:
        return
    quote = db.dialect.identifier_preparer.quote
    names = [quote(column.name) for column in table.columns if column is not table.autoincrement_column]
    marks = ", ".join(["?" if db.dialect.paramstyle == "qmark" else "%s"] * len(names))
    statement = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({marks})"
    if replace:
        key = ", ".join(quote(column.name) for column in table.primary_key)
        statement += f" ON CONFLICT ({key}) DO UPDATE SET " + ", ".join(
            f"{name} = excluded.{name}" for name in names
        )
    db.exec_driver_sql(statement, list(rows))


def batches(values: Iterable[Any]) -> Iterator[list[Any]]:
    """The values in order, in pieces small enough for one `IN (...)`."""
    ordered = sorted(values)
    return (ordered[start : start + _AT_ONCE] for start in range(0, len(ordered), _AT_ONCE))
