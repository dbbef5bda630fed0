"""Reading what happened to some partitions, at a cost that does not grow with the rest of the ledger."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, func, select

from evidence_tool.common.times import stamp
from evidence_tool.store import facts, tables
from evidence_tool.store.ledger import Db
from evidence_tool.store.rows import among, fetch
from evidence_tool.store.triggers import Reliance
from evidence_tool.verdict.evaluation import State
from evidence_tool.verdict.facts import Promoted, RunRecorded
from evidence_tool.verdict.knowledge import KeyRange

_facts, _events, _states, _triggers = tables.facts.c, tables.events.c, tables.states.c, tables.triggers.c


class RecordedRun(NamedTuple):
    fact: RunRecorded
    recorded_at: str
    actor: str


class StateChange(NamedTuple):
    """An event that gave a partition a settled state."""

    at: str
    state: State
    run_id: str | None
    note: str
    codes: str | None


class Delivery(NamedTuple):
    consumer: str
    status: str
    at: str
    relied_on: list[Reliance]


def names_one_of(keys: KeyRange) -> ColumnElement[bool]:
    """The condition on a fact."""
    return (_facts.last_key >= keys.first) & (_facts.first_key <= keys.last + "~")


def keys_by_asset(db: Db, assets: Iterable[str]) -> dict[str, list[str]]:
    """The partitions that have a state."""
    query = select(_states.asset, _states.partition).where(_states.state != "NONE")
    found: dict[str, list[str]] = defaultdict(list)
    for asset, key in fetch(db, query.where(among(_states.asset, assets))):
        found[asset].append(key)
    return found


def first_events(db: Db, assets: Iterable[str], keys: KeyRange) -> list[tuple[str | None, str]]:
    """Each run that an event of these partitions names, or None, with the time of the first such event."""
    query = select(_events.run_id, func.min(_events.at)).group_by(_events.run_id)
    query = query.where(_events.partition.between(keys.first, keys.last + "~"))
    return list(fetch(db, query.where(among(_events.asset, assets))))


def recorded_runs(db: Db) -> dict[str, RecordedRun]:
    """By id."""
    query = select(_facts.body, _facts.packed, _facts.recorded_at, _facts.actor)
    rows = fetch(db, query.where(facts.of_kind(RunRecorded)))
    runs = (RecordedRun(facts.decode(body, packed), at, actor) for body, packed, at, actor in rows)
    return {run.fact.run_id: run for run in runs}


def promotions(db: Db, ids: Iterable[str], until: str | None) -> list[tuple[Promoted, str]]:
    """Each with its actor, oldest first."""
    query = select(_facts.body, _facts.packed, _facts.actor).where(facts.promoting(ids))
    query = query.where(_facts.recorded_at <= until) if until else query
    rows = fetch(db, query.order_by(_facts.position))
    return [(facts.decode(body, packed), actor) for body, packed, actor in rows]


def state_changes(
    db: Db, assets: Collection[str], keys: KeyRange, since: datetime, until: str | None
) -> dict[tuple[str, str], list[StateChange]]:
    """By asset and partition, oldest first."""
    query = select(_events.asset, _events.partition, *(_events[name] for name in StateChange._fields))
    query = query.where(_events.asset.in_(assets), _events.state != "PENDING", _events.at >= stamp(since))
    query = query.where(_events.at <= until) if until else query
    found = defaultdict(list)
    query = query.where(_events.partition.between(*keys))
    for asset, key, *change in fetch(db, query.order_by(_events.asset, _events.partition, _events.id)):
        found[asset, key].append(StateChange(*change))
    return found


def deliveries(db: Db, since: datetime, until: str | None) -> list[Delivery]:
    """The consumers' runs, oldest first."""
    query = select(_triggers.consumer, _triggers.status, _triggers.changed_at, _triggers.relied_on).where(
        _triggers.kind == "consumer", _triggers.deliveries > 0, _triggers.changed_at >= stamp(since)
    )
    query = query.where(_triggers.changed_at <= until) if until else query
    return [
        Delivery(consumer, status, at, msgspec.json.decode(relied_on, type=list[Reliance]))
        for consumer, status, at, relied_on in fetch(db, query.order_by(_triggers.changed_at))
    ]
