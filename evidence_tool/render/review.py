"""`explain` and `lineage trust` on the terminal."""

from evidence_tool.common.text import count, join_truncated, printable
from evidence_tool.common.times import format_time
from evidence_tool.datasets.trust import MetricTrust
from evidence_tool.render.datasets import command_lines
from evidence_tool.render.terminal import heading, painted, section, table
from evidence_tool.review.explain import Explanation
from evidence_tool.verdict.record import Check, Record
from evidence_tool.verdict.wording import describe_check, short_name

_WORST_FIRST = ("failed", "warning", "skipped", "passed")
_MOST_CHECKS = 12


def trust_text(found: list[MetricTrust]) -> str:
    rows = [
        ("yes" if one.usable else "no", one.metric, one.partition, one.verdict, one.summary) for one in found
    ]
    return "\n".join(
        [*table(rows), heading(f"{sum(one.usable for one in found):,} of {len(found):,} usable.")]
    )


def explanation_text(told: Explanation) -> str:
    answer, record = told.answer, told.record
    decision = f", decision {answer.decision}" if answer.decision else ""
    lines = [f"{heading(f'{told.dataset.id} at {answer.partition}')}: {painted(answer.state)}{decision}"]
    lines.append(f"  {printable(answer.reason)}")
    lines += [f"  {printable(line)}" for line in _other_findings(told)]
    if told.restated and "changed_since_checked" not in told.findings:
        lines.append(f"  It was {told.restated}.")
    checks = sorted(told.checks, key=lambda check: _WORST_FIRST.index(check.status))
    lines += section("Checks", [(one.status, one.name, _check_text(one)) for one in checks], _MOST_CHECKS)
    lines += section(
        "Upstream", [(one.verdict, short_name(one.asset), one.partition, one.reason) for one in told.upstream]
    )
    lines += section("Evidence", _facts(told, record) if record else [], most=12)
    lines += section(
        "Other attempts",
        [(format_time(one.finished_at), one.decision, one.reason) for one in reversed(told.other_attempts)],
    )
    lines += section(
        "Waivers",
        [
            (format_time(one.at), one.by, one.reason, one.until and f"until {format_time(one.until)}")
            for one in reversed(told.waivers)
        ],
    )
    lines += section(
        "Relied on by",
        [
            (one.status, one.consumer, one.partition, format_time(one.changed_at))
            for one in reversed(told.relied_on_by)
        ],
    )
    metrics = "none on record" if told.metrics is None else join_truncated(told.metrics, 8)
    lines += section(
        "Affects",
        [row for row in (("Metrics", metrics), ("Exposures", join_truncated(told.exposures, 8))) if row[1]],
    )
    return "\n".join(lines + command_lines("Next", told.commands, told.advice))


def _other_findings(told: Explanation) -> list[str]:
    """Those that neither the first line nor the table of checks shows."""
    shown = {check.reason for check in told.checks}
    codes = [code for code in told.findings if code not in shown and f"{code}: " not in told.answer.reason]
    return [f"{code}: {line}" for code in codes for line in told.findings[code]]


def _check_text(check: Check) -> str:
    remarks = [f"measured {check.measured_partition}"] * bool(check.measured_partition)
    remarks += ["whole table"] * (check.scope == "table") + [f"from {check.from_run}"] * bool(check.from_run)
    return describe_check(check) + (f" [{', '.join(remarks)}]" if remarks else "")


def _facts(told: Explanation, record: Record) -> list[tuple[str | None, ...]]:
    build, rows = record.build, record.output_row_count
    code = [f"commit {record.git_sha}"] * bool(record.git_sha)
    code += [f"checksum {record.model_checksum[:12]}"] if record.model_checksum else []
    facts = {
        "Record": record.report_path,
        "Archived in": told.archive,
        "Build": build
        and f"{build.outcome} at {format_time(build.finished_at)}"
        + (f", in {build.from_run}" if build.from_run else ""),
        "Relation": record.relation and record.relation + ("" if rows is None else f", {count(rows, 'row')}"),
        "Code": ", ".join(code),
        "Fingerprint": told.profile and told.profile.fingerprint,
        "Snapshot": record.lakehouse_snapshot_id,
        "Release": record.data_release_id,
        "Target": told.target,
        "Recorded by": told.recorded_by,
        "Owner": told.dataset.owner,
    }
    return [(name, value) for name, value in facts.items() if value]
