"""All that is known of one asset at one partition, and what to do next."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection

from evidence_tool.artifacts.model import Exposure
from evidence_tool.common import partitions
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets import catalog
from evidence_tool.datasets.answers import Answer, answer_from, worst_standing
from evidence_tool.datasets.backfill import SOURCES_OPTION
from evidence_tool.datasets.catalog import EXTERNAL, Dataset
from evidence_tool.datasets.coverage import coverage_of
from evidence_tool.datasets.triggers import Trigger, triggers_where
from evidence_tool.datasets.waivers import Waiver, waivers_where
from evidence_tool.lineage.reach import Reach
from evidence_tool.review.causes import Cause, Causes, record_behind
from evidence_tool.review.relations import Relations
from evidence_tool.review.trust import Graph, metric_nodes
from evidence_tool.store import tables
from evidence_tool.store.archive import attempts
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import children_of, reachable
from evidence_tool.verdict.record import Decision, Record
from evidence_tool.verdict.wording import why


class Attempt(Struct):
    run_id: str
    finished_at: datetime
    decision: Decision | None
    reason: str


class Explanation(Struct):
    dataset: Dataset
    answer: Answer
    record: Record | None
    upstream: list[Cause]
    other_attempts: list[Attempt]
    waivers: list[Waiver]
    relied_on_by: list[Trigger]
    metrics: list[str] | None  # None where no semantic model was at hand
    exposures: list[str]
    next_command: list[str]


def explain(
    workspace: Workspace,
    asset: str,
    partition: str | None = None,
    *,
    graph: Graph | None = None,
    exposures: Sequence[Exposure] = (),
) -> Explanation:
    """With a lineage `graph` and the project's `exposures`, it also names those that read the asset."""
    key, now = partitions.single(partition), workspace.now()
    with workspace.ledger.read() as db:
        dataset, datasets = catalog.require(db, asset), catalog.all_datasets(db)
        standing = worst_standing(coverage_of(db, dataset, [key]), key, now)
        record = record_behind(db, standing)
        upstream = Causes(db, now).above(record.failed_ancestors + record.waived_ancestors if record else [])
        others = [one for one in attempts(db, dataset.id, standing.partition) if one != record]
        columns = tables.waivers.c
        waivers = waivers_where(db, columns.asset == dataset.id, columns.partition == standing.partition)
        triggers = _relying(db, dataset.id, standing.partition, key)
    below = reachable(children_of({one.id: one.parents for one in datasets.values()}), [dataset.id])
    metrics = _metrics_reading(graph, Relations(datasets.values()), below) if graph else None
    answer = answer_from(standing, key, now)
    return Explanation(
        dataset,
        answer,
        record,
        upstream,
        [Attempt(one.run_id, one.finished_at, one.downstream_decision, why(one)) for one in others],
        waivers,
        triggers,
        metrics,
        [
            one.name
            for one in exposures
            if any(_is_affected(parent, below, metrics or []) for parent in one.parents)
        ],
        _next_command(
            workspace, dataset, answer, record, [one for one in upstream if one.verdict == "blocked"]
        ),
    )


def _relying(db: Connection, asset: str, stored_key: str, asked_key: str) -> list[Trigger]:
    """A dimension's one record serves every day, so only the triggers of the day asked about are listed."""
    return [
        trigger
        for trigger in triggers_where(db, tables.triggers.c.kind == "consumer")
        if any((one.asset, one.partition) == (asset, stored_key) for one in trigger.relied_on)
        and (asked_key == UNPARTITIONED or partitions.overlap(trigger.partition, asked_key))
    ]


def _metrics_reading(graph: Graph, relations: Relations, assets: set[str]) -> list[str]:
    reach = Reach(graph, UNPARTITIONED)
    return [
        node["name"]
        for node in metric_nodes(graph)
        if any(one.id in assets for table in reach.of(node["id"]).tables for one in relations.matching(table))
    ]


def _is_affected(node_id: str, assets: set[str], metrics: list[str]) -> bool:
    return node_id in assets or (node_id.startswith("metric.") and node_id.split(".", 2)[-1] in metrics)


def _next_command(
    workspace: Workspace, dataset: Dataset, answer: Answer, record: Record | None, roots: list[Cause]
) -> list[str]:
    key = answer.partition
    if answer.state == "PENDING":
        return workspace.command("gate", dataset.id, "--wait", "30m", partition=key)
    if answer.verdict in ("release", "note"):
        return workspace.command(
            *(["dispatch"] if workspace.config.consumers else ["gate", dataset.id]), partition=key
        )
    if roots:
        return workspace.command("explain", roots[0].asset, partition=roots[0].partition)
    if dataset.kind == EXTERNAL:
        return workspace.command("backfill", dataset.id, "--partition", key)
    sources = SOURCES_OPTION if record and record.is_stale else ()
    return workspace.command("build", *sources, "--", "--select", f"{dataset.selector}+", partition=key)
