"""What the auditor's report shows: assets and metrics by partition, waivers, and the result of `verify`."""

from collections.abc import Hashable, Iterator
from typing import Any, Generic, TypeVar

from msgspec import Struct
from sqlalchemy import Connection, select

from evidence_tool.common import limits, partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED, Grain
from evidence_tool.common.times import brief
from evidence_tool.datasets.answers import Verdict, answer_from, worst_standing
from evidence_tool.datasets.catalog import Dataset, all_datasets
from evidence_tool.datasets.coverage import coverage_of
from evidence_tool.datasets.journal import KNOWN, load_standings
from evidence_tool.datasets.states import Standing
from evidence_tool.datasets.waivers import waivers_where
from evidence_tool.lineage.reach import Reach
from evidence_tool.review.causes import check_lines
from evidence_tool.review.trust import Graph, Trustee, metric_nodes
from evidence_tool.store import tables
from evidence_tool.store.archive import standing_records
from evidence_tool.store.ledger import fetch
from evidence_tool.store.verify import Verification, verify
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.record import Record

T = TypeVar("T", bound=Hashable)

DEFAULT_PARTITIONS = 120


class Pool(Generic[T]):
    """Numbers each distinct value, so that the page holds it once."""

    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}

    def __call__(self, value: T) -> int:
        return self.numbers.setdefault(value, len(self.numbers))


class Cell(Struct, array_like=True):
    """One asset at one partition. Each `int` but `rows` is a number in the report's `values`."""

    verdict: Verdict
    reason: int
    facts: int
    checks: list[int] = []
    finished_at: str | None = None
    rows: int | None = None
    null_rate: float | None = None


class Row(Struct):
    id: str
    name: str
    kind: str
    namespace: str
    owner: str | None
    description: str
    partitioned: bool
    cells: list[Cell | None]  # by `keys`; only one where it is not partitioned; None for no evidence


class Report(Struct):
    title: str
    written_at: str
    keys: list[str]
    assets: list[Row]
    metrics: list[dict[str, Any]] | None  # None where no semantic model was at hand
    waivers: list[dict[str, Any]]
    verification: Verification
    values: list[Any]


def report(workspace: Workspace, partition: str | None = None, graph: Graph | None = None) -> Report:
    """The report for a range, or by default the last 120 partitions. `graph` adds metric trust."""
    now, pool = workspace.now(), Pool[Any]()
    with workspace.ledger.read() as db:
        datasets = all_datasets(db)
        if not datasets:
            raise EvidenceError(
                f"The ledger {workspace.ledger.name} is empty. Run `evidence_tool generate` first."
            )
        keys = _stored_keys(db) if partition is None else partitions.expand(partition)
        metrics = metric_nodes(graph) if graph else []
        if len(keys) * (len(datasets) + len(metrics)) > limits.REPORT_CELLS:
            raise EvidenceError(
                f"The report would be over the limit of {limits.REPORT_CELLS:,} cells. Shorten --partition."
            )
        rows = []
        for number, dataset in enumerate(datasets.values(), 1):
            workspace.progress(f"Reading asset {number:,} of {len(datasets):,}")
            cells = list(_cells(db, dataset, keys if dataset.partitioned else [UNPARTITIONED], now, pool))
            if dataset.has_build or any(cells):
                described = (dataset.kind, dataset.namespace, dataset.owner, dataset.description.strip())
                rows.append(Row(dataset.id, dataset.name, *described, dataset.partitioned, cells))
        trusted = _metrics(workspace, Trustee(db, now), graph, keys, pool) if graph else None
        waivers = _waivers(db, keys, now)
        has_runs = bool(fetch(db, select(tables.runs.c.position).limit(1)))
    title = (
        ", ".join(sorted({one.id.split(".")[1] for one in datasets.values() if one.has_build})[:3])
        or "Datasets"
    )
    verification = verify(workspace) if has_runs else Verification()
    return Report(title, brief(now), keys, rows, trusted, waivers, verification, list(pool.numbers))


def _stored_keys(db: Connection) -> list[str]:
    """Every period from the first stored to the last, so that a missing one shows. Then other keys."""
    states = tables.states.c
    flexible = select(tables.datasets.c.id).where(tables.datasets.c.partitioned)
    stored = {
        key
        for (key,) in fetch(db, select(states.partition).distinct().where(KNOWN, states.asset.in_(flexible)))
    }
    periods = [period for key in stored if (period := partitions.period_of(key))]
    keys = []
    if periods:
        grains = {period.grain for period in periods}
        grain: Grain = "day" if grains & {"day", "hour"} else "month" if "month" in grains else "year"
        first = partitions.period_at(min(period.start for period in periods), grain)
        last = partitions.period_at(max(period.start for period in periods), grain)
        recent = (last.shifted(-steps) for steps in reversed(range(DEFAULT_PARTITIONS)))
        keys = [period.key for period in recent if period >= first]
    others = sorted(key for key in stored if not partitions.period_of(key))
    return keys + others[-DEFAULT_PARTITIONS:] or [UNPARTITIONED]


def _cells(
    db: Connection, dataset: Dataset, keys: list[str], now: str, pool: Pool[Any]
) -> Iterator[Cell | None]:
    coverage = coverage_of(db, dataset, keys)
    standings = [worst_standing(coverage, key, now) for key in keys]
    slots = [(one.asset, one.partition) for one in standings if one.basis == "evidence" and not one.producers]
    records = {record.partition_key: record for record in standing_records(db, slots)}
    for key, standing in zip(keys, standings, strict=True):
        is_blank = standing.state(now) == "NONE" and standing.partition == key
        yield None if is_blank else _cell(standing, key, records.get(standing.partition), now, pool)


def _cell(standing: Standing, key: str, record: Record | None, now: str, pool: Pool[Any]) -> Cell:
    answer = answer_from(standing, key, now)
    if record is None:
        return Cell(answer.verdict, pool(answer.reason), pool((("State", answer.state),)))
    facts = (
        ("State", answer.state),
        ("Decision", record.downstream_decision),
        ("Reason codes", ", ".join(record.reason_codes)),
        ("Next", record.next_action),
        ("Run", record.run_id),
        ("Git commit", record.git_sha),
        ("Data release", record.data_release_id),
        ("Snapshot", record.lakehouse_snapshot_id),
    )
    checks = [pool((line.name, line.status, line.summary)) for line in check_lines(record)]
    cell = Cell(answer.verdict, pool(answer.reason), pool(facts), checks, brief(record.finished_at))
    if record.partition_key == key:
        cell.rows, cell.null_rate = record.output_row_count, _worst_null_rate(record)
    return cell


def _worst_null_rate(record: Record) -> float | None:
    measured = [check.measurements.get("rates") for check in record.checks if check.measurements]
    return max(
        (
            rate
            for rates in measured
            if isinstance(rates, dict)
            for rate in rates.values()
            if rate is not None
        ),
        default=None,
    )


def _metrics(
    workspace: Workspace, trustee: Trustee, graph: Graph, keys: list[str], pool: Pool[Any]
) -> list[dict[str, Any]]:
    rows = [
        {"id": node["id"], "name": node["name"], "label": node["label"], "cells": []}
        for node in metric_nodes(graph)
    ]
    for key in keys:
        workspace.progress(f"Judging the metrics for {key}")
        reach = Reach(graph, key)
        for row in rows:
            row["cells"].append(pool(trustee.of_node(reach, row["id"], key)))
    return rows


def _waivers(db: Connection, keys: list[str], now: str) -> list[dict[str, Any]]:
    shown = {UNPARTITIONED, *keys, *(outer for key in keys for outer in partitions.enclosing(key))}
    waivers = [
        one
        for one in waivers_where(db)
        if one.partition in shown or not set(keys).isdisjoint(partitions.enclosing(one.partition))
    ]
    standings = load_standings(db, ((one.asset, one.partition) for one in waivers))
    last = {(one.asset, one.partition): one for one in waivers}
    rows = []
    for waiver in waivers:
        standing = standings[slot := (waiver.asset, waiver.partition)]
        in_force = last[slot] is waiver and standing.run_id == waiver.run_id and standing.waived(now)
        times = {"at": brief(waiver.at), "until": waiver.until and brief(waiver.until)}
        told = {field: getattr(waiver, field) for field in ("asset", "partition", "by", "reason", "run_id")}
        rows.append(told | times | {"in_force": in_force})
    return rows
