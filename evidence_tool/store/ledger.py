"""Transactions on the ledger, in SQLite or PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    NullPool,
    Table,
    create_engine,
    exc,
    inspect,
    make_url,
    select,
)

from evidence_tool.common.errors import EvidenceError, MissingExtraError
from evidence_tool.store import tables

T = TypeVar("T")

LEDGER_FILE = "ledger.sqlite"

_WAIT_SECONDS = 600
_POSTGRES_LOCK = 0x65766964  # any number that other users of the database will not pick
_URL_FORMS = "Write --ledger as postgresql://USER@HOST/DATABASE or sqlite:///FILE."


class Ledger:
    """Writers take turns, so that ids are in the order of commit and a verdict sees all earlier ones."""

    def __init__(self, store: Path, url: str | None = None) -> None:
        self.url = _parse(url) if url else URL.create("sqlite", database=str(store / LEDGER_FILE))
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        self.name = str(self.file or self.url.set(drivername="postgresql", query={}))  # hides the password
        self._engine = _engine(self.url)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view. A ledger that does not exist reads as empty, and is not created."""
        with self._errors():
            if self.file is None or self.file.exists():
                with self._engine.connect() as db:
                    db.exec_driver_sql(
                        "BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
                    )
                    if self._has_tables(db):
                        yield db
                        return
            with create_engine("sqlite://", poolclass=NullPool).connect() as db:
                tables.metadata.create_all(db, checkfirst=False)
                yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The only writer until the block ends. All of it is committed, or none."""
        try:
            if self.file:
                self.file.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from error
        with self._errors(), self._engine.connect() as db:
            db.exec_driver_sql(
                "BEGIN IMMEDIATE" if self.file else f"SELECT pg_advisory_xact_lock({_POSTGRES_LOCK})"
            )
            if not self._has_tables(db):
                tables.metadata.create_all(db)
                db.execute(tables.version.insert().values(version=tables.VERSION))
            yield db
            db.commit()

    def _has_tables(self, db: Connection) -> bool:
        if not inspect(db).has_table(tables.version.name):
            return False
        found = db.scalar(select(tables.version.c.version))
        if found is None or found > tables.VERSION:
            raise EvidenceError(
                f"The ledger {self.name} has schema version {found}, and this release reads up to "
                f"{tables.VERSION}. Upgrade evidence_tool."
            )
        return True

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except exc.DBAPIError as error:
            raise self._unusable(error.orig) from None

    def _unusable(self, error: BaseException | None) -> EvidenceError:
        cause = str(error).partition("\n")[0]
        remedy = "Check --store, its permissions and the free space." if self.file else "Check --ledger."
        return EvidenceError(f"The ledger {self.name} cannot be used: {cause}. {remedy}")


def _parse(text: str) -> URL:
    # No message quotes the URL, which may hold a password.
    try:
        url = make_url(text.strip())
    except (exc.ArgumentError, ValueError):
        raise EvidenceError(f"The ledger's URL cannot be read. {_URL_FORMS}") from None
    if "@" in (url.host or ""):
        raise EvidenceError("The ledger's URL has an @ in its password. Write it as %40.")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise EvidenceError(f"The ledger's URL names no PostgreSQL database or SQLite file. {_URL_FORMS}")


def _engine(url: URL) -> Engine:
    if url.drivername == "sqlite":
        # With no isolation level the driver leaves BEGIN to us.
        settings: dict[str, Any] = {"isolation_level": None, "timeout": _WAIT_SECONDS}
    else:
        settings = {} if "connect_timeout" in url.query else {"connect_timeout": 10}
    try:
        return create_engine(url, poolclass=NullPool, connect_args=settings)
    except ImportError as error:
        raise MissingExtraError("A ledger on PostgreSQL", "postgres") from error


def fetch(db: Connection, query: Executable) -> Sequence[Any]:
    return db.execute(query).all()


def put_rows(db: Connection, table: Table, rows: Sequence[tuple[Any, ...]], *, replace: bool = False) -> None:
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
            f"{one} = excluded.{one}" for one in names
        )
    db.exec_driver_sql(statement, list(rows))


def batches(items: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Pieces small enough for one `IN (...)`."""
    return (items[start : start + size] for start in range(0, len(items), size))
