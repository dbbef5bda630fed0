"""What commands print: text, JSON, and progress on a terminal only."""

import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from rich.status import Status

T = TypeVar("T")


@cache
def _spinner() -> "Status":
    from rich.console import Console

    return Console(stderr=True).status("")


def show_progress(doing: str) -> None:
    """Show what is being done, or with no words take the line away."""
    if doing and sys.stderr.isatty():
        from rich.text import Text

        _spinner().update(Text(doing))
        _spinner().start()
    elif _spinner.cache_info().currsize:
        _spinner().stop()


def say(text: str | bytes, err: bool = False) -> None:
    show_progress("")
    click.echo(text, err=err)


def print_json(value: Any, indent: int = 2) -> None:
    import msgspec

    say(msgspec.json.format(msgspec.json.encode(value), indent=indent))


def show(value: T, as_json: bool, as_text: Callable[[T], str]) -> None:
    if as_json:
        print_json(value)
    else:
        say(as_text(value))


def answer_no_unless(yes: bool) -> None:
    if not yes:
        sys.exit(1)
