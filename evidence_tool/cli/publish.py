"""`publish`: tell schedulers and other systems what the ledger knows."""

import click

from evidence_tool.cli.options import json_option, workspace_options
from evidence_tool.cli.output import answer_no_unless, show
from evidence_tool.publish import publishing
from evidence_tool.render.publish import published_text
from evidence_tool.store.workspace import Workspace


@click.command()
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@click.option(
    "--from-now", is_flag=True, help="Send nothing: the named targets will hear only of what happens next."
)
@click.option(
    "--drop-refused", is_flag=True, help="Give up what an earlier publish left, if it is refused now."
)
@json_option
@workspace_options
def publish(
    workspace: Workspace, targets: tuple[str, ...], from_now: bool, drop_refused: bool, as_json: bool
) -> None:
    """Tell Airflow, Dagster, OpenLineage, Slack and webhooks what is new.

    The targets are in evidence.yml. Exits 1 if one is left behind; the next publish carries on.

    \b
    Example:
      evidence_tool publish
      evidence_tool publish airflow --from-now
    """
    outcomes = publishing.publish(workspace, targets, from_now=from_now, drop_refused=drop_refused)
    show(outcomes, as_json, lambda _: published_text(outcomes, workspace.command))
    answer_no_unless(all(outcome.up_to_date for outcome in outcomes))
