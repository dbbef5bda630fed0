"""What a cell's panel says of its root causes, its checks and its record."""

from collections.abc import Mapping

from evidence_tool.datasets.causes import Cause, Causes
from evidence_tool.store.history import RecordedRun
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.record import Check, Record
from evidence_tool.verdict.wording import describe_check, describe_reason, short_name

Facts = tuple[tuple[str, str | None], ...]  # names and values


class RootCauses:
    """Fetches just each root's own partition, with an evaluator apart from the one that makes the rows."""

    def __init__(self, view: LedgerView) -> None:
        self._causes = Causes(view.evaluator.twin())

    def above(self, evaluation: Evaluation) -> list[Cause]:
        waived = (taint for taint, _ in evaluation.waived_upstream)
        for taint in (*evaluation.unconfirmed, *evaluation.upstream, *waived):
            self._causes.fetch(taint.failure)
        return self._causes.above(evaluation)


def check_summary(check: Check) -> tuple[str, str, str]:
    return check.name, check.status, describe_check(check)


def run_facts(
    evaluation: Evaluation, advice: str | None, record: Record | None, run: RecordedRun | None
) -> Facts:
    """These are alike for most assets of a run."""
    if record is None:
        return ("State", evaluation.state), ("Next", advice)
    return (
        ("State", evaluation.state),
        ("Decision", evaluation.decision),
        ("Reason codes", ", ".join(evaluation.reason_codes)),
        ("Next", advice),
        ("Run", record.run_id),
        ("Git commit", record.git_sha),
        ("Data release", record.data_release_id),
        ("Snapshot", record.lakehouse_snapshot_id),
        ("Target", run.fact.target if run else None),
        ("Recorded by", run.actor if run else None),
    )


def build_facts(record: Record) -> Facts:
    """These are alike for most partitions of an asset."""
    build = record.build
    outcome = build.outcome + (f", in {build.from_run}" if build.from_run else "") if build else None
    return ("Build", outcome), ("Relation", record.relation), ("Checksum", (record.model_checksum or "")[:12])


def other_findings(evaluation: Evaluation, reason: str) -> tuple[str, ...]:
    """Those that neither the reason nor the checks show."""
    if evaluation.pending_since:
        return ()
    shown = {check.reason for check in evaluation.checks}
    return tuple(
        f"{code}: {line}"
        for code in evaluation.reason_codes
        if code in REASONS and code not in shown and f"{code}: " not in reason
        for line in describe_reason(evaluation, code)
    )


def own_facts(evaluation: Evaluation, record: Record | None, archives: Mapping[str, str]) -> Facts:
    """These differ in every cell, so only a cell that someone will look into has them."""
    if record is None or evaluation.verdict not in ("blocked", "waived"):
        return ()
    failures = [taint.failure for taint in (*evaluation.faults, *evaluation.upstream)]
    columns = {f"{short_name(failure.asset)}.{name}" for failure in failures for name in failure.columns}
    return (
        (
            "Failed columns",
            ", ".join(sorted(columns)) if all(failure.columns for failure in failures) else None,
        ),
        ("Fingerprint", evaluation.version.fingerprint if evaluation.version else None),
        ("File", record.report_path),
        ("Archived in", archives.get(record.run_id)),
    )
