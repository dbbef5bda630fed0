"""`recheck` on the terminal."""

from evidence_tool.common.text import count
from evidence_tool.render.terminal import heading, section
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
    return section("Restated", rows, _MOST_LINES)


def rechecked_text(rechecked: Rechecked) -> str:
    failed = [(short_name(asset), reason) for asset, reason in rechecked.failures.items()]
    held = sum(not entry.answer.usable for entry in rechecked.restated)
    totals = (
        f"{count(len(rechecked.profiled), 'asset')} profiled: "
        f"{count(len(rechecked.restated), 'partition')} restated, {held:,} of them not usable."
    )
    lines = [*section("No profile", failed, _MOST_LINES), *restated_lines(rechecked), "", heading(totals)]
    return "\n".join(lines).lstrip("\n")
