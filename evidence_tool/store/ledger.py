"""Transactions on the ledger, in SQLite or PostgreSQL. A reader never waits for a writer."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, exc, func, inspect, select

from evidence_tool.common.errors import EvidenceError, MissingExtraError
from evidence_tool.store import tables
from evidence_tool.store.urls import display_name, parse_url

Db = Connection  # outside this package, only something to hand back to it

LEDGER_FILE = "ledger.sqlite"

_WAIT_SECONDS = 600
_SLICE_SECONDS = 0.2  # SQLite ignores Ctrl-C while it waits, so it waits a little at a time
_POSTGRES_LOCK = 0x65766964  # any number that other users of the database will not pick


class LedgerError(EvidenceError):
    """The ledger cannot be reached, read or written just now."""


class Ledger:
    """Writers take turns, so that positions are in the order of commit and each sees all earlier facts."""

    def __init__(self, store: Path, url: str | None = None) -> None:
        self.url = parse_url(url) if url else URL.create("sqlite", database=str(store / LEDGER_FILE))
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        self.name = str(self.file or display_name(self.url))
        if self.file:
            self._writer = create_engine(
                "sqlite://", poolclass=NullPool, creator=lambda: self._open("mode=rwc")
            )
            self._reader = create_engine("sqlite://", poolclass=NullPool, creator=self._open_to_read)
        else:
            self._writer = self._reader = _postgres_engine(self.url)

    @contextmanager
    def read(self) -> Iterator[Db]:
        """One consistent view. A ledger that does not exist reads as empty, and is not created."""
        with self._errors():
            while self.file is None or self.file.exists():
                with self._reader.connect() as db:
                    db.exec_driver_sql(
                        "BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
                    )
                    version = self._version(db)
                    if version == tables.VERSION:
                        yield db
                        return
                if version is None:
                    break
                self._upgrade_for_reader(version)
            with create_engine("sqlite://", poolclass=NullPool).connect() as db:
                tables.metadata.create_all(db, checkfirst=False)
                yield db

    @contextmanager
    def write(self, wait: bool = True) -> Iterator[Db]:
        """The only writer until the block ends. All of it is committed, or none."""
        with self._locked(wait) as db:
            self._make_current(db)
            yield db

    def upgrade(self) -> int | None:
        """Bring the ledger to this release's format. Gives the version that it had, if it existed."""
        if self.file and not self.file.exists():
            return None
        with self._locked(wait=True) as db:
            return self._make_current(db) if self._version(db) else None

    @contextmanager
    def _locked(self, wait: bool) -> Iterator[Db]:
        try:
            if self.file:
                self.file.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from error
        with self._errors(), self._writer.connect() as db:
            if self.file:
                self._lock_file(db, wait)
            else:
                self._lock_server(db, wait)
            try:
                yield db
                db.commit()
            finally:
                if self.file:
                    self._close_keeping_log(db)

    def _lock_file(self, db: Db, wait: bool) -> None:
        deadline = time.monotonic() + (_WAIT_SECONDS if wait else 0)
        while True:
            try:
                db.exec_driver_sql("PRAGMA journal_mode = WAL")
                db.exec_driver_sql("BEGIN IMMEDIATE")
                return
            except exc.OperationalError as error:
                is_busy = getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                if not is_busy or time.monotonic() >= deadline:
                    raise
                time.sleep(0.01)

    def _lock_server(self, db: Db, wait: bool) -> None:
        # Under a stricter default, the snapshot would be taken before the wait for the lock.
        db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        if wait:
            db.execute(select(func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        elif not db.scalar(select(func.pg_try_advisory_xact_lock(_POSTGRES_LOCK))):
            raise LedgerError(f"The ledger {self.name} is being written. Try again.")

    def _close_keeping_log(self, db: Db) -> None:
        """A writer that closes last removes the -wal and -shm files, which a read-only user needs."""
        with suppress(sqlite3.Error, exc.DBAPIError):
            db.rollback()
            db.exec_driver_sql("PRAGMA busy_timeout = 0")
            db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            with closing(self._open("mode=ro")) as keeper:
                keeper.execute("PRAGMA schema_version").fetchall()
                db.close()

    def _open(self, options: str) -> sqlite3.Connection:
        assert self.file
        # With no isolation level the driver leaves BEGIN to us.
        uri = f"{self.file.absolute().as_uri()}?{options}"
        seconds = _SLICE_SECONDS if options == "mode=rwc" else 10  # a reader waits only for a recovery
        return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=seconds, check_same_thread=False)

    def _open_to_read(self) -> sqlite3.Connection:
        assert self.file
        file = self.file.resolve()
        has_log = any(file.with_name(file.name + ending).exists() for ending in ("-wal", "-journal"))
        # A copy without its log, in a folder where none can be made, has no writer.
        return self._open("mode=ro" if has_log or os.access(file.parent, os.W_OK) else "mode=ro&immutable=1")

    def _version(self, db: Db) -> int | None:
        if not inspect(db).has_table(tables.version.name):
            return None
        found: int | None = db.scalar(select(tables.version.c.version))
        if found is None or found > tables.VERSION:
            raise EvidenceError(
                f"The ledger {self.name} has schema version {found}, and this release reads up to "
                f"{tables.VERSION}. Upgrade evidence_tool."
            )
        return found

    def _make_current(self, db: Db) -> int | None:
        version = self._version(db)
        if version is None:
            tables.metadata.create_all(db)
            db.execute(tables.version.insert().values(version=tables.VERSION))
        elif version < tables.VERSION:
            from evidence_tool.store.migrations.runner import migrate

            migrate(db, version)
        return version

    def _upgrade_for_reader(self, version: int) -> None:
        try:
            self.upgrade()
        except LedgerError as error:
            raise LedgerError(
                f"The ledger {self.name} has schema version {version}, and must be upgraded once. "
                "Someone who may write to it, such as the job that runs `generate`, "
                f"must run `evidence_tool ledger upgrade`. ({error})"
            ) from None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except exc.DBAPIError as error:
            raise self._unusable(error.orig) from None

    def _unusable(self, error: BaseException | None) -> LedgerError:
        cause = str(error).partition("\n")[0]
        remedy = "Check --store, its permissions and the free space." if self.file else "Check --ledger."
        return LedgerError(f"The ledger {self.name} cannot be used: {cause}. {remedy}")


def _postgres_engine(url: URL) -> Engine:
    # Behind PgBouncer in transaction mode, a prepared statement would outlive our turn on the connection.
    settings: dict[str, Any] = {"prepare_threshold": None}
    if "connect_timeout" not in url.query:
        settings["connect_timeout"] = 10
    try:
        return create_engine(url, poolclass=NullPool, connect_args=settings)
    except ImportError as error:
        raise MissingExtraError("A ledger on PostgreSQL", "postgres") from error
