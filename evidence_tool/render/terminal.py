"""Tables and colours for the terminal. click drops the colours in a pipe."""

from collections.abc import Iterable, Sequence

import click

from evidence_tool.common.text import printable

_COLOURS = {
    **dict.fromkeys(("passed", "release", "yes", "READY", "CONSUMED", "done", "valid"), "green"),
    **dict.fromkeys(("warning", "note", "waived", "PENDING", "pending", "retrying", "waiting"), "yellow"),
    **dict.fromkeys(("failed", "blocked", "no", "FAILED", "BLOCKED", "INVALID", "late"), "red"),
    **dict.fromkeys(("skipped", "EXPIRED", "expired", "missing", "unknown"), "magenta"),
}


def painted(text: str, like: str | None = None) -> str:
    colour = _COLOURS.get(like or text.strip())
    return click.style(text, fg=colour, bold=True) if colour else text


def heading(text: str) -> str:
    return click.style(printable(text), bold=True)


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), indent: int = 0) -> list[str]:
    """Aligned lines that never wrap or cut a name, so that grep works on them."""
    cells = [
        [printable("" if cell is None else str(cell)) for cell in row]
        for row in ([header] if header else []) + list(rows)
    ]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = [
        (
            " " * indent
            + "  ".join(
                painted(cell) + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
            )
        ).rstrip()
        for row in cells
    ]
    return [heading(lines[0]), *lines[1:]] if header else lines


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def section(title: str, rows: Sequence[Sequence[object]], most: int = 5) -> list[str]:
    """A table under a heading, or nothing where it has no rows."""
    more = [f"  and {len(rows) - most:,} more: see --json"] if len(rows) > most else []
    return ["", heading(title), *table(rows[:most], indent=2), *more] if rows else []


def shown_state(state: str | None) -> str:
    """Stored names say `skipped` for what is blocked, which a dbt user would read as "not run"."""
    return {"skipped": "blocked", "SKIPPED": "BLOCKED"}.get(state or "", state or "")
