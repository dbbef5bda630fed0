"""A ledger on PostgreSQL. Nothing outlives a transaction, so PgBouncer may pool by transaction."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, exc, func, select, text

from evidence_tool.common.errors import EvidenceError, MissingExtraError
from evidence_tool.common.text import join_truncated, printable
from evidence_tool.store import tables
from evidence_tool.store.database import Database, this_process
from evidence_tool.store.errors import LedgerBusyError, LedgerCutOffError, LedgerDownError, LedgerError
from evidence_tool.store.urls import display_name

SILENCE_SECONDS = 30.0  # after which the server ends a writer's transaction, and so frees the lock

_LOCK = 0x65766964  # any number that other users of the database will not pick
_LOCK_NOT_AVAILABLE = "55P03"
# A failed connection has no SQLSTATE. In another language, a refusal is taken for an outage.
_REFUSAL = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|does not exist|no such (user|database)"
    r"|permission denied|not permitted|unsupported startup|invalid \S+ (value|option)|certificate"
)
# A host that vanishes closes no connection. With these, the wait for it ends in about a minute.
_CONNECTION_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_FROM_HOLDER = (
    "FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE datname = current_database() "
    f"AND locktype = 'advisory' AND granted AND classid = 0 AND objid = {_LOCK}"
)
_HOLDER = text(f"SELECT pid, application_name, usename {_FROM_HOLDER}")
# The server does not count a writer as idle if it froze halfway through sending a batch of rows.
_END_SILENT_HOLDER = text(
    f"SELECT pg_terminate_backend(pid) {_FROM_HOLDER} AND usename = current_user "
    "AND application_name LIKE 'evidence_tool,%' AND state = 'active' AND wait_event = 'ClientRead' "
    "AND query LIKE 'INSERT %' AND query_start < now() - make_interval(secs => :seconds)"
)
_SCHEMAS_WITH_A_LEDGER = text(
    "SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace "
    f"WHERE relname = '{tables.version.name}' ORDER BY nspname"
)


class PostgresServer(Database):
    def __init__(self, url: URL) -> None:
        self._url, self.name = url, display_name(url)
        self._reader = self._writer = self._engine(poolclass=NullPool)

    def exists(self) -> bool:
        return True

    @contextmanager
    def snapshot(self, patience: float | None) -> Iterator[Connection]:
        with self._connect(self._reader) as db:
            db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            if patience is not None:  # an upgrade locks the tables that it changes
                _set(db, lock_timeout=_milliseconds(patience))
            yield db

    def keep_connections(self) -> None:
        # The threads of the service bound their number. One that the server has closed is replaced.
        self._reader = self._engine(pool_size=8, max_overflow=-1, pool_pre_ping=True, pool_recycle=300)

    def connect_to_write(self) -> Connection:
        return self._connect(self._writer)

    def try_lock(self, db: Connection, seconds: float) -> bool:
        _begin(db, seconds)
        try:
            if seconds > 0:
                db.execute(select(func.pg_advisory_xact_lock(_LOCK)))
                return True
            if db.scalar(select(func.pg_try_advisory_xact_lock(_LOCK))):
                return True
        except exc.OperationalError as error:
            if _sqlstate(error) != _LOCK_NOT_AVAILABLE:
                raise
            db.rollback()
            db.execute(_END_SILENT_HOLDER, {"seconds": SILENCE_SECONDS})
        db.rollback()
        return False

    def begin_without_lock(self, db: Connection) -> bool:
        _begin(db, SILENCE_SECONDS)
        return True

    @contextmanager
    def turn(self, db: Connection, patience: float) -> Iterator[None]:
        # From here on it is for the locks of tables, which an upgrade needs.
        _set(db, lock_timeout=_milliseconds(patience))
        with _heartbeat(db):
            yield
        db.commit()

    def holder(self, db: Connection) -> str:
        found = db.execute(_HOLDER).first()
        db.rollback()
        if found is None:
            return "another program"
        who = printable(f"{found.application_name or 'another program'}, as {found.usename}")
        return f"{who} (`SELECT pg_terminate_backend({found.pid})` ends its turn)"

    def explain(self, error: exc.DBAPIError) -> LedgerError:
        if error.connection_invalidated:
            return self.unusable(error.orig, "Try again once its server is back.", LedgerCutOffError)
        if _sqlstate(error) == _LOCK_NOT_AVAILABLE:
            return self.unusable(
                "an upgrade or another program has locked one of its tables", "Try again.", LedgerBusyError
            )
        return self.unusable(error.orig, "Check --ledger.")

    def time(self, db: Connection) -> datetime:
        seconds = db.scalar(text("SELECT extract(epoch FROM clock_timestamp())"))  # whatever the DateStyle
        return datetime.fromtimestamp(float(seconds), UTC)

    def check_absence(self, db: Connection, creating: bool) -> None:
        if not (schemas := list(db.scalars(_SCHEMAS_WITH_A_LEDGER))):
            return
        found = printable(
            f"The ledger {self.name} has no tables in this user's search_path, "
            f"and there is a ledger in the schema {join_truncated(schemas)}."
        )
        # A second ledger made by accident would take the failures that the first one's readers must hear of.
        source = db.scalar(text("SELECT source FROM pg_settings WHERE name = 'search_path'"))
        if not creating or source == "default":
            raise EvidenceError(
                f"{found} Grant this user USAGE on the schema that you mean, "
                "and name it with `ALTER ROLE ... SET search_path`."
            )
        warnings.warn(f"{found} A new one is made.", RuntimeWarning, stacklevel=2)

    def _connect(self, engine: Engine) -> Connection:
        try:
            return engine.connect()
        except exc.OperationalError as error:
            kind = LedgerError if _REFUSAL.search(str(error.orig)) else LedgerDownError
            raise self.unusable(error.orig, "Check --ledger.", kind) from None

    def _engine(self, **pooling: Any) -> Engine:
        defaults: dict[str, Any] = dict(_CONNECTION_DEFAULTS)
        if "," in ",".join(self._url.normalized_query.get("host", ())):
            defaults["target_session_attrs"] = "primary"  # a standby that lags may not know of a recall
        settings = {name: value for name, value in defaults.items() if name not in self._url.query}
        # Behind PgBouncer, a prepared statement would outlive our turn on the connection.
        settings["prepare_threshold"] = None
        try:
            return create_engine(self._url, connect_args=settings, **pooling)
        except ImportError as error:
            raise MissingExtraError("A ledger on PostgreSQL", "postgres") from error
        except exc.ArgumentError:
            raise EvidenceError("The ledger's URL has hosts or ports that cannot be read.") from None


def _begin(db: Connection, lock_seconds: float) -> None:
    # Under a stricter default, the snapshot would be taken before the wait for the lock.
    db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
    _set(
        db,
        application_name=this_process(),
        idle_in_transaction_session_timeout=_milliseconds(SILENCE_SECONDS),
        lock_timeout=_milliseconds(lock_seconds),
    )


def _set(db: Connection, **settings: str) -> None:
    """Until the transaction ends."""
    db.execute(select(*(func.set_config(name, value, True) for name, value in settings.items())))


def _milliseconds(seconds: float) -> str:
    return str(min(max(round(seconds * 1000), 1), 2**31 - 1))  # 0 would mean for ever


@contextmanager
def _heartbeat(db: Connection) -> Iterator[None]:
    """Shows the server that a writer is alive, however long it computes between two statements."""
    import psycopg

    driver, ended = db.connection.driver_connection, threading.Event()

    def beat() -> None:
        assert driver
        with suppress(psycopg.Error):  # the writer's next statement meets the same
            while not ended.wait(SILENCE_SECONDS / 10):
                driver.execute("SELECT 1")

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _sqlstate(error: exc.DBAPIError) -> str | None:
    return getattr(error.orig, "sqlstate", None)
