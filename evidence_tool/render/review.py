"""`explain` and `lineage trust` on the terminal."""

from evidence_tool.common.text import count, join_truncated, printable
from evidence_tool.common.times import format_time
from evidence_tool.datasets.promoted import CopyStatus
from evidence_tool.datasets.trust import MetricTrust
from evidence_tool.render.datasets import command_lines
from evidence_tool.render.terminal import heading, painted, section, shown_state, table
from evidence_tool.review.explain import Explanation
from evidence_tool.verdict.record import Check, Record
from evidence_tool.verdict.wording import describe_check, short_name

_WORST_FIRST = ("failed", "warning", "skipped", "passed")
_MOST_CHECKS = 12


def trust_text(metrics: list[MetricTrust]) -> str:
    rows = [
        ("yes" if trust.usable else "no", trust.metric, trust.partition, trust.verdict, trust.summary)
        for trust in metrics
    ]
    return "\n".join(
        [*table(rows), heading(f"{sum(trust.usable for trust in metrics):,} of {len(metrics):,} usable.")]
    )


def explanation_text(explanation: Explanation) -> str:
    answer, record = explanation.answer, explanation.record
    state = painted(shown_state(answer.state))
    decision = f", decision {answer.decision}" if answer.decision else ""
    lines = [f"{heading(f'{explanation.dataset.id} at {answer.partition}')}: {state}{decision}"]
    lines.append(f"  {printable(answer.reason)}")
    lines += [f"  {printable(line)}" for line in _other_findings(explanation)]
    if explanation.restated and "changed_since_checked" not in explanation.findings:
        lines.append(f"  It was {explanation.restated}.")
    checks = sorted(explanation.checks, key=lambda check: _WORST_FIRST.index(check.status))
    lines += section(
        "Checks", [(check.status, check.name, _check_text(check)) for check in checks], _MOST_CHECKS
    )
    lines += section(
        "Upstream",
        [
            (cause.verdict, short_name(cause.asset), cause.partition, cause.reason)
            for cause in explanation.upstream
        ],
    )
    lines += section("Evidence", _facts(explanation, record) if record else [], most=12)
    lines += section(
        "Other attempts",
        [
            (format_time(attempt.finished_at), attempt.decision, attempt.reason)
            for attempt in reversed(explanation.other_attempts)
        ],
    )
    lines += section(
        "Waivers",
        [
            (
                format_time(waiver.at),
                waiver.by,
                waiver.reason,
                waiver.until and f"until {format_time(waiver.until)}",
            )
            for waiver in reversed(explanation.waivers)
        ],
    )
    lines += section(
        "Relied on by",
        [
            (trigger.status, trigger.consumer, trigger.partition, format_time(trigger.changed_at))
            for trigger in reversed(explanation.relied_on_by)
        ],
    )
    metrics = "none on record" if explanation.metrics is None else join_truncated(explanation.metrics, 8)
    affected = {
        "Metrics": metrics,
        "Failed columns": join_truncated(explanation.failed_columns, 8),
        "Metrics that read them": explanation.metrics_reached is not None
        and (join_truncated(explanation.metrics_reached, 8) or "none"),
        "Exposures": join_truncated(explanation.exposures, 8),
    }
    lines += section("Affects", [row for row in affected.items() if row[1]])
    lines += section("Promoted copy", _copy_facts(explanation.promoted) if explanation.promoted else [])
    return "\n".join(lines + command_lines("Next", explanation.commands, explanation.advice))


def _copy_facts(copy: CopyStatus) -> list[tuple[str, str]]:
    facts = {
        "Table": copy.promoted_at and f"{copy.relation}, since {format_time(copy.promoted_at)}",
        "Usable": f"{'yes' if copy.answer.usable else 'no'}: {copy.answer.reason}",
        "Waiting": copy.behind and copy.promoted_at and "a newer version in the working table",
    }
    return [(name, value) for name, value in facts.items() if value]


def _other_findings(explanation: Explanation) -> list[str]:
    """Those that neither the first line nor the table of checks shows."""
    shown = {check.reason for check in explanation.checks}
    codes = [
        code
        for code in explanation.findings
        if code not in shown and f"{code}: " not in explanation.answer.reason
    ]
    return [f"{code}: {line}" for code in codes for line in explanation.findings[code]]


def _check_text(check: Check) -> str:
    remarks = [f"measured {check.measured_partition}"] * bool(check.measured_partition)
    remarks += ["whole table"] * (check.scope == "table") + [f"from {check.from_run}"] * bool(check.from_run)
    return describe_check(check) + (f" [{', '.join(remarks)}]" if remarks else "")


def _facts(explanation: Explanation, record: Record) -> list[tuple[str | None, ...]]:
    build, rows = record.build, record.output_row_count
    code = [f"commit {record.git_sha}"] * bool(record.git_sha)
    code += [f"checksum {record.model_checksum[:12]}"] if record.model_checksum else []
    facts = {
        "Record": record.report_path,
        "Archived in": explanation.archive,
        "Build": build
        and f"{build.outcome} at {format_time(build.finished_at)}"
        + (f", in {build.from_run}" if build.from_run else ""),
        "Relation": record.relation and record.relation + ("" if rows is None else f", {count(rows, 'row')}"),
        "Code": ", ".join(code),
        "Fingerprint": explanation.profile.fingerprint
        if explanation.profile and explanation.profile.rows
        else None,
        "Snapshot": record.lakehouse_snapshot_id,
        "Release": record.data_release_id,
        "Target": explanation.target,
        "Recorded by": explanation.recorded_by,
        "Owner": explanation.dataset.owner,
    }
    return [(name, value) for name, value in facts.items() if value]
