"""`ledger copy`: moving a SQLite ledger to PostgreSQL.

Both are locked throughout. The old ledger is marked as moved just before the copy is committed, so there is
no moment at which both take writes, whenever the command is killed.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import Table, func, literal, select

from evidence_tool.common.errors import EvidenceError
from evidence_tool.store import facts, tables
from evidence_tool.store.ledger import Db, Ledger
from evidence_tool.store.rows import stream
from evidence_tool.store.workspace import Workspace

_TABLES = [table for table in tables.metadata.sorted_tables if table is not tables.version]
_ENCODER = msgspec.msgpack.Encoder()


class LedgerCopy(Struct):
    source: str
    target: str
    head: str
    rows: dict[str, int]  # by table
    repeated: bool = False  # the target had this copy already


class _Summary(NamedTuple):
    rows: int
    digest: int  # the sum of the rows' hashes, which needs no sorting


def copy_ledger(workspace: Workspace, url: str) -> LedgerCopy:
    """Copy every table to an empty PostgreSQL database, compare the two, and close the old ledger."""
    source, target = _source(workspace), Ledger(workspace.store, url.strip() or "none")
    if target.file:
        raise EvidenceError("This copies to PostgreSQL. Write the URL as postgresql://USER@HOST/DATABASE.")
    with target.write() as new, source.write() as old:
        moved_to, is_empty = old.scalar(select(tables.version.c.moved_to)), _is_empty(new)
        if is_empty and moved_to not in (None, target.name):
            raise EvidenceError(
                f"The ledger {source.name} has already moved to {moved_to}, so a copy would be outdated. "
                "If nothing was recorded there, run `evidence_tool ledger reopen` first."
            )
        rows = _copy(workspace, old, new) if is_empty else _own_copy(old, new, moved=moved_to is not None)
        if rows is None:
            raise EvidenceError(
                f"The ledger {target.name} is not empty, and is not a copy of this one as it is now. "
                "Name a database or a schema with no ledger in it."
            )
        old.execute(tables.version.update().values(moved_to=target.name))
        head = facts.head(old)[1]
    return LedgerCopy(source.name, target.name, head, rows, repeated=not is_empty)


def reopen_ledger(workspace: Workspace) -> str | None:
    """Let a ledger that has moved be used again. Gives where it had moved to."""
    with _source(workspace).write() as db:
        moved_to: str | None = db.scalar(select(tables.version.c.moved_to))
        db.execute(tables.version.update().values(moved_to=None))
    return moved_to


def _source(workspace: Workspace) -> Ledger:
    ledger = Ledger(workspace.store, workspace.ledger_url)
    if not ledger.file:
        raise EvidenceError(
            f"This command works on a SQLite ledger, and {ledger.name} is on PostgreSQL. "
            "Leave out --ledger, and unset EVIDENCE_LEDGER."
        )
    if not ledger.file.exists():
        raise EvidenceError(f"There is no ledger at {ledger.name}. Check --store and --ledger.")
    ledger.even_if_moved = True
    return ledger


def _is_empty(db: Db) -> bool:
    return not any(db.scalar(select(literal(1)).select_from(table).limit(1)) for table in _TABLES)


def _copy(workspace: Workspace, old: Db, new: Db) -> dict[str, int]:
    rows = {}
    for table in _TABLES:
        workspace.progress(f"Copying {table.name}")
        sent = _copy_table(old, new, table)
        if _summary(stream(new, select(table))) != sent:
            raise EvidenceError(f"The copy of {table.name} differs from the original. Nothing was changed.")
        if (serial := table.autoincrement_column) is not None and sent.rows:
            # Publishers' cursors are ids, so new rows must go on from the old ones.
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            new.execute(select(func.setval(sequence, func.max(serial))))
        new.exec_driver_sql(f"ANALYZE {table.name}")
        rows[table.name] = sent.rows
    return rows


def _copy_table(old: Db, new: Db, table: Table) -> _Summary:
    """With COPY, since writers wait until this ends."""
    import psycopg

    columns = ", ".join(new.dialect.identifier_preparer.quote(column.name) for column in table.columns)
    connection: Any = new.connection.driver_connection
    try:
        with connection.cursor() as cursor, cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:

            def sending() -> Iterator[Sequence[Any]]:
                for row in stream(old, select(table)):
                    copy.write_row(row)
                    yield row

            return _summary(sending())
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise EvidenceError(f"{table.name} cannot be copied: {cause}. Nothing was changed.") from None


def _own_copy(old: Db, new: Db, moved: bool) -> dict[str, int] | None:
    """The source's rows by table, if the target is its finished copy. After a move, that may have grown."""
    position, chain = facts.head(old)
    goes_on = (
        moved and new.scalar(select(tables.facts.c.chain).where(tables.facts.c.position == position)) == chain
    )
    rows = {}
    for table in _TABLES:
        summary = _summary(stream(old, select(table)))
        if not goes_on and _summary(stream(new, select(table))) != summary:
            return None
        rows[table.name] = summary.rows
    return rows


def _summary(rows: Iterable[Sequence[Any]]) -> _Summary:
    count = digest = 0
    for row in rows:
        count += 1
        digest += int.from_bytes(hashlib.sha256(_ENCODER.encode(tuple(row))).digest())
    return _Summary(count, digest)
