"""`serve` and `token`: the HTTP API, and who may use it."""

from datetime import timedelta

import click

from evidence_tool.cli.options import by_option, duration, json_option, workspace_options
from evidence_tool.cli.output import say, show
from evidence_tool.common.text import printable
from evidence_tool.render.tokens import tokens_text
from evidence_tool.service import tokens
from evidence_tool.store.workspace import Workspace


@click.command()
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="Default: 8000.")
@click.option(
    "--workers", type=click.IntRange(1, 64), default=1, metavar="N", help="How many processes. Default: 1."
)
@click.option("--publish-every", type=duration, metavar="DURATION", help="Also run `publish`, this often.")
@workspace_options
def serve(workspace: Workspace, host: str, port: int, workers: int, publish_every: timedelta | None) -> None:
    """Offer the gate, the other questions and the two pages over HTTP.

    Needs the extra `server`. Every route but /healthz needs a token.

    \b
    Example:
      evidence_tool serve
      evidence_tool serve --port 8080 --workers 4 --publish-every 30s
    """
    from evidence_tool.service import server

    server.serve(workspace, host, port, workers, publish_every)


@click.group()
def token() -> None:
    """Say who may use the service.

    These commands work on the ledger itself, and never through a server.

    \b
    Example:
      evidence_tool token list
    """


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(tokens.ROLES, case_sensitive=False),
    required=True,
    help="Ask; also report loads; or also waive, recall and skip.",
)
@by_option
@workspace_options
def create(workspace: Workspace, name: str, role: str) -> None:
    """Print a new token, alone on stdout. NAME is the actor of all that is done with it.

    \b
    Example:
      evidence_tool token create airflow --role read
    """
    secret = tokens.create_token(workspace, name, role)
    say(printable(f"Keep this token: the ledger {workspace.ledger.name} has only its hash."), err=True)
    say(secret)


@token.command("list")
@json_option
@workspace_options
def list_(workspace: Workspace, as_json: bool) -> None:
    """List the tokens, with who created and who revoked each.

    \b
    Example:
      evidence_tool token list
    """
    show(tokens.list_tokens(workspace), as_json, tokens_text)


@token.command()
@click.argument("name")
@by_option
@json_option
@workspace_options
def revoke(workspace: Workspace, name: str, as_json: bool) -> None:
    """Make a token stop working, at once.

    \b
    Example:
      evidence_tool token revoke airflow
    """
    show(tokens.revoke_token(workspace, name), as_json, lambda token: f"`{token.name}` is revoked.")
