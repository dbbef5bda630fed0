"""`gate` and `waive`: may it be consumed, and a person's override."""

from datetime import datetime, timedelta

import click

from evidence_tool.cli.options import (
    duration,
    json_option,
    partition_option,
    strict_option,
    time,
    workspace_options,
)
from evidence_tool.cli.output import answer_no_unless, say, show
from evidence_tool.datasets import gate as gating
from evidence_tool.datasets import waivers
from evidence_tool.render.datasets import answers_text, waiting_text, waiver_text
from evidence_tool.store.workspace import Workspace


@click.command()
@click.argument("assets", metavar="ASSET...", nargs=-1, required=True)
@partition_option("The partition, or a range of which all must be usable. Default: unpartitioned.")
@strict_option
@click.option(
    "--wait", type=duration, metavar="DURATION", help="Ask again until all are usable, for this long."
)
@json_option
@workspace_options
def gate(
    workspace: Workspace,
    assets: tuple[str, ...],
    partition: str | None,
    strict: bool,
    wait: timedelta | None,
    as_json: bool,
) -> None:
    """May these assets be consumed? Exits 0 for yes, 1 for no.

    \b
    Example:
      evidence_tool gate fct_orders dim_customers --partition 2026-04-17 --wait 30m
    """
    answers = gating.gate(
        workspace,
        assets,
        partition,
        strict=strict,
        wait=wait,
        on_wait=lambda held: say(waiting_text(held), err=True),
    )
    usable = all(answer.usable for answer in answers)
    if wait and not usable:
        say(f"Timed out after {wait}.", err=True)
    show(answers, as_json, answers_text)
    answer_no_unless(usable)


@click.command()
@click.argument("asset")
@partition_option("The partition of the blocked record, or unpartitioned.", required=True)
@click.option("--by", metavar="WHO", required=True, help="Who takes the responsibility.")
@click.option("--reason", metavar="TEXT", required=True, help="Why the data may be used all the same.")
@click.option("--until", type=time, metavar="TIME", help="When the waiver ends. With no zone, UTC.")
@json_option
@workspace_options
def waive(
    workspace: Workspace,
    asset: str,
    partition: str,
    by: str,
    reason: str,
    until: datetime | None,
    as_json: bool,
) -> None:
    """Let consumers use one blocked record. A strict gate stays shut.

    \b
    Example:
      evidence_tool waive fct_orders --partition 2026-04-20 --by ana --reason "a public holiday"
    """
    waiver = waivers.waive(workspace, asset, partition, by=by, reason=reason, until=until)
    show(waiver, as_json, waiver_text)
