"""`recheck` on the terminal."""

from evidence_tool.common.text import count
from evidence_tool.render.terminal import heading, section
from evidence_tool.runs.recheck import Rechecked
from evidence_tool.verdict.wording import short_name

_MOST_LINES = 20


def restated_lines(rechecked: Rechecked) -> list[str]:
    rows = [
        (
            "yes" if own.answer.usable else "no",
            short_name(own.answer.asset),
            own.answer.partition,
            own.change,
            own.answer.reason,
        )
        for own in sorted(rechecked.restated, key=lambda own: own.answer.usable)
    ]
    return section("Restated", rows, _MOST_LINES)


def rechecked_text(rechecked: Rechecked) -> str:
    failed = [(short_name(asset), reason) for asset, reason in rechecked.failures.items()]
    held = sum(not own.answer.usable for own in rechecked.restated)
    totals = (
        f"{count(len(rechecked.profiled), 'asset')} profiled: "
        f"{count(len(rechecked.restated), 'partition')} restated, {held:,} of them not usable."
    )
    lines = [*section("No profile", failed, _MOST_LINES), *restated_lines(rechecked), "", heading(totals)]
    return "\n".join(lines).lstrip("\n")
