"""What commands print: text, JSON, and progress on a terminal only."""

import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import click

from evidence_tool.common import limits

if TYPE_CHECKING:
    from rich.live import Live
    from rich.spinner import Spinner

T = TypeVar("T")


@cache
def _display() -> "tuple[Live, Spinner]":
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner

    spinner = Spinner("dots")
    return Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False), spinner


def show_progress(doing: str) -> None:
    """Show what is being done, or with no words take the line away."""
    if doing and sys.stderr.isatty():
        from rich.text import Text

        live, spinner = _display()
        spinner.update(text=Text(doing))
        live.start(refresh=True)
    elif _display.cache_info().currsize:
        _display()[0].stop()


def say(text: str | bytes, err: bool = False) -> None:
    show_progress("")
    click.echo(text, err=err)


def print_json(value: Any, indent: int = 2) -> None:
    import msgspec

    def text(part: Any) -> bytes:
        return msgspec.json.format(msgspec.json.encode(part), indent=indent)

    size = limits.RECORDS_AT_ONCE
    if not (isinstance(value, list) and len(value) > size and indent > 0):
        say(text(value))
        return
    # The same text, a part at a time.
    say("[")
    for start in range(0, len(value), size):
        say(text(value[start : start + size])[2:-2] + b"," * (start + size < len(value)))
    say("]")


def show(value: T, as_json: bool, as_text: Callable[[T], str]) -> None:
    if as_json:
        print_json(value)
    else:
        say(as_text(value))


def answer_no_unless(yes: bool) -> None:
    if not yes:
        sys.exit(1)
