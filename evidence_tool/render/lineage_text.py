"""The answer of `lineage impact`, for a terminal."""

from typing import Any

from evidence_tool.common.text import printable

_SECTIONS = ("exposures", "metrics", "datasets", "tables", "models", "sources", "columns")
_MOST_NOT_UNDERSTOOD = 10


def impact_text(answer: dict[str, Any]) -> str:
    subject = _label(answer["subject"][0])
    is_upstream = answer["direction"] == "upstream"
    lines = [f"Upstream of {subject}" if is_upstream else f"Downstream of {subject}"]
    # Below a whole table every column is affected, so they are not listed.
    is_whole = not is_upstream and not answer["subject"][0].startswith(("column:", "field:"))
    for key in _SECTIONS:
        if answer[key] and not (key == "columns" and is_whole):
            lines += ["", f"{key.title()} ({len(answer[key]):,})", *(f"  {name}" for name in answer[key])]
    if not is_upstream and not answer["metrics"]:
        lines += ["", "No metric is known to read it."]
    elif len(lines) == 1:
        lines += ["", "Nothing that is known."]
    if not_understood := answer["not_understood"]:
        lines += [
            "",
            "Not understood, so there may be more" if is_upstream else "Not understood, and may read it too",
        ]
        lines += [f"  {_label(key)}" for key in not_understood[:_MOST_NOT_UNDERSTOOD]]
        lines += (
            [f"  and {len(not_understood) - _MOST_NOT_UNDERSTOOD:,} more"]
            if len(not_understood) > _MOST_NOT_UNDERSTOOD
            else []
        )
    return "\n".join(map(printable, lines))


def _label(node_id: str) -> str:
    """`asset:model.shop.orders` is "model shop.orders"."""
    kind, _, name = node_id.partition(":")
    return name.replace(".", " ", 1) if kind == "asset" else f"{kind} {name}"
