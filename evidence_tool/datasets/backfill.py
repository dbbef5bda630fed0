"""A plan to mend a range of partitions. Making it changes nothing."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, select

from evidence_tool.common import partitions
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets import catalog
from evidence_tool.datasets.answers import Answer, answer
from evidence_tool.datasets.catalog import EXTERNAL, Dataset
from evidence_tool.datasets.coverage import coverage_of
from evidence_tool.datasets.states import State
from evidence_tool.store import tables
from evidence_tool.store.ledger import fetch
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import children_of, reachable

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
        _commands(workspace, by_key, produced)
        if datasets
        else [workspace.command("build", *_option(partition))]
    )
    if affected or any(gap.asset in produced for gap in gaps):
        commands.append(workspace.command("dispatch", *_option(partitions.span(keys)), "--retry-failed"))
    if not datasets:
        gaps = [Gap("*", key, "missing", "the ledger is empty") for key in keys]
    return Plan(keys, gaps, commands, dict(affected))


def _in_scope(db: Connection, datasets: dict[str, Dataset], assets: Sequence[str]) -> list[Dataset]:
    states = tables.states.c
    known = select(states.asset).distinct().where((states.settled != "NONE") | states.producers.is_not(None))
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


def _option(span: str) -> tuple[str, ...]:
    return () if span == UNPARTITIONED else ("--partition", span)


def _commands(workspace: Workspace, by_key: dict[str, list[Dataset]], produced: set[str]) -> list[list[str]]:
    """Outside producers first, then what has no partition, then a build for each stretch of like gaps."""
    outside: dict[str, list[str]] = defaultdict(list)
    selections: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for key, held in by_key.items():
        for dataset in held:
            if dataset.kind == EXTERNAL and dataset.id not in produced:
                outside[dataset.id].append(key)
        if selectors := tuple(sorted({one.selector for one in held if one.kind != EXTERNAL})):
            selections[selectors].append(key)
    reports = [
        workspace.command("dataset", step, asset, *_option(span))
        for asset, keys in outside.items()
        for span in partitions.spans(keys)
        for step in ("begin", "ready")
    ]
    builds = [(span, selectors) for selectors, keys in selections.items() for span in partitions.spans(keys)]
    builds.sort(key=lambda build: (build[0] != UNPARTITIONED, build[0]))
    return reports + [
        workspace.command("build", *_option(span), "--", "--select", *names) for span, names in builds
    ]
