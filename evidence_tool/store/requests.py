"""The POSTs that the service answered lately, so that it knows a repeat."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import select

from evidence_tool.common.times import stamp
from evidence_tool.store import facts, tables
from evidence_tool.store.ledger import Db, Ledger
from evidence_tool.store.rows import put_rows
from evidence_tool.store.workspace import Workspace

_KEPT = timedelta(days=7)
_KEPT_WITHOUT_KEY = timedelta(minutes=10)

_requests = tables.requests.c


class Answered(NamedTuple):
    digest: str  # of the route and the body
    asset: str
    answer: str  # JSON


def find(db: Db, actor: str, key: str | None, digest: str, now: datetime) -> Answered | None:
    """The request with that key. With none, the same one, if nothing has happened to its dataset since."""
    row = db.execute(
        select(tables.requests).where(
            _requests.actor == actor,
            _requests.idempotency_key == _stored_key(key, digest),
            _requests.at > stamp(now - (_KEPT if key else _KEPT_WITHOUT_KEY)),
        )
    ).first()
    if row is None or (not key and facts.has_news(db, row.subject, row.position)):
        return None
    return Answered(row.digest, row.subject, row.answer)


def save(db: Db, actor: str, key: str | None, answered: Answered, now: datetime) -> None:
    db.execute(tables.requests.delete().where(_requests.at <= stamp(now - _KEPT)))
    digest, asset, answer = answered
    row = (actor, _stored_key(key, digest), digest, stamp(now), asset, answer, facts.head(db)[0])
    put_rows(db, tables.requests, [row], replace=True)


def _stored_key(key: str | None, digest: str) -> str:
    return key or f" {digest}"  # a client's key has no space


@contextmanager
def one_transaction(workspace: Workspace) -> Iterator[tuple[Workspace, Db]]:
    """A workspace whose every read and write is part of one transaction."""
    with workspace.ledger.write() as db:
        joined = copy(workspace)
        joined.ledger = _Joined(workspace.ledger, db)
        yield joined, db


class _Joined(Ledger):
    def __init__(self, ledger: Ledger, db: Db) -> None:
        vars(self).update(vars(ledger))
        self._joined = db

    @contextmanager
    def read(self, *_: Any, **__: Any) -> Iterator[Db]:
        yield self._joined

    @contextmanager
    def write(self, *_: Any, **__: Any) -> Iterator[Db]:
        yield self._joined
