"""The answer of `lineage diff`, for a terminal and for a pull request's comment."""

from evidence_tool.common.text import count, join_truncated, printable
from evidence_tool.lineage.diff.changes import Diff
from evidence_tool.render.markdown import code_span

_MOST_ROWS = 40  # in each section
_LONGEST_COMMENT = 60_000  # GitHub refuses one over 65,536 characters
_MARKS = {"broken": "❌", "removed": "🗑️", "loosened": "⚠️", "changed": "✏️", "added": "🆕"}
_NOTHING = "No column, metric or exposure changes its meaning, and no check is weaker."
_NOT_UNDERSTOOD = "Not understood, so compared as text and taken to depend on all inputs"


def diff_text(diff: Diff) -> str:
    blocks = []
    for section, changes in diff.sections().items():
        lines = [f"{section.title()} ({len(changes):,})"]
        for item in changes[:_MOST_ROWS]:
            lines.append(f"  {item.change:<9}{item.name}{f': {item.reason}' if item.reason else ''}")
        if len(changes) > _MOST_ROWS:
            lines.append(f"  and {len(changes) - _MOST_ROWS:,} more, which --json lists")
        blocks.append("\n".join(map(printable, lines)))
    notes = (
        [printable(f"{_NOT_UNDERSTOOD}: {join_truncated(diff.not_understood)}.")]
        if diff.not_understood
        else []
    )
    return "\n\n".join([*(blocks or [_NOTHING]), *notes])


def diff_markdown(diff: Diff) -> str:
    sections = diff.sections()
    counts = ", ".join(count(len(changes), name.removesuffix("s")) for name, changes in sections.items())
    lines = [f"## Lineage: {counts or 'no change'}", *([] if sections else ["", _NOTHING])]
    for section, changes in sections.items():
        lines += ["", f"### {section.title()}", "", "| Change | Name | Why |", "|---|---|---|"]
        room, shown = _LONGEST_COMMENT // len(sections), 0
        for item in changes[:_MOST_ROWS]:
            reason = code_span(item.reason) if item.reason else ""
            row = f"| {_MARKS[item.change]} {item.change} | {code_span(item.name)} | {reason} |"
            if (room := room - len(row)) < 0:
                break
            lines.append(row)
            shown += 1
        lines += ["", f"And {len(changes) - shown:,} more."] if len(changes) > shown else []
    if diff.not_understood:
        lines += ["", f"{_NOT_UNDERSTOOD}: {code_span(join_truncated(diff.not_understood))}."]
    return "\n".join(lines) + "\n\n"
