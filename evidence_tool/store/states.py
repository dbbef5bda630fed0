"""Each partition's state as it was last announced, and the events that announce it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from sqlalchemy import ColumnElement, func, select

from evidence_tool.common import partitions
from evidence_tool.store import tables
from evidence_tool.store.ledger import Db
from evidence_tool.store.rows import among, fetch, put_rows
from evidence_tool.verdict.evaluation import USABLE, State
from evidence_tool.verdict.keys import WHOLE

EventType = Literal["CREATE", "UPDATE", "READY", "FAIL", "EXPIRE"]

_states, _events = tables.states.c, tables.events.c


class PartitionState(NamedTuple):
    asset: str
    partition: str
    state: State = "NONE"
    settled: State = "NONE"  # the state, but for any producer at work
    basis: str | None = None
    source: str = ""
    waived_by: str | None = None
    notice: str | None = None  # the idempotency key of what publishers say of `settled`
    recheck_at: str | None = None
    awaits_work_on: str | None = None  # the asset, if work on another of its partitions could release this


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


class StoredEvent(Event):
    notice: str | None = None
    codes: str | None = None  # its reason codes, with spaces between
    withdrawal: bool | None = None  # it had been usable, and no longer is


class NewEvent(NamedTuple):
    at: str
    type: EventType
    asset: str
    partition: str | None = None
    state: State | None = None
    basis: str | None = None
    run_id: str | None = None
    note: str = ""
    notice: str | None = None
    codes: str | None = None
    withdrawal: bool | None = None


def _where(db: Db, *conditions: ColumnElement[bool]) -> list[PartitionState]:
    return [PartitionState(*row) for row in fetch(db, select(tables.states).where(*conditions))]


def of_assets(db: Db, assets: Iterable[str]) -> list[PartitionState]:
    return _where(db, among(_states.asset, assets))


def near(db: Db, assets: Iterable[str], keys: Collection[str]) -> list[PartitionState]:
    """At least those that overlap one of the keys, and the whole table's."""
    keyed = [key for key in keys if key != WHOLE]
    outer = sorted({WHOLE, *(period for key in keyed for period in partitions.enclosing(key))})
    own = among(_states.asset, assets)
    found = _where(db, own, _states.partition.in_(outer))
    if keyed:
        found += _where(db, own, _states.partition.between(min(keyed), max(key + "~" for key in keyed)))
    return found


def at(db: Db, asset: str, key: str) -> PartitionState | None:
    return next(iter(_where(db, _states.asset == asset, _states.partition == key)), None)


def awaiting_work(db: Db, assets: Iterable[str]) -> list[PartitionState]:
    return _where(db, among(_states.awaits_work_on, assets))


def due(db: Db, now: str) -> list[PartitionState]:
    """Those that a TTL or the end of a waiver has changed."""
    return _where(db, _states.recheck_at <= now)


def keys_of(db: Db, asset: str) -> list[str]:
    query = select(_states.partition).where(_states.asset == asset, _states.state != "NONE")
    return list(db.scalars(query.order_by(_states.partition)))


def last_keys(db: Db, assets: Collection[str] | None = None) -> dict[str, str]:
    """The last partition of each asset that has any but the whole table."""
    query = select(_states.asset, func.max(_states.partition)).where(
        _states.state != "NONE", _states.partition != WHOLE
    )
    if assets is not None:
        query = query.where(among(_states.asset, assets))
    return dict(fetch(db, query.group_by(_states.asset)))


def assets_with_states(db: Db) -> set[str]:
    return set(db.scalars(select(_states.asset).distinct().where(_states.state != "NONE")))


def distinct_keys(db: Db, assets: Iterable[str]) -> set[str]:
    query = select(_states.partition).distinct().where(_states.state != "NONE")
    return set(db.scalars(query.where(among(_states.asset, assets))))


def notices(db: Db) -> set[str]:
    return set(db.scalars(select(_states.notice).where(_states.notice.is_not(None))))


def save(db: Db, states: Sequence[PartitionState], events: Sequence[NewEvent]) -> None:
    put_rows(db, tables.states, states, replace=True)
    put_rows(db, tables.events, events)


def move(db: Db, old_id: str, new_id: str) -> None:
    """A renamed model keeps its states, so that nobody hears of its history again."""
    moved = [
        state._replace(asset=new_id, awaits_work_on=state.awaits_work_on and new_id)
        for state in of_assets(db, [old_id])
    ]
    db.execute(tables.states.delete().where(_states.asset == old_id))
    save(db, moved, [])


def last_events(
    db: Db,
    assets: Collection[str] = (),
    keys: Collection[str] = (),
    limit: int | None = None,
    after: int | None = None,
    before: int | None = None,
) -> list[Event]:
    """Oldest first. With `after`, the first ones that follow that id."""
    query = select(*(_events[name] for name in Event.__struct_fields__)).limit(limit)
    if after is None:
        query = query.order_by(_events.id.desc())
    else:
        query = query.where(_events.id > after).order_by(_events.id)
    if before is not None:
        query = query.where(_events.id < before)
    if assets:
        query = query.where(_events.asset.in_(assets))
    if keys:
        query = query.where(_events.partition.in_(keys))
    return sorted((Event(*row) for row in fetch(db, query)), key=lambda event: event.id)


def events_between(db: Db, first: int, last: int) -> list[StoredEvent]:
    return _events_where(db, _events.id.between(first, last))


def events_numbered(db: Db, ids: Iterable[int]) -> list[StoredEvent]:
    return _events_where(db, among(_events.id, ids))


def follows_withdrawal(db: Db, assets: Collection[str], event: StoredEvent) -> bool:
    """Whether the partition's last release before this event's was withdrawn. `assets` are its ids."""
    query = select(_events.withdrawal).where(
        _events.asset.in_(assets),
        _events.partition == event.partition,
        _events.id < event.id,
        _events.notice != event.notice,
        _events.withdrawal.is_(True) | _events.state.in_(USABLE),
    )
    return bool(db.scalar(query.order_by(_events.id.desc()).limit(1)))


def last_event_id(db: Db) -> int:
    return db.scalar(select(func.max(_events.id))) or 0


def _events_where(db: Db, condition: ColumnElement[bool]) -> list[StoredEvent]:
    return [
        StoredEvent(*row) for row in fetch(db, select(tables.events).where(condition).order_by(_events.id))
    ]
