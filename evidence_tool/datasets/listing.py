"""Looking at datasets, their partitions and their events."""

from msgspec import Struct
from sqlalchemy import func, select

from evidence_tool.common import partitions
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets import catalog
from evidence_tool.datasets.answers import Answer, answer, answer_from
from evidence_tool.datasets.catalog import Dataset
from evidence_tool.datasets.coverage import coverage_of
from evidence_tool.datasets.journal import KNOWN, Event, load_standings, record_expiries
from evidence_tool.store import tables
from evidence_tool.store.ledger import fetch
from evidence_tool.store.workspace import Workspace

_states, _events = tables.states.c, tables.events.c


class Listed(Struct):
    dataset: Dataset
    partitions: list[Answer]


def list_datasets(
    workspace: Workspace, partition: str | None = None, namespace: str | None = None
) -> list[Listed]:
    """Each dataset, with its state at the partition, or by default at its last one."""
    key, now = None if partition is None else partitions.single(partition), workspace.now()
    with workspace.ledger.read() as db:
        datasets = [one for one in catalog.all_datasets(db).values() if namespace in (None, one.namespace)]
        if key:
            return [Listed(one, [answer(coverage_of(db, one, [key]), key, now)]) for one in datasets]
        query = select(_states.asset, func.max(_states.partition)).where(
            KNOWN, _states.partition != UNPARTITIONED
        )
        last = dict(fetch(db, query.group_by(_states.asset)))
        slots = [
            (one.id, last.get(one.id, UNPARTITIONED) if one.partitioned else UNPARTITIONED)
            for one in datasets
        ]
        standings = load_standings(db, slots)
    return [
        Listed(one, [answer_from(standings[slot], slot[1], now)])
        for one, slot in zip(datasets, slots, strict=True)
    ]


def show_dataset(workspace: Workspace, name: str, partition: str | None = None) -> Listed:
    """One dataset, with its state at each stored partition, or at those given."""
    keys, now = None if partition is None else partitions.expand(partition), workspace.now()
    with workspace.ledger.read() as db:
        dataset = catalog.require(db, name)
        coverage = coverage_of(db, dataset, keys)
    if keys:
        return Listed(dataset, [answer(coverage, key, now) for key in keys])
    return Listed(dataset, [answer_from(one, key, now) for key, one in sorted(coverage.by_key.items())])


def list_events(
    workspace: Workspace, name: str | None = None, partition: str | None = None, limit: int | None = None
) -> list[Event]:
    """The last `limit` events, oldest first."""
    query = select(tables.events).order_by(_events.id.desc()).limit(limit)
    if partition is not None:
        query = query.where(_events.partition.in_(partitions.expand(partition)))
    record_expiries(workspace)
    with workspace.ledger.read() as db:
        if name:
            query = query.where(_events.asset == catalog.require(db, name).id)
        return [Event(*row) for row in reversed(fetch(db, query))]
