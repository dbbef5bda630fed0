"""A target's place in the ledger's events and alerts. Only the publisher that has its lock may hold one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from evidence_tool.store import cursors, states, triggers
from evidence_tool.store.cursors import Place
from evidence_tool.store.ledger import Db
from evidence_tool.store.states import StoredEvent
from evidence_tool.store.triggers import Alert
from evidence_tool.store.workspace import Workspace

Entry = StoredEvent | Alert


class _Stream(NamedTuple):
    last_id: Callable[[Db], int]
    between: Callable[[Db, int, int], Sequence[Entry]]
    numbered: Callable[[Db, Iterable[int]], Sequence[Entry]]


_STREAMS = {
    "events": _Stream(states.last_event_id, states.events_between, states.events_numbered),
    "alerts": _Stream(triggers.last_alert_id, triggers.alerts_between, triggers.alerts_numbered),
}
_PAGE = 1000
_SAVE_EVERY = timedelta(seconds=0.25)  # what a killed publisher sent in this time is sent again


def last_ids(db: Db) -> dict[str, int]:
    return {name: stream.last_id(db) for name, stream in _STREAMS.items()}


class Cursor:
    """Every entry up to the position is either dealt with or listed as pending."""

    def __init__(self, workspace: Workspace, db: Db, target: str) -> None:
        self._workspace, self._db, self._target = workspace, db, target
        self._positions = dict.fromkeys(_STREAMS, 0) | cursors.positions(db, target)
        self._pending = cursors.pending(db, target)
        self._keys: set[str] = set()  # published, and not yet saved
        self._note_saved()

    def size(self) -> int:
        """About how many entries `backlog` has."""
        return len(self._pending) + sum(last_ids(self._db).values()) - sum(self._positions.values())

    def backlog(self) -> Iterator[Entry]:
        """What is pending and then what is new, oldest first, until nothing more has come."""
        for name, stream in _STREAMS.items():
            yield from stream.numbered(
                self._db, [entry for channel, entry in self._pending if channel == name]
            )
            while self._positions[name] < (last := stream.last_id(self._db)):
                end = min(last, self._positions[name] + _PAGE)
                yield from stream.between(self._db, self._positions[name] + 1, end)
                self._positions[name] = end  # PostgreSQL leaves gaps in its ids

    def is_pending(self, entry: Entry) -> bool:
        return _place(entry) in self._pending

    def move_past(self, entry: Entry, still_pending: bool) -> None:
        stream, number = place = _place(entry)
        (self._pending.add if still_pending else self._pending.discard)(place)
        self._positions[stream] = max(self._positions[stream], number)
        if self._keys and self._workspace.clock.now() - self._saved_at >= _SAVE_EVERY:
            self.save()

    def has_published(self, key: str) -> bool:
        return key in self._keys or cursors.has_published(self._db, self._target, key)

    def mark_published(self, key: str) -> None:
        self._keys.add(key)

    def move_to_end(self) -> None:
        """Give up all that is pending or new, even if a later event says it again."""
        with self._workspace.ledger.read() as db:
            self._positions, self._pending, self._keys = last_ids(db), set(), states.notices(db)
        self.save()

    def save(self) -> None:
        if not self._keys and self._saved == (self._positions, self._pending):
            return
        with self._workspace.ledger.write() as db:
            cursors.save(
                db,
                self._target,
                self._positions,
                self._keys,
                None if self._pending == self._saved[1] else self._pending,
            )
        self._keys = set()
        self._note_saved()

    def _note_saved(self) -> None:
        self._saved, self._saved_at = (dict(self._positions), set(self._pending)), self._workspace.clock.now()


def _place(entry: Entry) -> Place:
    return "alerts" if isinstance(entry, Alert) else "events", entry.id
