"""A ledger in a SQLite file. Its write-ahead log lets readers go on while a writer works."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import NoneType

from sqlalchemy import Connection, Engine, NullPool, QueuePool, create_engine, exc

from evidence_tool.common.text import printable
from evidence_tool.store.database import Database, this_process
from evidence_tool.store.errors import LedgerBusyError, LedgerError

_SLICE_SECONDS = 0.2  # SQLite ignores Ctrl-C while it waits, so it waits a little at a time
_RECOVERY_SECONDS = 10  # all that a reader waits for: the repair of the log after a crash
_REMEDY = "Check --store, its permissions and the free space."

# Without these, the driver searches for an adapter for each value, which takes a third of an insert's time.
sqlite3.register_adapter(NoneType, {None: None}.get)
sqlite3.register_adapter(bool, int)
sqlite3.register_adapter(bytes, bytes)


class SqliteFile(Database):
    def __init__(self, file: Path) -> None:
        self._file, self.name = file, str(file)
        self._writer = create_engine("sqlite://", poolclass=NullPool, creator=lambda: self._open("mode=rwc"))
        self._reader = create_engine("sqlite://", poolclass=NullPool, creator=self._open_to_read)
        self._files = [Path(f"{file.resolve()}{ending}") for ending in ("-wal", "-shm")] + [file]
        self._kept: Engine | None = None
        self._kept_files: list[int] = []  # the inodes that its connections have open

    def exists(self) -> bool:
        try:
            self._file.stat()
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise self.unusable(error.strerror, _REMEDY) from error
        return True

    @contextmanager
    def snapshot(self, patience: float | None) -> Iterator[Connection]:
        seconds = _RECOVERY_SECONDS if patience is None else min(patience, _RECOVERY_SECONDS)
        with self._reading_engine().connect() as db:
            db.exec_driver_sql("BEGIN")
            if not _once_free(db, seconds, "PRAGMA schema_version"):
                raise self.unusable("another program has locked it", "Ask again.", LedgerBusyError)
            yield db

    def keep_connections(self) -> None:
        self._kept = create_engine(
            "sqlite://",
            poolclass=QueuePool,
            pool_size=8,
            max_overflow=-1,
            creator=lambda: self._open("mode=ro"),
        )

    def _reading_engine(self) -> Engine:
        """An open connection would go on reading a file that has been replaced, and miss all that is new."""
        if self._kept is None:
            return self._reader
        try:
            files = [file.stat().st_ino for file in self._files]
        except OSError:
            return self._reader
        if files != self._kept_files:
            self._kept.dispose()
            self._kept_files = files
        return self._kept

    def connect_to_write(self) -> Connection:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self.unusable(error, _REMEDY) from error
        return self._writer.connect()

    def try_lock(self, db: Connection, seconds: float) -> bool:
        # A run adds to a page of each index for each asset, and the default cache holds only 500 pages.
        settings = "PRAGMA cache_size = -32768", "PRAGMA journal_mode = WAL"
        return _once_free(db, seconds, *settings, "BEGIN IMMEDIATE")

    @contextmanager
    def turn(self, db: Connection, patience: float) -> Iterator[None]:
        try:
            with self._signed_in():
                yield
                db.commit()
        finally:
            self._close_keeping_log(db)

    def holder(self, db: Connection) -> str:
        try:
            return printable(self._note.read_text(encoding="utf-8", errors="replace")) or "another program"
        except OSError:
            return "another program"

    def explain(self, error: exc.DBAPIError) -> LedgerError:
        if _code(error) == "SQLITE_READONLY_ROLLBACK":
            return self.unusable(
                "a writer of an earlier release was killed",
                "Someone who may write to it must run `evidence_tool ledger upgrade`.",
            )
        return self.unusable(error.orig, _REMEDY, LedgerBusyError if _is_busy(error) else LedgerError)

    @property
    def _note(self) -> Path:
        """SQLite does not say who has its lock, so the writer leaves its name here."""
        file = self._file.resolve()
        return file.with_name(f".{file.name}.writer")

    @contextmanager
    def _signed_in(self) -> Iterator[None]:
        with suppress(OSError):
            self._note.unlink(missing_ok=True)  # a killed writer's, which may be another user's
            self._note.write_text(this_process(), encoding="utf-8", errors="replace")
        try:
            yield
        finally:
            with suppress(OSError):
                if self._note.read_text(encoding="utf-8", errors="replace") == this_process():  # not the next
                    self._note.unlink()

    def _close_keeping_log(self, db: Connection) -> None:
        """A writer that closes last removes the -wal and -shm files, which a read-only user needs."""
        with suppress(sqlite3.Error, exc.DBAPIError):
            db.rollback()
            driver = db.connection.driver_connection
            assert driver
            driver.execute("PRAGMA busy_timeout = 0")
            driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            with closing(self._open("mode=ro")) as keeper:
                keeper.execute("PRAGMA schema_version").fetchall()
                db.close()

    def _open(self, options: str) -> sqlite3.Connection:
        uri = f"{self._file.absolute().as_uri()}?{options}"
        # With no isolation level the driver leaves BEGIN to us.
        return sqlite3.connect(
            uri, uri=True, isolation_level=None, timeout=_SLICE_SECONDS, check_same_thread=False
        )

    def _open_to_read(self) -> sqlite3.Connection:
        file = self._file.resolve()
        journal, log, index = (Path(f"{file}-{ending}").exists() for ending in ("journal", "wal", "shm"))
        if journal:  # of the first release. If its writer was killed, only write access can undo it
            return self._open("mode=rw")
        if (log and index) or os.access(file.parent, os.W_OK):
            return self._open("mode=ro")
        # A writer would have made both files, so none is at work, and this user cannot make them.
        if not log:
            return self._open("mode=ro&immutable=1")
        connection = self._open("mode=ro&vfs=unix-none")
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the log's index in memory
        return connection


def _once_free(db: Connection, seconds: float, *statements: str) -> bool:
    """Run the statements, unless the file stays locked for that long."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            for statement in statements:
                db.exec_driver_sql(statement).close()
            return True
        except exc.OperationalError as error:
            if not _is_busy(error):
                raise
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.01)


def _code(error: exc.DBAPIError) -> str:
    return getattr(error.orig, "sqlite_errorname", None) or ""


def _is_busy(error: exc.DBAPIError) -> bool:
    return _code(error).startswith(("SQLITE_BUSY", "SQLITE_READONLY_RECOVERY"))
