"""A target's place in the ledger's events and alerts. Only the publisher whose turn it is may hold one."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, func, select

from evidence_tool.datasets.alerts import Alert, alerts_where
from evidence_tool.datasets.journal import Event, standings_where
from evidence_tool.publish.notices import KINDS, idempotency_key
from evidence_tool.store import tables
from evidence_tool.store.ledger import batches, fetch, put_rows
from evidence_tool.store.workspace import Workspace

Entry = Event | Alert

_STREAMS = {"events": tables.events, "alerts": tables.alerts}
_PAGE = 1000
_SAVE_EVERY = timedelta(seconds=0.25)  # what a killed publisher sent in this time is sent again

_cursors, _owed, _published = tables.cursors.c, tables.owed.c, tables.published.c


def last_ids(db: Connection) -> dict[str, int]:
    return {stream: db.scalar(select(func.max(table.c.id))) or 0 for stream, table in _STREAMS.items()}


class Cursor:
    """Every entry up to the position is either dealt with or listed as owed."""

    def __init__(self, workspace: Workspace, db: Connection, target: str) -> None:
        self._workspace, self._db, self._target = workspace, db, target
        stored = fetch(db, select(_cursors.stream, _cursors.position).where(_cursors.target == target))
        self._positions: dict[str, int] = dict.fromkeys(_STREAMS, 0) | dict(stored)
        self._owed = set(
            map(tuple, fetch(db, select(_owed.stream, _owed.entry).where(_owed.target == target)))
        )
        self._keys: set[str] = set()  # published, and not yet saved
        self._note_saved()

    def size(self) -> int:
        """About how many entries `backlog` has."""
        return len(self._owed) + sum(last_ids(self._db).values()) - sum(self._positions.values())

    def backlog(self) -> Iterator[Entry]:
        """What is owed and then what is new, oldest first, until nothing more has come."""
        for stream, table in _STREAMS.items():
            for ids in batches(sorted(entry for own, entry in self._owed if own == stream)):
                yield from self._entries(stream, table.c.id.in_(ids))
            while self._positions[stream] < (last := last_ids(self._db)[stream]):
                end = min(last, self._positions[stream] + _PAGE)
                yield from self._entries(stream, table.c.id.between(self._positions[stream] + 1, end))
                self._positions[stream] = end  # PostgreSQL leaves gaps in its ids

    def _entries(self, stream: str, condition: ColumnElement[bool]) -> list[Event] | list[Alert]:
        if stream == "alerts":
            return alerts_where(self._db, condition)
        query = select(tables.events).where(condition).order_by(tables.events.c.id)
        return [Event(*row) for row in fetch(self._db, query)]

    def owes(self, entry: Entry) -> bool:
        return _place(entry) in self._owed

    def move_past(self, entry: Entry, still_owed: bool) -> None:
        stream, number = place = _place(entry)
        (self._owed.add if still_owed else self._owed.discard)(place)
        self._positions[stream] = max(self._positions[stream], number)
        if self._keys and self._workspace.clock.now() - self._saved_at >= _SAVE_EVERY:
            self.save()

    def has_published(self, key: str) -> bool:
        query = select(_published.target).where(
            _published.target == self._target, _published.idempotency_key == key
        )
        return key in self._keys or self._db.scalar(query) is not None

    def mark_published(self, key: str) -> None:
        self._keys.add(key)

    def move_to_end(self) -> None:
        """Give up all that is owed or new, even if a later event says it again."""
        with self._workspace.ledger.read() as db:
            self._positions, self._owed = last_ids(db), set()
            self._keys = {idempotency_key(one) for one in standings_where(db) if one.settled in KINDS}
        self.save()

    def save(self) -> None:
        if not self._keys and self._saved == (self._positions, self._owed):
            return
        target = self._target
        with self._workspace.ledger.write() as db:
            put_rows(db, tables.cursors, [(target, *one) for one in self._positions.items()], replace=True)
            put_rows(db, tables.published, [(target, key) for key in self._keys], replace=True)
            if self._owed != self._saved[1]:
                db.execute(tables.owed.delete().where(_owed.target == target))
                put_rows(db, tables.owed, [(target, *place) for place in self._owed])
        self._keys = set()
        self._note_saved()

    def _note_saved(self) -> None:
        self._saved, self._saved_at = (dict(self._positions), set(self._owed)), self._workspace.clock.now()


def _place(entry: Entry) -> tuple[str, int]:
    return "alerts" if isinstance(entry, Alert) else "events", entry.id
