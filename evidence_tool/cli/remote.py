"""`--server`: a command that has a route asks the service, in place of a ledger."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeAlias, TypeGuard, TypeVar

import click
from click.core import ParameterSource

from evidence_tool.cli.options import Command, open_workspace, project_dir_option, store_options
from evidence_tool.common.errors import EvidenceError

if TYPE_CHECKING:
    from evidence_tool.service.client import Client
    from evidence_tool.store.workspace import Workspace

P = ParamSpec("P")
T = TypeVar("T")

Place: TypeAlias = "Workspace | Client"  # where a command finds the ledger

_PLACES = ("project_dir", "store", "ledger", "config")

server_option = click.option(
    "--server",
    metavar="URL",
    help="Ask this service, with the token in $EVIDENCE_TOKEN. Default: $EVIDENCE_SERVER.",
)


def place_options(command: Command) -> Command:
    """Adds `--server` to the options that say where to work, and passes them to the command as `place`."""

    @project_dir_option
    @store_options
    @server_option
    @functools.wraps(command)
    def with_place(**given: Any) -> Any:
        client = open_client(given, *(name for name in given if name not in _PLACES))
        workspace = None if client else open_workspace(given["project_dir"], given)
        rest = {name: value for name, value in given.items() if name not in (*_PLACES, "actor")}
        return command(place=client or workspace, **rest)

    return with_place


def open_client(given: dict[str, Any], *supported: str) -> "Client | None":
    """None where no server is named. Takes `server` out of `given`, and refuses flags not `supported`."""
    url = given.pop("server")
    if url is None and not (url := os.environ.get("EVIDENCE_SERVER", "").strip()):
        return None
    from evidence_tool.service.client import Client

    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_given and option.name not in ("server", *supported):
            raise _only_local(option.opts[0])
    return Client(url, actor=given.get("actor"))


def call(
    function: "Callable[Concatenate[Workspace, P], T]", place: Place, /, *args: P.args, **kwargs: P.kwargs
) -> T:
    """The function in a workspace, or the client's method of the same name."""
    if _is_local(place):
        return function(place, *args, **kwargs)
    method: Callable[..., T] = getattr(place, function.__name__)
    known = inspect.signature(method).parameters
    for name, value in kwargs.items():
        if value and name not in known:
            raise _only_local(f"--{name.replace('_', '-')}")
    return method(*args, **{name: value for name, value in kwargs.items() if name in known})


def require_local(place: Place, flag: str) -> None:
    """For a flag that needs dbt, or this host's files."""
    if not _is_local(place):
        raise _only_local(flag)


def _is_local(place: Place) -> "TypeGuard[Workspace]":
    from evidence_tool.store.workspace import Workspace  # with SQLAlchemy, which `lineage dump` does without

    return isinstance(place, Workspace)


def _only_local(flag: str) -> EvidenceError:
    return EvidenceError(
        f"{flag} cannot be used with a server. Leave it out, or drop --server and $EVIDENCE_SERVER."
    )
