"""A run as Markdown, short enough for a CI job's summary."""

import re

from evidence_tool.common.text import count, printable
from evidence_tool.render.findings import describe_keys, fold, tally
from evidence_tool.render.terminal import shown_state
from evidence_tool.runs.generate import Generated

_MOST_ROWS = 100  # GitHub drops a summary over 1 MiB
_LONGEST_CELL = 400
_MARKS = {"failed": "❌", "skipped": "⛔", "warning": "⚠️"}


def markdown_summary(generated: Generated) -> str:
    findings = fold(generated.assets)
    blocked = sum(record.blocked for record in generated.assets)
    title = (
        f"❌ {count(blocked, 'record')} blocked"
        if blocked
        else "⚠️ usable with notes"
        if findings
        else "✅ all passed"
    )
    keys = describe_keys([record.partition_key for record in generated.assets])
    lines = [
        f"## Evidence: {title}",
        "",
        tally(generated),
        "",
        f"Run {code_span(generated.run_id)}, for {code_span(keys)}.",
        "",
    ]
    if findings:
        lines += ["| Status | Asset | Partition | Why | Next |", "|---|---|---|---|---|"]
    for finding in findings[:_MOST_ROWS]:
        why = "<br>".join(map(code_span, finding.lines))
        lines.append(
            f"| {_MARKS[finding.status]} {shown_state(finding.status)} | {code_span(finding.assets)} | "
            f"{code_span(finding.partitions)} | {why} | {finding.next_action} |"
        )
    if rest := sum(finding.records for finding in findings[_MOST_ROWS:]):
        lines += ["", f"And {count(rest, 'more record')}."]
    return "\n".join(lines).rstrip() + "\n\n"


def code_span(text: str) -> str:
    """Only in a code span does GitHub leave a name alone, and not turn it into a link, mention or emoji."""
    text = printable(text[:_LONGEST_CELL]).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
