"""`dispatch` and `backfill`: run what is due, and plan what is missing."""

import signal
from datetime import timedelta
from functools import partial
from itertools import chain

import click

from evidence_tool.cli.options import duration, json_option, partition_option, workspace_options
from evidence_tool.cli.output import answer_no_unless, print_json, say, show
from evidence_tool.consumers import dispatch as dispatching
from evidence_tool.datasets import backfill as planning
from evidence_tool.render.datasets import dispatched_text, happening_text, plan_text
from evidence_tool.store.workspace import Workspace


@click.command()
@click.argument("consumers", metavar="[CONSUMER]...", nargs=-1)
@partition_option("Only this partition or range. Default: all.")
@click.option(
    "--watch", is_flag=True, help="Keep dispatching until stopped. With --json, a line for each busy round."
)
@click.option(
    "--interval", type=duration, default="10s", metavar="DURATION", help="Between rounds. Default: 10s."
)
@click.option(
    "--lease",
    type=duration,
    default="1m",
    metavar="DURATION",
    help="How soon after a dispatcher dies its trigger is delivered again. Default: 1m.",
)
@click.option("--retry-failed", is_flag=True, help="Run triggers again that have used up their retries.")
@json_option
@workspace_options
def dispatch(
    workspace: Workspace,
    consumers: tuple[str, ...],
    partition: str | None,
    watch: bool,
    interval: timedelta,
    lease: timedelta,
    retry_failed: bool,
    as_json: bool,
) -> None:
    """Run the consumers in evidence.yml whose datasets are usable.

    Exits 1 if a command failed.

    \b
    Example:
      evidence_tool dispatch
      evidence_tool dispatch --watch --interval 30s
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a running command is stopped too
    once = partial(
        dispatching.dispatch,
        workspace,
        consumers,
        partition,
        lease=lease,
        listener=lambda happening: say(happening_text(happening), err=as_json),
    )
    first = once(retry_failed=retry_failed)
    if not watch:
        show(first, as_json, dispatched_text)
        answer_no_unless(first.ok)
        return
    for dispatched in chain([first], dispatching.keep_dispatching(workspace, once, interval)):
        if as_json and (dispatched.triggers or dispatched.alerts):
            print_json(dispatched, indent=-1)


@click.command()
@click.argument("assets", metavar="[ASSET]...", nargs=-1)
@partition_option("The partition or range to look at.", required=True)
@json_option
@workspace_options
def backfill(workspace: Workspace, assets: tuple[str, ...], partition: str, as_json: bool) -> None:
    """Plan how to fix what is missing, failed or expired. Changes nothing.

    With assets, the plan is for them and their ancestors.

    \b
    Example:
      evidence_tool backfill --partition 2026-04-06..2026-04-21
    """
    show(planning.backfill(workspace, partition, assets), as_json, plan_text)
