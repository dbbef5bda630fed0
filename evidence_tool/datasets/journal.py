"""States and events in the ledger. A state is never changed without its event."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import ColumnElement, Connection, select

from evidence_tool.datasets import states
from evidence_tool.datasets.states import EVENT_ON_ENTERING, USABLE, EventType, Standing, State
from evidence_tool.store import tables
from evidence_tool.store.ledger import batches, fetch, put_rows
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.history import Slot

_states = tables.states.c
KNOWN = (_states.settled != "NONE") | _states.producers.is_not(None)  # `Standing.is_known`, in SQL


class Event(Struct):
    id: int
    at: str
    type: EventType
    asset: str
    partition: str | None  # None for a change of the dataset itself
    state: State | None
    basis: str | None
    run_id: str | None
    note: str


def standings_where(db: Connection, *conditions: ColumnElement[bool]) -> list[Standing]:
    return [Standing(*row) for row in fetch(db, select(tables.states).where(*conditions))]


def load_standings(db: Connection, slots: Iterable[Slot]) -> dict[Slot, Standing]:
    """Each slot's standing, `NONE` where nothing is known."""
    found = {slot: Standing(*slot) for slot in slots}
    for assets in batches(sorted({asset for asset, _ in found})):
        for keys in batches(sorted({key for _, key in found})):
            for standing in standings_where(db, _states.asset.in_(assets), _states.partition.in_(keys)):
                if (slot := (standing.asset, standing.partition)) in found:
                    found[slot] = standing
    return found


class Journal:
    """The changes of one transaction."""

    def __init__(self, db: Connection, now: str) -> None:
        self.db, self.now = db, now
        self._changed: dict[Slot, Standing] = {}
        self._events: list[tuple[str | None, ...]] = []

    def standing(self, asset: str, partition: str) -> Standing:
        return self.standings([(asset, partition)])[asset, partition]

    def standings(self, slots: Iterable[Slot]) -> dict[Slot, Standing]:
        self.flush()
        return load_standings(self.db, slots)

    def change(self, old: Standing, new: Standing, note: str | None = None) -> Standing:
        if new != old:
            self._changed[new.asset, new.partition] = new
            state = "PENDING" if new.producers else new.settled
            # A waiver changes no state, and must not look like a second failure.
            entered = (old.settled, old.run_id, old.as_of, old.producers) != (
                new.settled,
                new.run_id,
                new.as_of,
                new.producers,
            )
            kind = EVENT_ON_ENTERING.get(state, "UPDATE") if entered else "UPDATE"
            facts = (None, None, note or "") if new.producers else (new.basis, new.run_id, note or new.note)
            self._events.append((self.now, kind, new.asset, new.partition, state, *facts))
        return new

    def amend(self, standing: Standing) -> None:
        """Bookkeeping that changes no state, and so has no event."""
        self._changed[standing.asset, standing.partition] = standing

    def pass_through_pending(self, standing: Standing) -> None:
        self._events.append(
            (self.now, "UPDATE", standing.asset, standing.partition, "PENDING", None, None, "")
        )

    def note_dataset(self, kind: EventType, dataset_id: str, note: str) -> None:
        self._events.append((self.now, kind, dataset_id, None, None, None, None, note))

    def flush(self) -> None:
        put_rows(self.db, tables.states, [astuple(one) for one in self._changed.values()], replace=True)
        put_rows(self.db, tables.events, self._events)
        self._changed, self._events = {}, []


@contextmanager
def journal(workspace: Workspace) -> Iterator[Journal]:
    """A write transaction. It first records the expiries that every read has been seeing."""
    with workspace.ledger.write() as db:
        changes = Journal(db, workspace.now())
        for standing in _newly_expired(db, changes.now):
            changes.change(standing, states.expire(standing, changes.now), "its TTL passed")
        changes.flush()
        yield changes
        changes.flush()


def record_expiries(workspace: Workspace) -> None:
    """Append the `EXPIRE` events that are due. With none due, nothing is written."""
    with workspace.ledger.read() as db:
        due = _newly_expired(db, workspace.now())
    if due:
        with journal(workspace):
            pass


def _newly_expired(db: Connection, now: str) -> list[Standing]:
    return standings_where(
        db, _states.settled.in_(USABLE), _states.expires_at <= now, _states.producers.is_(None)
    )
