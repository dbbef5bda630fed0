"""`recheck` and `promote` on the terminal."""

from collections import Counter, defaultdict

from evidence_tool.common import partitions
from evidence_tool.common.text import count, join_truncated, printable
from evidence_tool.render.terminal import heading, section
from evidence_tool.runs.promote import Action, Promotions
from evidence_tool.runs.recheck import Rechecked
from evidence_tool.verdict.wording import short_name

_MOST_LINES = 20


def restated_lines(rechecked: Rechecked) -> list[str]:
    rows = [
        (
            "yes" if entry.answer.usable else "no",
            short_name(entry.answer.asset),
            entry.answer.partition,
            entry.change,
            entry.answer.reason,
        )
        for entry in sorted(rechecked.restated, key=lambda entry: entry.answer.usable)
    ]
    lines = section("Restated", rows, _MOST_LINES)
    if any(row[0] == "no" for row in rows):
        lines.append("  Those marked `no` have changed, and are not usable now. See `evidence_tool explain`.")
    return lines


def rechecked_text(rechecked: Rechecked) -> str:
    failed = [(short_name(asset), reason) for asset, reason in rechecked.failures.items()]
    held = sum(not entry.answer.usable for entry in rechecked.restated)
    totals = (
        f"{count(len(rechecked.profiled), 'asset')} profiled: "
        f"{count(len(rechecked.restated), 'partition')} restated, {held:,} of them not usable."
    )
    lines = [*section("No profile", failed, _MOST_LINES), *restated_lines(rechecked), "", heading(totals)]
    return "\n".join(lines).lstrip("\n")


def promotions_text(promotions: Promotions) -> str:
    would = promotions.dry_run
    titles: dict[Action, str] = {
        "failed": "Cannot be promoted",
        "removed": "Would be removed" if would else "Removed",
        "copied": "Would be promoted" if would else "Promoted",
        "waiting": "Waiting",
    }
    lines = []
    for action, title in titles.items():
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for step in promotions.steps:
            if step.action == action:
                alike[short_name(step.asset), step.detail].append(step.partition)
        rows = [
            (name, join_truncated(partitions.spans(keys), 4), detail)
            for (name, detail), keys in alike.items()
        ]
        lines += section(title, rows, _MOST_LINES)
    lines.append("")
    for schema, failure in promotions.status_tables.items():
        table = f"{schema}.evidence_status"
        lines.append(printable(f"{table} was not written. {failure}" if failure else f"Wrote {table}."))
    counts = Counter(step.action for step in promotions.steps)
    totals = (
        f"{count(counts['copied'], 'partition')} {'to promote' if would else 'promoted'}, "
        f"{counts['removed']:,} {'to remove' if would else 'removed'}, "
        f"{counts['waiting']:,} waiting, {counts['failed']:,} failed."
    )
    return "\n".join([*lines, heading(totals)]).lstrip("\n")
