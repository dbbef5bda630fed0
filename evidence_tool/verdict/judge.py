"""The verdict: one record for each asset and partition that a run holds a result for."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct

from evidence_tool.artifacts.model import UNIT, Run
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.verdict import findings
from evidence_tool.verdict.carrying import carry_over
from evidence_tool.verdict.evidence import Evidence, gather
from evidence_tool.verdict.history import History
from evidence_tool.verdict.observed import observe, record_keys, sightings_by_node
from evidence_tool.verdict.policy import Rule, Terms, terms_for
from evidence_tool.verdict.reasons import REASONS, STALE_REMEDY
from evidence_tool.verdict.record import ANALYTICS, LAKEHOUSE, Record, report_path
from evidence_tool.verdict.snapshots import SnapshotLogs, Snapshots
from evidence_tool.verdict.upstream import Upstream, upstream_of

_ROW_COUNTS = ("output_rows", "actual_rows", "rows")


class Context(Struct, frozen=True):
    """What the verdict is told beside the run."""

    run_id: str
    keys: list[str] = []
    policy: Sequence[Rule] = ()
    dry_run: bool = False
    snapshot_logs: SnapshotLogs = {}
    git_sha: str | None = None
    trace_id: str | None = None
    data_release_id: str | None = None


def judge(run: Run, context: Context, history: History | None = None) -> list[Record]:
    """The run's records: assets by id and partition, then the optional dependencies."""
    history = history or History()
    by_node = sightings_by_node(run)
    caveats = findings.run_caveats(run)
    everywhere = findings.ownerless_findings(run, by_node).union(caveats)
    working_on = cache(lambda key: [one.id for one in run.invocations if one.worked_on(key)])
    terms: dict[str, Terms] = {}
    gathered: list[Evidence] = []
    for seen in observe(run, by_node):
        own = terms[seen.asset.id] = terms_for(seen.asset, context.policy)
        keys = record_keys(seen, context.keys, history) if own.partitioned else [UNPARTITIONED]
        gathered += gather(seen, keys, caveats, working_on)

    by_slot = {(one.asset.id, one.key): one for one in gathered}
    for slot, stored in history.records({slot: one.written_at for slot, one in by_slot.items()}).items():
        carry_over(by_slot[slot], stored)

    codes = [findings.own_findings(evidence) | everywhere for evidence in gathered]
    judged = [
        (one, findings.worst_effect(found, terms[one.asset.id]))
        for one, found in zip(gathered, codes, strict=True)
    ]
    ancestors = upstream_of(run.project, judged, terms, history)

    writer = _Writer(run, context)
    records = [
        writer.asset(evidence, found, upstream, terms[evidence.asset.id])
        for evidence, found, upstream in zip(gathered, codes, ancestors, strict=True)
    ]
    return [*records, *writer.dependencies.values()]


class _Writer:
    def __init__(self, run: Run, context: Context) -> None:
        self._run, self._context = run, context
        self._snapshots = Snapshots(run.project, context.snapshot_logs)
        snapshot = self._snapshots.newest(run.finished)
        lakehouse = self._dependency(LAKEHOUSE, available=snapshot is not None)
        lakehouse.lakehouse_snapshot_id = snapshot
        analytics = self._dependency(ANALYTICS, available=run.project.metric_count > 0)
        if run.project.metric_count:
            analytics.semantic_metric_count = run.project.metric_count
            analytics.dbt_invocation_id = run.invocations[-1].id
        self.dependencies = {"analytics": analytics, "lakehouse": lakehouse}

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
        record = self._blank(asset_key, keys[0] if len(keys) == 1 else UNPARTITIONED)
        record.status = "passed" if available else "skipped"
        record.reason_codes = [f"{name}_available" if available else f"{name}_not_available"]
        return record

    def asset(self, evidence: Evidence, codes: set[str], upstream: Upstream, terms: Terms) -> Record:
        asset = evidence.asset
        record = self._blank(asset.id, evidence.key)
        record.failed_ancestors, record.waived_ancestors = upstream
        record.missing_checks = findings.missing_checks(evidence.checks, terms)
        if upstream.failed:
            codes.add("upstream_failed")
        if upstream.waived:
            codes.add("upstream_waived")
        if record.missing_checks:
            codes.add("required_check_missing")
        for name in terms.required_dependencies:
            if self.dependencies[name].status != "passed":
                codes.update(self.dependencies[name].reason_codes)

        record.status, record.downstream_decision = findings.decide(codes, terms, self._context.dry_run)
        record.reason_codes = findings.in_order(codes, terms)
        record.changed_effects = {
            code: terms.effect(code)
            for code in record.reason_codes
            if terms.effect(code) != REASONS[code].effect
        }
        if record.status != "passed":
            record.next_action = STALE_REMEDY if record.is_stale else REASONS[record.reason_codes[0]].remedy
        elif "check_warned" not in codes and any(one.ran and one.kind != UNIT for one in evidence.checks):
            record.reason_codes.insert(0, "checks_passed")

        record.started_at, record.finished_at = evidence.started, evidence.finished
        record.relation, record.sample_path = asset.relation, asset.sample_path
        # The code that counts is the code that built the table.
        carried = evidence.earlier if evidence.build and evidence.build.from_run else None
        record.model_checksum = carried.model_checksum if carried else asset.checksum
        record.dbt_invocation_id = evidence.invocation_id
        record.semantic_metric_count = self._run.project.metric_count or None
        record.build, record.checks = evidence.build, evidence.checks
        record.input_row_count = _row_count(evidence, ("input_rows",))
        record.output_row_count = _row_count(evidence, _ROW_COUNTS)
        self._snapshots.fill(record, evidence)
        return record


def _row_count(evidence: Evidence, names: tuple[str, ...]) -> int | None:
    """A count that a check took of just the rows that the record is about."""
    whole = evidence.key == UNPARTITIONED or not evidence.asset.partition_column
    for check in evidence.checks:
        fits = (check.scope == "partition" or whole) and not check.filtered and not check.measured_partition
        if check.measurements and fits:
            for name in names:
                if type(rows := check.measurements.get(name)) is int and rows >= 0:
                    return rows
    return None
