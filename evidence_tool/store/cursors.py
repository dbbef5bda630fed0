"""What each target of `publish` has been sent, and the lock under which one publisher at a time serves it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from sqlalchemy import func, select

from evidence_tool.store import tables
from evidence_tool.store.bundle import sha256
from evidence_tool.store.ledger import Db, Ledger
from evidence_tool.store.rows import among, fetch, put_rows

Place = tuple[str, int]  # a stream, and the id of an entry in it

_cursors, _pending, _published = tables.cursors.c, tables.pending.c, tables.published.c
_incidents = tables.incidents.c


def positions(db: Db, target: str) -> dict[str, int]:
    return dict(fetch(db, select(_cursors.stream, _cursors.position).where(_cursors.target == target)))


def pending(db: Db, target: str) -> set[Place]:
    query = select(_pending.stream, _pending.entry).where(_pending.target == target)
    return {(stream, entry) for stream, entry in fetch(db, query)}


def has_published(db: Db, target: str, key: str) -> bool:
    query = select(_published.target).where(_published.target == target, _published.idempotency_key == key)
    return db.scalar(query) is not None


def save(
    db: Db,
    target: str,
    reached: Mapping[str, int],
    published: Collection[str],
    waiting: Collection[Place] | None,
) -> None:
    """With `waiting` None, the pending entries stay as they are."""
    put_rows(db, tables.cursors, [(target, *position) for position in reached.items()], replace=True)
    put_rows(db, tables.published, [(target, key) for key in published], replace=True)
    if waiting is not None:
        db.execute(tables.pending.delete().where(_pending.target == target))
        put_rows(db, tables.pending, [(target, *place) for place in waiting])


def incidents(db: Db, target: str) -> list[str]:
    """The body of each incident that the target was told of, and that has not recovered."""
    return list(
        db.scalars(select(_incidents.body).where(_incidents.target == target).order_by(_incidents.id))
    )


def save_incidents(db: Db, target: str, bodies: Mapping[str, str | None]) -> None:
    """By id. One whose body is None has ended."""
    db.execute(tables.incidents.delete().where(_incidents.target == target, among(_incidents.id, bodies)))
    put_rows(db, tables.incidents, [(target, name, body) for name, body in bodies.items() if body])


@contextmanager
def target_lock(ledger: Ledger, target: str, wait: Callable[[], None]) -> Iterator[Db]:
    """A connection whose every query sees the ledger as it is then, and which holds up no writer.

    The lock ends with the process. `wait` is called each time that another holds it.
    """
    digest = sha256(target.encode())[:15]
    with ledger.read() as db:
        db.rollback()  # out of the snapshot
        if ledger.file is None:
            db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            # A host that vanishes closes no connection. A publisher that loses this one stops with an error.
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '30min'")
            while not db.scalar(select(func.pg_try_advisory_xact_lock(int(digest, 16)))):
                wait()
            yield db
            return
        from filelock import FileLock, Timeout

        lock = FileLock(ledger.file.resolve().with_name(f".{ledger.file.name}.{digest}.lock"))
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                wait()
        try:
            yield db
        finally:
            lock.release()
