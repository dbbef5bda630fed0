"""One publisher at a time for each target, under a lock that ends with its process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from filelock import FileLock, Timeout
from sqlalchemy import Connection, func, select

from evidence_tool.publish.errors import TargetError
from evidence_tool.store.bundle import sha256
from evidence_tool.store.workspace import Workspace

_PATIENCE = timedelta(minutes=5)


@contextmanager
def turn(workspace: Workspace, target: str) -> Iterator[Connection]:
    """A connection whose every query sees the ledger as it is then, and which holds up no writer."""
    ledger, digest = workspace.ledger, sha256(target.encode())[:15]
    with ledger.read() as db:
        db.rollback()  # out of the snapshot
        if ledger.file:
            lock = FileLock(ledger.file.resolve().with_name(f".{ledger.file.name}.{digest}.lock"))
            _wait(workspace, target, partial(_try_file, lock))
            try:
                yield db
            finally:
                lock.release()
        else:
            db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            # A host that vanishes closes no connection. A publisher that loses this one stops with an error.
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '30min'")
            take = select(func.pg_try_advisory_xact_lock(int(digest, 16)))
            _wait(workspace, target, lambda: bool(db.scalar(take)))
            yield db


def _try_file(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


def _wait(workspace: Workspace, target: str, take: Callable[[], bool]) -> None:
    deadline = workspace.clock.now() + _PATIENCE
    while not take():
        if workspace.clock.now() >= deadline:
            raise TargetError("Another publisher is still at work on it. Publish again when that has ended.")
        workspace.progress(f"{target}: waiting for another publisher")
        workspace.clock.sleep(1)
