"""`explain` and `lineage trust` on the terminal."""

import shlex
from collections.abc import Sequence

from evidence_tool.common.text import count, printable, some
from evidence_tool.common.times import brief
from evidence_tool.render.terminal import heading, painted, table
from evidence_tool.review.explain import Explanation
from evidence_tool.review.trust import MetricTrust
from evidence_tool.verdict.record import Check, Record
from evidence_tool.verdict.wording import describe_check, describe_reason, short_name

_WORST_FIRST = ("failed", "warning", "skipped", "passed")
_MOST_CHECKS, _MOST_ROWS = 12, 5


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
    lines += [f"  {printable(line)}" for line in _other_findings(record)] if record else []
    checks = sorted(record.checks, key=lambda check: _WORST_FIRST.index(check.status)) if record else []
    lines += _section("Checks", [(one.status, one.name, _check_text(one)) for one in checks], _MOST_CHECKS)
    lines += _section(
        "Upstream", [(one.verdict, short_name(one.asset), one.partition, one.reason) for one in told.upstream]
    )
    lines += _section("Evidence", _facts(told, record) if record else [], most=10)
    lines += _section(
        "Other attempts",
        [(brief(one.finished_at), one.decision, one.reason) for one in reversed(told.other_attempts)],
    )
    lines += _section(
        "Waivers",
        [
            (brief(one.at), one.by, one.reason, one.until and f"until {brief(one.until)}")
            for one in reversed(told.waivers)
        ],
    )
    lines += _section(
        "Relied on by",
        [
            (one.status, one.consumer, one.partition, brief(one.changed_at))
            for one in reversed(told.relied_on_by)
        ],
    )
    metrics = "not known: there is no manifest.json" if told.metrics is None else some(told.metrics, 8)
    lines += _section(
        "Affects", [row for row in (("Metrics", metrics), ("Exposures", some(told.exposures, 8))) if row[1]]
    )
    advice = [f"  {record.next_action}"] if record and record.next_action else []
    return "\n".join([*lines, "", heading("Next"), *advice, f"  {printable(shlex.join(told.next_command))}"])


def _section(title: str, rows: Sequence[Sequence[object]], most: int = _MOST_ROWS) -> list[str]:
    more = [f"  and {len(rows) - most:,} more: see --json"] if len(rows) > most else []
    return ["", heading(title), *table(rows[:most], indent=2), *more] if rows else []


def _other_findings(record: Record) -> list[str]:
    """Those that neither the first line nor the table of checks shows."""
    shown = {check.reason for check in record.checks}
    codes = [code for code in record.reason_codes[record.status != "passed" :] if code not in shown]
    return [f"{code}: {line}" for code in codes for line in describe_reason(record, code)]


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
        "Build": build
        and f"{build.outcome} at {brief(build.finished_at)}"
        + (f", in {build.from_run}" if build.from_run else ""),
        "Relation": record.relation and record.relation + ("" if rows is None else f", {count(rows, 'row')}"),
        "Code": ", ".join(code),
        "Snapshot": record.lakehouse_snapshot_id,
        "Release": record.data_release_id,
        "Owner": told.dataset.owner,
    }
    return [(name, value) for name, value in facts.items() if value]
