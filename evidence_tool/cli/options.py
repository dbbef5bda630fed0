"""Options that several commands share, so that each means one thing everywhere."""

import functools
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from evidence_tool.cli.output import show_progress
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import parse_seconds, parse_time

Command = Callable[..., Any]
PATH = click.Path(path_type=Path)


def _usage(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except EvidenceError as error:
        raise ValueError(str(error)) from error  # click then names the option


def time(text: str) -> datetime:
    moment: datetime = _usage(parse_time, text)
    return moment


def duration(text: str) -> timedelta:
    """A bare number is seconds."""
    length: timedelta = _usage(parse_seconds, text)
    return length


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator, listed in this order."""
    return lambda command: functools.reduce(lambda inner, add: add(inner), reversed(decorators), command)


def _once(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> str | None:
    """click would keep the last, and a gate would then say yes without asking about the first."""
    if len(given) > 1:
        raise click.BadParameter("give it once. A range is written 2026-04-01..2026-04-30.")
    return given[0] if given else None


def partition_option(help: str, required: bool = False) -> Callable[[Command], Command]:
    return click.option(
        "--partition", metavar="KEY", required=required, multiple=True, callback=_once, help=help
    )


project_dir_option = click.option(
    "--project-dir",
    type=PATH,
    metavar="DIR",
    help="The dbt project. Default: $DBT_PROJECT_DIR, else the nearest folder with dbt_project.yml.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
strict_option = click.option(
    "--strict", is_flag=True, help="Accept only a release: no note, waiver or unverified report."
)
as_of_option = click.option(
    "--as-of", type=time, metavar="TIME", help="Answer from what was on record then. With no zone, UTC."
)
by_option = click.option(
    "--by",
    "actor",
    metavar="WHO",
    help="Who does this. Default: $EVIDENCE_ACTOR, the CI's user, or the system's.",
)
store_options = options(
    click.option(
        "--store",
        type=PATH,
        metavar="DIR",
        help="Where records go. Default: $EVIDENCE_STORE, else reports/run_evidence in the project.",
    ),
    click.option(
        "--ledger",
        metavar="URL",
        help="A PostgreSQL ledger. Default: $EVIDENCE_LEDGER, else SQLite in the store.",
    ),
    click.option(
        "--config",
        type=PATH,
        metavar="FILE",
        help="Default: $EVIDENCE_CONFIG, else the project's evidence.yml.",
    ),
)


dbt_option = click.option("--dbt", metavar="PROGRAM", help="Default: $EVIDENCE_DBT, else dbt on PATH.")


def split_dbt_args(words: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The assets, and what came after `--`, which begins with one of dbt's options."""
    first = next((position for position, word in enumerate(words) if word.startswith("-")), len(words))
    return words[:first], words[first:]


def open_workspace(project_dir: Path | str | None, given: dict[str, Any]) -> Any:
    """The workspace that `store_options` and `by_option` describe. Takes them out of `given`."""
    from evidence_tool.store.workspace import Workspace

    places = {name: given.pop(name) for name in ("store", "ledger", "config")}
    return Workspace(project_dir, progress=show_progress, actor=given.pop("actor", None), **places)


def workspace_options(command: Command) -> Command:
    """Adds the options that say where to work, and passes them to the command as `workspace`."""

    @project_dir_option
    @store_options
    @functools.wraps(command)
    def with_workspace(project_dir: Path | None, **given: Any) -> Any:
        return command(workspace=open_workspace(project_dir, given), **given)

    return with_workspace
