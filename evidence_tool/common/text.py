"""Small phrases that many messages need."""

import difflib
from collections.abc import Collection, Iterable


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def join_truncated(names: Collection[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""


def printable(text: str) -> str:
    """Text on one line, with no character that a terminal would obey or XML would refuse."""
    if text.isprintable():
        return text
    return "".join(
        " " if char.isspace() else char if char.isprintable() else ascii(char)[1:-1] for char in text
    )
