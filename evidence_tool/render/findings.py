"""A run's records, grouped so that a thousand models take a few lines."""

from collections import Counter, defaultdict
from typing import NamedTuple

from evidence_tool.common import partitions
from evidence_tool.common.text import count, join_truncated
from evidence_tool.runs.generate import Generated
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.record import Record, Status
from evidence_tool.verdict.wording import describe_reason, short_name

_ORDER: tuple[Status, ...] = ("failed", "skipped", "warning")
_MOST_LINES = 4


class Finding(NamedTuple):
    """The assets that have the same problem in the same partitions."""

    status: Status
    assets: str
    partitions: str
    lines: tuple[str, ...]
    next_action: str
    records: int


def fold(records: list[Record]) -> list[Finding]:
    """All that did not pass: the worst first, and of those the ones that block the most."""
    keys: dict[tuple[Status, tuple[str, ...], str], dict[str, list[str]]] = defaultdict(
        lambda: defaultdict(list)
    )
    blocks = Counter(
        (ancestor.asset_key, ancestor.partition_key)
        for record in records
        for ancestor in record.failed_ancestors
    )
    not_passed = [record for record in records if record.status != "passed"]
    not_passed.sort(
        key=lambda record: (
            _ORDER.index(record.status),
            -blocks[record.asset_key, record.partition_key],
            record.partition_key,
        )
    )
    for record in not_passed:
        keys[record.status, _lines(record), record.next_action or ""][record.asset_key].append(
            record.partition_key
        )
    found = []
    for (status, lines, action), by_asset in keys.items():
        alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for asset, asset_keys in by_asset.items():
            alike[tuple(asset_keys)].append(short_name(asset))
        for shared, assets in alike.items():
            found.append(
                Finding(
                    status,
                    join_truncated(assets),
                    describe_keys(list(shared)),
                    lines,
                    action,
                    len(shared) * len(assets),
                )
            )
    return found


def describe_keys(keys: list[str]) -> str:
    return join_truncated(partitions.spans(keys), 4)


def tally(generated: Generated) -> str:
    statuses = Counter(record.status for record in generated.assets)
    blocked = statuses["failed"] + statuses["skipped"]
    passed = "passed (dry run: none released)" if generated.dry_run else "released"
    return (
        f"{count(statuses.total(), 'record')}: {blocked:,} blocked, {statuses['warning']:,} with a note, "
        f"{statuses['passed']:,} {passed}. {count(generated.uncovered, 'asset')} not covered by this run."
    )


def _lines(record: Record) -> tuple[str, ...]:
    """The findings with the worst effect. After a skipped build, the checks that did not run are omitted."""
    effects = {code: record.changed_effects.get(code) or REASONS[code].effect for code in record.reason_codes}
    codes = [code for code, effect in effects.items() if effect == effects[record.reason_codes[0]]]
    if "build_skipped" in codes:
        codes = [code for code in codes if code not in ("checks_not_run", "required_check_missing")]
    lines = [f"{code}: {line}" for code in codes for line in describe_reason(record, code)]
    return (*lines[:_MOST_LINES], *([f"and {len(lines) - _MOST_LINES} more"] if lines[_MOST_LINES:] else []))
