"""A run on the terminal: what is blocked first, then notes, then what passed."""

from collections import defaultdict

from evidence_tool.common.text import count, printable
from evidence_tool.render.findings import Finding, describe_keys, fold, tally
from evidence_tool.render.terminal import heading, painted, table
from evidence_tool.runs.generate import Generated
from evidence_tool.verdict.record import LAKEHOUSE, Record
from evidence_tool.verdict.wording import short_name

_MOST_FAILED, _MOST_SKIPPED, _MOST_NOTES, _MOST_PASSED = 6, 3, 3, 15


def run_summary(generated: Generated, has_lakehouse: bool = False) -> str:
    findings = fold(generated.assets)
    failed, skipped, noted = (
        [one for one in findings if one.status == status] for status in ("failed", "skipped", "warning")
    )
    lines: list[str] = []
    if failed or skipped:
        lines += [
            painted("Blocked", "blocked"),
            *_listed(failed, _MOST_FAILED),
            *_listed(skipped, _MOST_SKIPPED),
            "",
        ]
    if noted:
        lines += [painted("With a note", "note"), *_listed(noted, _MOST_NOTES), ""]
    if passed := _passed(generated.assets, brief=bool(failed or skipped)):
        lines += [painted("Passed" if generated.dry_run else "Released", "release"), *passed, ""]
    lines.append(heading(tally(generated)))
    if has_lakehouse and any(
        record.asset_key == LAKEHOUSE and record.status != "passed" for record in generated.records
    ):
        lines.append("Optional and not available: lakehouse.")
    lines.append(
        printable(f"{'Already on record' if generated.repeated else 'Evidence'}: {generated.folder}")
    )
    return "\n".join(lines)


def _listed(findings: list[Finding], most: int) -> list[str]:
    lines = []
    for position, finding in enumerate(shown := findings[:most]):
        lines.append(
            f"  {heading(finding.assets)}  {printable(finding.partitions)}  {painted(finding.status)}"
        )
        lines += [f"    {printable(line)}" for line in finding.lines]
        if shown[position + 1 : position + 2] == [] or shown[position + 1].next_action != finding.next_action:
            lines.append(f"    Next: {finding.next_action}")
    if rest := sum(finding.records for finding in findings[most:]):
        lines.append(f"  and {rest:,} more {findings[0].status}: `evidence_tool dataset list` shows all")
    return lines


def _passed(records: list[Record], brief: bool) -> list[str]:
    """A line for each asset, where there are few and nothing is blocked."""
    by_asset: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        if record.status == "passed":
            by_asset[record.asset_key].append(record)
    if brief or len(by_asset) > _MOST_PASSED:
        return []
    rows = []
    for asset, own in by_asset.items():
        counts = [record.output_row_count for record in own]
        rows.append(
            (
                short_name(asset),
                describe_keys([record.partition_key for record in own]),
                count(sum(check.ran for check in own[0].checks), "check"),
                "" if None in counts else count(sum(filter(None, counts)), "row"),
            )
        )
    return table(rows, indent=2)
