"""Transactions on the ledger, in SQLite or PostgreSQL. A reader never waits for a writer."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, exc, inspect

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import parse_duration
from evidence_tool.store import tables
from evidence_tool.store.database import Database
from evidence_tool.store.errors import LedgerBusyError, LedgerDownError, LedgerError
from evidence_tool.store.postgres import PostgresServer
from evidence_tool.store.sqlite_file import SqliteFile
from evidence_tool.store.urls import parse_url

__all__ = ["LEDGER_FILE", "Db", "Ledger", "LedgerError"]

Db = Connection  # outside this package, only something to hand back to it

LEDGER_FILE = "ledger.sqlite"

_LOCK_VARIABLE, _LOCK_TIMEOUT = "EVIDENCE_LOCK_TIMEOUT", "10m"
_QUIET_SECONDS = 5.0  # for which a writer waits before it says for whom
# For how long a writer tries to connect. A server that has never answered is more likely a mistake.
_OUTAGE_SECONDS, _FIRST_CONTACT_SECONDS = 60.0, 10.0


class Ledger:
    """Writers take turns, so that positions are in the order of commit and each sees all earlier facts."""

    even_if_moved = False  # only for `ledger copy`: a moved ledger's answers are outdated

    def __init__(self, store: Path, url: str | None = None) -> None:
        self.url = parse_url(url) if url else URL.create("sqlite", database=str(store / LEDGER_FILE))
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        self._database: Database = SqliteFile(self.file) if self.file else PostgresServer(self.url)
        self.name = self._database.name
        self._was_reached = False

    @contextmanager
    def read(self, patience: float | None = None) -> Iterator[Db]:
        """One consistent view. A ledger that does not exist reads as empty, and is not created.

        A ledger of an earlier release is upgraded first, for which it waits at most `patience` seconds.
        """
        with self._errors():
            while self._database.exists():
                with self._database.snapshot(patience) as db:
                    version, self._was_reached = self._version(db), True
                    if version == tables.VERSION:
                        yield db
                        return
                    if version is None:
                        self._database.check_absence(db, creating=False)
                        break
                self._upgrade_for_reader(version, patience)
            with create_engine("sqlite://", poolclass=NullPool).connect() as db:
                tables.metadata.create_all(db, checkfirst=False)
                yield db

    @contextmanager
    def write(self, wait: bool = True) -> Iterator[Db]:
        """The only writer until the block ends. All of it is committed, or none."""
        with self._locked(None if wait else 0) as db:
            self._make_current(db)
            yield db

    @contextmanager
    def amend(self) -> Iterator[Db]:
        """For one statement that depends on nothing else. On PostgreSQL it waits for no writer's turn."""
        with self._errors(), self._database.connect_to_write() as db:
            if not self._database.begin_without_lock(db):
                self._take_turn(db, 0)
                self._version(db)  # refuses a ledger that has moved
            with self._database.turn(db, _QUIET_SECONDS):
                yield db

    def upgrade(self, patience: float | None = None) -> int | None:
        """Bring the ledger to this release's format. Gives the version that it had, if it existed."""
        if not self._database.exists():
            return None
        with self._locked(patience) as db:
            if self._version(db) is None:
                self._database.check_absence(db, creating=False)
                return None
            return self._make_current(db)

    def keep_connections(self) -> None:
        """For a process that reads many times a second, and never forks."""
        self._database.keep_connections()

    def time(self, db: Db) -> datetime | None:
        """The clock that all hosts share. None for a file, which only one host uses."""
        return self._database.time(db) if db.dialect.name == self.url.get_backend_name() else None

    @contextmanager
    def _locked(self, patience: float | None) -> Iterator[Db]:
        timeout = _lock_timeout()
        with self._errors(), self._connect_to_write(patience) as db:
            self._take_turn(db, timeout if patience is None else min(patience, timeout))
            with self._database.turn(db, timeout):
                yield db

    def _connect_to_write(self, patience: float | None) -> Db:
        seconds = _OUTAGE_SECONDS if self._was_reached else _FIRST_CONTACT_SECONDS
        seconds = seconds if patience is None else min(patience, seconds)
        deadline, warned = time.monotonic() + seconds, False
        while True:
            try:
                db, self._was_reached = self._database.connect_to_write(), True
                return db
            except LedgerDownError as error:
                if time.monotonic() >= deadline:
                    raise
                if not warned:
                    warnings.warn(f"{error} Trying again for {seconds:.0f} s.", RuntimeWarning, stacklevel=2)
                    warned = True
                time.sleep(0.5)

    def _take_turn(self, db: Db, seconds: float) -> None:
        deadline, told = time.monotonic() + seconds, None
        limit = timedelta(seconds=round(seconds))
        while not self._database.try_lock(db, min(_QUIET_SECONDS, deadline - time.monotonic())):
            held = f"The ledger {self.name} is being written by {self._database.holder(db)}."
            if time.monotonic() >= deadline:
                raise LedgerBusyError(
                    f"{held} Gave up after {limit}. "
                    f"End that writer if it is stuck, or raise ${_LOCK_VARIABLE}."
                )
            if held != told:
                warnings.warn(f"{held} Waiting for up to {limit}.", RuntimeWarning, stacklevel=2)
                told = held

    def _version(self, db: Db) -> int | None:
        # A connection that is kept for many reads remembers that it has seen the table.
        if not (db.info.get("has_tables") or inspect(db).has_table(tables.version.name)):
            return None
        db.info["has_tables"] = True
        row = db.exec_driver_sql(f"SELECT * FROM {tables.version.name}").first()  # its columns vary by format
        found: int | None = row.version if row else None
        if (moved_to := getattr(row, "moved_to", None)) and not self.even_if_moved:
            raise EvidenceError(
                f"The ledger {self.name} has moved to {moved_to}. Set EVIDENCE_LEDGER to that. "
                "If `ledger copy` was cut short, run it again."
            )
        if found is None or found > tables.VERSION:
            raise EvidenceError(
                f"The ledger {self.name} has schema version {found}, and this release reads up to "
                f"{tables.VERSION}. Upgrade evidence_tool."
            )
        return found

    def _make_current(self, db: Db) -> int | None:
        version = self._version(db)
        if version is None:
            self._database.check_absence(db, creating=True)
            tables.metadata.create_all(db)
            db.execute(tables.version.insert().values(version=tables.VERSION))
        elif version < tables.VERSION:
            from evidence_tool.store.migrations.runner import migrate

            migrate(db, version)
        return version

    def _upgrade_for_reader(self, version: int, patience: float | None) -> None:
        try:
            self.upgrade(patience)
        except (LedgerBusyError, LedgerDownError):
            raise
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
            raise self._database.explain(error) from None


def _lock_timeout() -> float:
    given = os.environ.get(_LOCK_VARIABLE, "").strip() or _LOCK_TIMEOUT
    try:
        return parse_duration(f"{given}s" if given.isdecimal() else given).total_seconds()
    except EvidenceError as error:
        raise EvidenceError(f"${_LOCK_VARIABLE}: {error}") from error
