"""`dispatch` and `backfill`: run what is due, and plan what is missing."""

import signal
from datetime import timedelta

import click

from evidence_tool.cli.options import duration, json_option, partition_option, workspace_options
from evidence_tool.cli.output import answer_no_unless, print_json, say, show
from evidence_tool.consumers.dispatch import Dispatcher
from evidence_tool.consumers.watching import keep_dispatching
from evidence_tool.datasets import backfill as planning
from evidence_tool.render.datasets import delivery_text, dispatched_text, plan_text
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
    _end_as_on_ctrl_c()
    dispatcher = Dispatcher(
        workspace, consumers, partition, lease, lambda happening: say(delivery_text(happening), err=as_json)
    )
    if not watch:
        show(dispatched := dispatcher.round(retry_failed), as_json, dispatched_text)
        answer_no_unless(dispatched.ok)
        return
    for dispatched in keep_dispatching(workspace, dispatcher, interval, retry_failed):
        if as_json and (dispatched.triggers or dispatched.alerts):
            print_json(dispatched, indent=-1)


def _end_as_on_ctrl_c() -> None:
    """A running command is in a session of its own, and is stopped only if the dispatcher stops it."""
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP", "SIGQUIT") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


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
