"""A plan to mend a range of partitions. Making it changes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from sqlalchemy import Connection, select

from evidence_tool.common import partitions
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets import catalog
from evidence_tool.datasets.answers import Answer, answer
from evidence_tool.datasets.catalog import EXTERNAL, Dataset
from evidence_tool.datasets.coverage import coverage_of
from evidence_tool.datasets.journal import KNOWN
from evidence_tool.datasets.states import State
from evidence_tool.store import tables
from evidence_tool.store.archive import standing_records
from evidence_tool.store.ledger import fetch
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import children_of, reachable

SOURCES_OPTION = ("--sources", "target/sources.json")
_PROBLEMS: dict[State, str] = {"NONE": "missing"}


class Gap(Struct):
    asset: str
    partition: str
    problem: str  # missing, failed, skipped, expired or pending
    reason: str


class Plan(Struct):
    partitions: list[str]
    gaps: list[Gap]
    commands: list[list[str]]
    consumers: dict[str, list[str]]  # each consumer that the gaps hold up, and in which partitions


def backfill(workspace: Workspace, partition: str, assets: Sequence[str] = ()) -> Plan:
    """What is not usable in the range, for the assets and their ancestors or else for all."""
    keys, now = partitions.expand(partition), workspace.now()
    consumers = workspace.config.consumers
    with workspace.ledger.read() as db:
        datasets = catalog.all_datasets(db)
        held = [one for dataset in _in_scope(db, datasets, assets) for one in _held(db, dataset, keys, now)]
        slots = [(one.asset, one.decided_by) for one in held if datasets[one.asset].kind == "source"]
        stale = any(record.is_stale for record in standing_records(db, slots))
        names = {name for one in consumers.values() for name in (*one.needs, *one.produces)}
        ids = {name: found.id if (found := catalog.find(db, name)) else name for name in names}
    gaps = [
        Gap(one.asset, one.partition, _PROBLEMS.get(one.state, one.state.lower()), one.reason) for one in held
    ]
    gaps.sort(key=lambda gap: (gap.partition, gap.asset))

    # Consumers and datasets in one graph, so that a gap is followed through chains.
    feeds = children_of(
        {f"consumer {name}": [ids[need] for need in one.needs] for name, one in consumers.items()}
    )
    feeds |= {f"consumer {name}": [ids[made] for made in one.produces] for name, one in consumers.items()}
    by_key: dict[str, list[Dataset]] = defaultdict(list)
    for gap in gaps:
        by_key[gap.partition].append(datasets[gap.asset])
    affected: dict[str, list[str]] = defaultdict(list)
    for key in keys:
        reached = reachable(feeds, [one.id for one in (*by_key.get(key, ()), *by_key.get(UNPARTITIONED, ()))])
        for name in consumers:
            if f"consumer {name}" in reached:
                affected[name].append(key)

    produced = {ids[made] for one in consumers.values() for made in one.produces}
    commands = (
        _commands(workspace, datasets, by_key, produced, stale)
        if datasets
        else [workspace.command("build", partition=partitions.span(keys))]
    )
    if affected or any(gap.asset in produced for gap in gaps):
        commands.append(workspace.command("dispatch", "--retry-failed", partition=partitions.span(keys)))
    if not datasets:
        gaps = [Gap("*", key, "missing", "the ledger is empty") for key in keys]
    return Plan(keys, gaps, commands, dict(affected))


def _in_scope(db: Connection, datasets: dict[str, Dataset], assets: Sequence[str]) -> list[Dataset]:
    states = tables.states.c
    known = select(states.asset).distinct().where(KNOWN)
    ever = {row.asset for row in fetch(db, known)}
    by_partition = {row.asset for row in fetch(db, known.where(states.partition != UNPARTITIONED))}
    named = {catalog.require(db, name).id for name in assets}
    wanted = reachable({one.id: one.parents for one in datasets.values()}, named) if named else set(datasets)

    def is_expected(dataset: Dataset) -> bool:
        """A source that nothing tests is not missing, nor is a table that another job builds whole."""
        if dataset.id in named or dataset.id in (by_partition if dataset.partitioned else ever):
            return True
        return dataset.has_build and (not by_partition or (bool(named) and dataset.id not in ever))

    return [dataset for dataset in datasets.values() if dataset.id in wanted and is_expected(dataset)]


def _held(db: Connection, dataset: Dataset, keys: list[str], now: str) -> list[Answer]:
    keys = keys if dataset.partitioned else [UNPARTITIONED]
    coverage = coverage_of(db, dataset, keys)
    return [found for key in keys if not (found := answer(coverage, key, now)).usable]


def _commands(
    workspace: Workspace,
    datasets: dict[str, Dataset],
    by_key: dict[str, list[Dataset]],
    produced: set[str],
    stale: bool,
) -> list[list[str]]:
    """Outside producers first. Then a build for each stretch of like gaps, between those of whole tables."""
    outside: dict[str, list[str]] = defaultdict(list)
    selections: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for key, held in by_key.items():
        for dataset in held:
            if dataset.kind == EXTERNAL and dataset.id not in produced:
                outside[dataset.id].append(key)
        if key != UNPARTITIONED:
            selections[_selectors(held)].append(key)
    days = {one.id for key, held in by_key.items() if key != UNPARTITIONED for one in held}
    below_days = reachable(children_of({one.id: one.parents for one in datasets.values()}), days)
    whole = by_key.get(UNPARTITIONED, [])
    builds = [
        (UNPARTITIONED, _selectors(one for one in whole if one.id not in below_days)),
        *sorted((span, names) for names, keys in selections.items() for span in partitions.spans(keys)),
        (UNPARTITIONED, _selectors(one for one in whole if one.id in below_days)),
    ]
    reports = [
        workspace.command("dataset", step, asset, partition=span)
        for asset, keys in outside.items()
        for span in partitions.spans(keys)
        for step in ("begin", "ready")
    ]
    freshness, sources = ([["dbt", "source", "freshness"]], SOURCES_OPTION) if stale else ([], ())
    return (
        reports
        + freshness
        + [
            workspace.command("build", *sources, "--", "--select", *names, partition=span)
            for span, names in builds
            if names
        ]
    )


def _selectors(datasets: Iterable[Dataset]) -> tuple[str, ...]:
    return tuple(sorted({one.selector for one in datasets if one.kind != EXTERNAL}))
