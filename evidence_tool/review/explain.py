"""All that is known of one asset at one partition, and what to do next."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from evidence_tool.artifacts.model import Exposure
from evidence_tool.artifacts.project import find_target_dir
from evidence_tool.common import partitions
from evidence_tool.datasets.answers import Answer, answer_from
from evidence_tool.datasets.causes import Cause, Causes
from evidence_tool.datasets.column_reach import ColumnReach
from evidence_tool.datasets.gate import is_reader
from evidence_tool.datasets.promoted import CopyStatus, PromotedCopies
from evidence_tool.datasets.readers import Readers
from evidence_tool.datasets.trust import Graph
from evidence_tool.datasets.waivers import Waiver, as_waiver, waivers_of
from evidence_tool.review.next_steps import advice_for, commands_for, commands_for_reader
from evidence_tool.store import facts
from evidence_tool.store.triggers import Trigger, relying_on
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.definitions import Dataset, Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.facts import Measured, Work
from evidence_tool.verdict.keys import WHOLE, covers
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.record import Check, Decision, Record
from evidence_tool.verdict.wording import describe_reason, describe_restatement, short_name, why


class Attempt(Struct):
    run_id: str
    finished_at: datetime
    decision: Decision | None
    reason: str


class Explanation(Struct):
    dataset: Dataset
    answer: Answer
    record: Record | None = None  # the newest, which says what was known then
    upstream: list[Cause] = []
    other_attempts: list[Attempt] = []
    waivers: list[Waiver] = []
    relied_on_by: list[Trigger] = []
    metrics: list[str] | None = None  # None where no semantic model was at hand
    exposures: list[str] = []
    next_command: list[str] = []  # the first of `commands`
    commands: list[list[str]] = []  # which fix it, and what it blocks
    advice: str | None = None
    findings: dict[str, list[str]] = {}  # each reason code as things stand now, with what is behind it
    checks: list[Check] = []  # as they stand now
    target: str | None = None  # the dbt target of the record's run, and who recorded that
    recorded_by: str | None = None
    archive: str | None = None  # where the record's file is, if its run was pruned
    profile: Measured | None = None  # of its rows as they are now
    restated: str | None = None  # how they differ from the version before
    promoted: CopyStatus | None = None  # for an asset that policy promotes
    failed_columns: list[str] = []  # where every failure is confined to columns: as asset.column
    metrics_reached: list[str] | None = None  # and then those of `metrics` that read what they spoil


def explain(
    workspace: Workspace,
    asset: str,
    partition: str | None = None,
    *,
    graph: Graph | None = None,
    exposures: Sequence[Exposure] = (),
    as_of: datetime | None = None,
    target_dir: Path | str | None = None,
) -> Explanation:
    """`asset` may also be `exposure:NAME` or `metric:NAME`.

    `graph` and `exposures` default to those on record. The models' SQL is read from `target_dir`, or from the
    project's, where a failure is confined to columns.
    """
    key = partitions.single(partition)
    with reading(workspace, as_of) as view:
        readers = Readers(view, graph, exposures)
        if is_reader(asset):
            told = _of_reader(workspace, view, readers, asset.strip(), key)
        else:
            told = _of_dataset(workspace, view, readers, view.require(asset), key)
            reach = ColumnReach(view, Path(target_dir or find_target_dir(workspace.project_dir)))
            _add_columns(told, view.evaluator.answer(told.dataset.id, key), readers, reach)
    if not told.commands:
        if told.answer.usable and told.promoted and told.promoted.behind:
            told.commands = [workspace.command("promote", told.dataset.id, partition=key)]
        elif told.answer.usable and workspace.config.consumers:
            told.commands = [workspace.command("dispatch", partition=key)]
        else:
            told.commands = [workspace.command("gate", told.dataset.id, partition=key)]
    told.next_command = told.commands[0]
    return told


def _of_reader(workspace: Workspace, view: LedgerView, readers: Readers, name: str, key: str) -> Explanation:
    causes, (answer,) = readers.trust(name, key).causes, readers.answers(name, [key], strict=False)
    kind, _, own = name.partition(":")
    told = Explanation(Dataset(name, own, "", kind.lower()), answer, upstream=list(causes), metrics=[])
    told.commands = commands_for_reader(workspace, view, causes, key)
    return told


def _of_dataset(
    workspace: Workspace, view: LedgerView, readers: Readers, definition: Definition, key: str
) -> Explanation:
    asset, evaluation = definition.id, view.evaluator.answer(definition.id, key)
    told = Explanation(definition.dataset, answer_from(evaluation, key), view.record_of(evaluation))
    told.archive = facts.archive_of(view.db, told.record.run_id) if told.record else None
    told.upstream = Causes(view.evaluator).above(evaluation)
    told.other_attempts = _other_attempts(view, evaluation, told.record)
    told.waivers = [
        as_waiver(waiver)
        for waiver in waivers_of(view, [asset])
        if covers(waiver.keys[0], evaluation.partition_key)
    ]
    told.relied_on_by = _relying(view, definition, evaluation.decided_by, key)
    below = reachable(view.graph.children, [asset])
    told.metrics = readers.metrics_reading(below) if readers.graphs else None
    told.exposures = readers.exposures_reading(below, told.metrics or [])
    told.promoted = PromotedCopies(view).status(definition, key)
    if evaluation.pending_since:
        return told
    codes = [code for code in evaluation.reason_codes if code in REASONS]
    told.checks, told.findings = (
        evaluation.checks,
        {code: describe_reason(evaluation, code) for code in codes},
    )
    told.profile, told.restated = evaluation.version, describe_restatement(evaluation.version)
    told.advice = advice_for(evaluation, told.upstream)
    if evaluation.evidence and (run := facts.run_of(view.db, evaluation.evidence.work, definition.project)):
        told.target, told.recorded_by = run[0].target, run[1]
    told.commands = commands_for(workspace, view, evaluation, key)
    return told


def _add_columns(told: Explanation, evaluation: Evaluation, readers: Readers, reach: ColumnReach) -> None:
    taints = [*evaluation.faults, *evaluation.upstream]
    if taints and all(taint.failure.columns and taint.scope == "rows" for taint in taints):
        failures = {taint.failure for taint in taints}
        told.failed_columns = sorted(
            {f"{short_name(failure.asset)}.{name}" for failure in failures for name in failure.columns}
        )
        if told.metrics:
            told.metrics_reached = readers.metrics_reached(failures, reach, told.metrics)


def _other_attempts(view: LedgerView, evaluation: Evaluation, standing: Record | None) -> list[Attempt]:
    """Every other record of the partition, oldest first."""
    key = evaluation.decided_by
    works = [
        fact
        for fact in view.facts_about([evaluation.asset], Work)
        if isinstance(fact, Work) and key in fact.keys
    ]
    records = [view.records.of_work(work, key) for work in {work.run_id: work for work in works}.values()]
    others = sorted(
        (record for record in records if record and record != standing), key=lambda record: record.finished_at
    )
    return [
        Attempt(record.run_id, record.finished_at, record.downstream_decision, why(record))
        for record in others
    ]


def _relying(view: LedgerView, definition: Definition, stored_key: str, asked_key: str) -> list[Trigger]:
    """A dimension's one record serves every day, so only the triggers of the day asked about are listed."""
    ids = (*definition.former_ids, definition.id)
    return [
        trigger
        for trigger in relying_on(view.db, ids)
        if any(reliance.asset in ids and reliance.partition == stored_key for reliance in trigger.relied_on)
        and (asked_key == WHOLE or partitions.overlap(trigger.partition, asked_key))
        and trigger.changed_at <= (view.recorded_by or trigger.changed_at)
    ]
