"""The answer of `lineage impact`, for a terminal."""

from typing import Any

from evidence_tool.common.text import printable

_SECTIONS = {"metrics": "Metrics", "datasets": "Datasets", "tables": "Tables", "columns": "Columns"}
_MOST_DOUBTS = 10


def impact_text(answer: dict[str, Any]) -> str:
    subject = _spoken(answer["subject"][0])
    is_upstream = answer["direction"] == "upstream"
    lines = [f"Upstream of {subject}" if is_upstream else f"Downstream of {subject}"]
    for key, title in _SECTIONS.items():
        if answer[key]:
            lines += ["", f"{title} ({len(answer[key]):,})", *(f"  {name}" for name in answer[key])]
    if not is_upstream and not answer["metrics"]:
        lines += ["", "No metric is known to read it."]
    elif len(lines) == 1:
        lines += ["", "Nothing that is known."]
    if doubts := answer["not_understood"]:
        lines += [
            "",
            "Not understood, so there may be more" if is_upstream else "Not understood, and may read it too",
        ]
        lines += [f"  {_spoken(key)}" for key in doubts[:_MOST_DOUBTS]]
        lines += [f"  and {len(doubts) - _MOST_DOUBTS:,} more"] if len(doubts) > _MOST_DOUBTS else []
    return "\n".join(map(printable, lines))


def _spoken(node_id: str) -> str:
    return node_id.replace(":", " ", 1)
