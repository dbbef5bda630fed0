"""What the auditor's report shows: assets and metrics by partition, waivers, and the result of `verify`."""

from collections.abc import Hashable, Iterator
from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct

from evidence_tool.common import limits, partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED, Grain
from evidence_tool.common.times import format_time
from evidence_tool.datasets.answers import answer_from
from evidence_tool.datasets.causes import check_lines
from evidence_tool.datasets.trust import Graph, TrustEvaluator, metric_nodes, recorded_graphs
from evidence_tool.datasets.waivers import waivers_of
from evidence_tool.lineage.reach import Reach
from evidence_tool.store import archive, states
from evidence_tool.store.verify import Verification, verify
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation, Verdict
from evidence_tool.verdict.facts import NEVER
from evidence_tool.verdict.judge import next_action, row_count
from evidence_tool.verdict.record import Check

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


def report(
    workspace: Workspace,
    partition: str | None = None,
    graph: Graph | None = None,
    *,
    as_of: datetime | None = None,
) -> Report:
    """The report for a range, or by default the last 120 partitions.

    `graph` defaults to the metrics on record.
    """
    pool = Pool[Any]()
    with reading(workspace, as_of) as view:
        definitions = view.definitions()
        if not definitions:
            raise EvidenceError(
                f"The ledger {workspace.ledger.name} is empty. Run `evidence_tool generate` first."
            )
        keys = _stored_keys(view) if partition is None else partitions.expand(partition)
        graphs = [graph] if graph else recorded_graphs(view)
        if (
            len(keys) * (len(definitions) + sum(len(metric_nodes(own)) for own in graphs))
            > limits.REPORT_CELLS
        ):
            raise EvidenceError(
                f"The report would be over the limit of {limits.REPORT_CELLS:,} cells. Shorten --partition."
            )
        rows = []
        for number, definition in enumerate(definitions.values(), 1):
            workspace.progress(f"Reading asset {number:,} of {len(definitions):,}")
            dataset = definition.dataset
            cells = list(_cells(view, definition, keys if dataset.partitioned else [UNPARTITIONED], pool))
            if (dataset.has_build and not definition.retired) or any(cells):
                described = (dataset.kind, dataset.namespace, dataset.owner, dataset.description.strip())
                rows.append(Row(dataset.id, dataset.name, *described, dataset.partitioned, cells))
        trusted = (
            [row for own in graphs for row in _metrics(workspace, TrustEvaluator(view), own, keys, pool)]
            if graphs
            else None
        )
        waivers, has_runs = _waivers(view, keys), archive.has_runs(view.db)
    projects = {known.id.split(".")[1] for known in definitions.values() if known.dataset.has_build}
    verification = verify(workspace) if has_runs else Verification()
    return Report(
        ", ".join(sorted(projects)[:3]) or "Datasets",
        format_time(view.now),
        keys,
        rows,
        trusted,
        waivers,
        verification,
        list(pool.numbers),
    )


def _stored_keys(view: LedgerView) -> list[str]:
    """Every period from the first stored to the last, so that a missing one shows. Then other keys."""
    assets = [asset for asset, known in view.definitions().items() if known.dataset.partitioned]
    stored = (
        {key for asset in assets for key in view.keys_of(asset)}
        if view.recorded_by
        else states.distinct_keys(view.db, assets)
    )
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
    view: LedgerView, definition: Definition, keys: list[str], pool: Pool[Any]
) -> Iterator[Cell | None]:
    view.evaluator.knowledge.forget_facts()
    view.evaluator.knowledge.load([definition.id], keys)
    for key in keys:
        evaluation = view.evaluator.answer(definition.id, key)
        is_blank = evaluation.state == "NONE" and evaluation.decided_by == key
        yield None if is_blank else _cell(view, definition, evaluation, key, pool)


def _cell(
    view: LedgerView, definition: Definition, evaluation: Evaluation, key: str, pool: Pool[Any]
) -> Cell:
    answer, record = answer_from(evaluation, key), view.record_of(evaluation)
    if record is None:
        return Cell(answer.verdict, pool(answer.reason), pool((("State", answer.state),)))
    codes = evaluation.reason_codes
    facts = (
        ("State", answer.state),
        ("Decision", evaluation.decision),
        ("Reason codes", ", ".join(codes)),
        ("Next", None if evaluation.status == "passed" else next_action(codes, evaluation.checks)),
        ("Run", record.run_id),
        ("Git commit", record.git_sha),
        ("Data release", record.data_release_id),
        ("Snapshot", record.lakehouse_snapshot_id),
    )
    checks = [pool((line.name, line.status, line.summary)) for line in check_lines(evaluation.checks)]
    cell = Cell(answer.verdict, pool(answer.reason), pool(facts), checks, format_time(record.finished_at))
    # A table with no partitions is charted with what each day's run measured.
    own = view.evaluator.facts_at(definition.id, evaluation.partition_key)
    if own.key == key:
        measured = [result.check for result in own.results.values()]
        cell.rows, cell.null_rate = (
            row_count(measured, key, definition.partition_column),
            _worst_null_rate(measured),
        )
    return cell


def _worst_null_rate(checks: list[Check]) -> float | None:
    measured = [check.measurements.get("rates") for check in checks if check.measurements]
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
    workspace: Workspace, evaluator: TrustEvaluator, graph: Graph, keys: list[str], pool: Pool[Any]
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [
        {"id": node["id"], "name": node["name"], "label": node["label"], "cells": []}
        for node in metric_nodes(graph)
    ]
    for key in keys:
        workspace.progress(f"Judging the metrics for {key}")
        reach = Reach(graph, key)
        for row in rows:
            row["cells"].append(pool(evaluator.of_node(reach, row["id"], key)))
    return rows


def _waivers(view: LedgerView, keys: list[str]) -> list[dict[str, Any]]:
    shown = {UNPARTITIONED, *keys, *(outer for key in keys for outer in partitions.enclosing(key))}
    rows = []
    for waiver in waivers_of(view, view.definitions()):
        if waiver.partition in shown or not set(keys).isdisjoint(partitions.enclosing(waiver.partition)):
            grant = view.evaluator.answer(waiver.asset, waiver.partition).waiver
            in_force = grant is not None and (grant.by, grant.reason, grant.until) == (
                waiver.by,
                waiver.reason,
                waiver.until or NEVER,
            )
            times = {"at": format_time(waiver.at), "until": waiver.until and format_time(waiver.until)}
            told = {
                field: getattr(waiver, field) for field in ("asset", "partition", "by", "reason", "run_id")
            }
            rows.append(told | times | {"in_force": in_force})
    return rows
