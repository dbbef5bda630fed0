"""A run on the terminal: what is blocked first, then notes, then what passed."""

from collections import defaultdict

from evidence_tool.common.text import count, printable
from evidence_tool.render.findings import Finding, describe_keys, fold, tally
from evidence_tool.render.terminal import heading, painted, shown_state, table
from evidence_tool.runs.generate import Generated
from evidence_tool.verdict.record import LAKEHOUSE, Record
from evidence_tool.verdict.wording import describe_null_partition, short_name

_MOST_FAILED, _MOST_SKIPPED, _MOST_NOTES, _MOST_PASSED = 6, 3, 3, 15
_ROW_COUNTS = ("output_rows", "actual_rows", "rows", "profiled_rows")


def run_summary(generated: Generated, has_lakehouse: bool = False) -> str:
    findings = fold(generated.assets)
    failed, skipped, noted = (
        [finding for finding in findings if finding.status == status]
        for status in ("failed", "skipped", "warning")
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
    where = f"{generated.run_id}, archived in {generated.archive}" if generated.archive else generated.folder
    lines.append(printable(f"{'Already on record' if generated.repeated else 'Evidence'}: {where}"))
    return "\n".join(lines)


def _listed(findings: list[Finding], most: int) -> list[str]:
    lines = []
    for position, finding in enumerate(shown := findings[:most]):
        status = painted(shown_state(finding.status))
        lines.append(f"  {heading(finding.assets)}  {printable(finding.partitions)}  {status}")
        lines += [f"    {printable(line)}" for line in finding.lines]
        if shown[position + 1 : position + 2] == [] or shown[position + 1].next_action != finding.next_action:
            lines.append(f"    Next: {finding.next_action}")
    if rest := sum(finding.records for finding in findings[most:]):
        lines.append(
            f"  and {rest:,} more {shown_state(findings[0].status)}: `evidence_tool dataset list` shows all"
        )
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
    for asset, passed in by_asset.items():
        rows.append(
            (
                short_name(asset),
                describe_keys([record.partition_key for record in passed]),
                count(sum(check.ran for check in passed[0].checks), "check"),
                _rows(passed),
            )
        )
    return table(rows, indent=2)


def _rows(records: list[Record]) -> str:
    """The rows that one asset's records cover. A whole-table count is in each record, so is not summed."""
    counts = [record.output_row_count for record in records if record.output_row_count is not None]
    notes = [
        note for check in records[-1].checks for note in describe_null_partition(check.measurements or {})
    ]
    if len(counts) < len(records):
        return "".join(notes[:1])
    total = sum(counts) if all(map(_counts_its_partition, records)) else counts[-1]
    return ", and ".join([count(total, "row"), *notes[:1]])


def _counts_its_partition(record: Record) -> bool:
    return any(
        check.scope == "partition"
        and not (check.filtered or check.measured_partition)
        and any((check.measurements or {}).get(name) == record.output_row_count for name in _ROW_COUNTS)
        for check in record.checks
    )
