"""Records: what the evaluator says, as a run is recorded, of each asset and partition that it worked on."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.artifacts.model import FRESHNESS, Run
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.facts import Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.reasons import REASONS, STALE_REMEDY
from evidence_tool.verdict.record import ANALYTICS, LAKEHOUSE, Check, Record, report_path
from evidence_tool.verdict.snapshots import SnapshotLogs, Snapshots

Slot = tuple[str, str]  # an asset, and one of its partitions

_STARTED, _FINISHED = attrgetter("started"), attrgetter("at")
_ROW_COUNTS = ("output_rows", "actual_rows", "rows", "profiled_rows")


class Context(Struct, frozen=True):
    """What a record says beside the evaluation."""

    run_id: str
    keys: list[str] = []
    dry_run: bool = False
    snapshot_logs: SnapshotLogs = {}
    git_sha: str | None = None
    trace_id: str | None = None
    data_release_id: str | None = None


def works_by_slot(works: Iterable[Work]) -> dict[Slot, list[Work]]:
    """A run's works, for each asset and partition that gets a record, in the records' order."""
    found: dict[Slot, list[Work]] = {}
    for work in works:
        for key in work.keys:
            found.setdefault((work.asset, key), []).append(work)
    return dict(sorted(found.items()))


def next_action(reason_codes: Sequence[str], checks: Iterable[Check]) -> str:
    is_stale = any(check.kind == FRESHNESS and check.status == "failed" for check in checks)
    return STALE_REMEDY if is_stale else REASONS[reason_codes[0]].remedy


class RecordWriter:
    def __init__(self, run: Run, context: Context, stored: Callable[[Work, str], Record | None]) -> None:
        """`stored` gives the record that an earlier work has for a key."""
        self._run, self._context, self._stored = run, context, stored
        self._snapshots = Snapshots(run.project, context.snapshot_logs)
        snapshot = self._snapshots.newest(run.finished)
        lakehouse = self._dependency(LAKEHOUSE, available=snapshot is not None)
        lakehouse.lakehouse_snapshot_id = snapshot
        analytics = self._dependency(ANALYTICS, available=run.project.metric_count > 0)
        if run.project.metric_count:
            analytics.semantic_metric_count = run.project.metric_count
            analytics.dbt_invocation_id = run.invocations[-1].id
        self.dependencies = {"analytics": analytics, "lakehouse": lakehouse}

    @property
    def missing_dependencies(self) -> tuple[str, ...]:
        return tuple(name for name, record in self.dependencies.items() if record.status != "passed")

    def record(self, evaluation: Evaluation, works: list[Work]) -> Record:
        """`works` are this run's, for the evaluation's asset and partition."""
        asset, evidence = self._run.project.assets[works[0].asset], evaluation.evidence
        assert evidence
        record, attempt = self._blank(asset.id, evaluation.partition_key), evidence.attempt
        record.status, record.downstream_decision = evaluation.status, evaluation.decision
        if self._context.dry_run and evaluation.decision != "block":
            record.downstream_decision = "dry_run_only"
        record.reason_codes, record.changed_effects = evaluation.reason_codes, evaluation.changed_effects
        record.checks, record.missing_checks = evaluation.checks, evaluation.missing_checks
        if record.status != "passed":
            record.next_action = next_action(record.reason_codes, record.checks)
            record.failed_ancestors = evaluation.failed_ancestors
        if evaluation.waived_upstream:
            record.waived_ancestors = evaluation.waived_ancestors
        record.started_at, record.finished_at = min(map(_STARTED, works)), max(map(_FINISHED, works))
        record.relation, record.sample_path = asset.relation, asset.sample_path
        record.model_checksum = attempt.checksum if attempt else asset.checksum  # the code that built it
        record.dbt_invocation_id = evidence.work.invocation
        record.semantic_metric_count = self._run.project.metric_count or None
        earlier = None
        if attempt and attempt.build and attempt.run_id == record.run_id:
            record.build, record.dbt_invocation_id = attempt.build, attempt.invocation
        elif attempt and attempt.build:
            record.build = replace(attempt.build, from_run=attempt.run_id)
            earlier = self._stored(attempt, record.partition_key) if self._context.snapshot_logs else None
        record.input_row_count = row_count(
            record.checks, record.partition_key, asset.partition_column, ("input_rows",)
        )
        record.output_row_count = row_count(record.checks, record.partition_key, asset.partition_column)
        self._snapshots.fill(record, earlier)
        return record

    def _blank(self, asset_key: str, key: str) -> Record:
        context = self._context
        return Record(
            run_id=context.run_id,
            asset_key=asset_key,
            partition_key=key,
            status="skipped",
            reason_codes=[],
            started_at=self._run.invocations[0].started,
            finished_at=self._run.finished,
            report_path=report_path(context.run_id, asset_key, key),
            data_release_id=context.data_release_id,
            trace_id=context.trace_id,
            git_sha=context.git_sha,
        )

    def _dependency(self, asset_key: str, available: bool) -> Record:
        keys, name = self._context.keys, asset_key.partition(".")[2]
        record = self._blank(asset_key, keys[0] if len(keys) == 1 else WHOLE)
        record.status = "passed" if available else "skipped"
        record.reason_codes = [f"{name}_available" if available else f"{name}_not_available"]
        return record


def row_count(
    checks: Iterable[Check], key: str, partition_column: str | None, names: tuple[str, ...] = _ROW_COUNTS
) -> int | None:
    """A count that a check took of just the partition's rows."""
    whole = key == WHOLE or not partition_column
    for check in checks:
        if (
            check.measurements
            and (check.scope == "partition" or whole)
            and not (check.filtered or check.measured_partition)
        ):
            for name in names:
                if type(rows := check.measurements.get(name)) is int and rows >= 0:
                    return rows
    return None
