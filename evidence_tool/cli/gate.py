"""`gate`, `waive` and `recall`: may it be consumed, and a person's word either way."""

from datetime import datetime, timedelta
from functools import partial

import click

from evidence_tool.cli.options import (
    as_of_option,
    by_option,
    duration,
    json_option,
    partition_option,
    split_dbt_args,
    strict_option,
    time,
)
from evidence_tool.cli.output import answer_no_unless, say, show
from evidence_tool.cli.remote import Place, call, place_options, require_local
from evidence_tool.common.collector import before_exit
from evidence_tool.datasets import gate as gating
from evidence_tool.datasets import waivers
from evidence_tool.render.datasets import answers_text, recalled_text, waiting_text, waiver_text


@click.command()
@click.argument("assets", metavar="ASSET...", nargs=-1, required=True)
@partition_option("The partition, or a range of which all must be usable. Default: unpartitioned.")
@strict_option
@click.option(
    "--wait", type=duration, metavar="DURATION", help="Ask again until all are usable, for this long."
)
@click.option("--columns", metavar="A,B", multiple=True, help="Answer for just these columns.")
@click.option("--promoted", is_flag=True, help="Answer for the promoted copy, not the working table.")
@click.option("--live", is_flag=True, help="Take a profile first, to see a change made behind the tool.")
@as_of_option
@json_option
@place_options
def gate(
    place: Place,
    assets: tuple[str, ...],
    partition: str | None,
    strict: bool,
    wait: timedelta | None,
    columns: tuple[str, ...],
    promoted: bool,
    live: bool,
    as_of: datetime | None,
    as_json: bool,
) -> None:
    """May these assets be consumed? Exits 0 for yes, 1 for no.

    An ASSET may also be exposure:NAME or metric:NAME. With --live, dbt's options may follow `--`.

    \b
    Example:
      evidence_tool gate fct_orders dim_customers --partition 2026-04-17 --wait 30m
    """
    ask = gating.gate
    if live:
        from evidence_tool.runs.live import live_gate

        require_local(place, "--live")
        assets, dbt_args = split_dbt_args(assets)
        ask = partial(live_gate, dbt_args=dbt_args)
    answers = call(
        ask,
        place,
        assets,
        partition,
        strict=strict,
        wait=wait,
        as_of=as_of,
        columns=columns or None,
        promoted=promoted,
        on_wait=lambda held: say(waiting_text(held), err=True),
    )
    usable = all(answer.usable for answer in answers)
    if wait and not usable:
        say(f"Timed out after {wait}.", err=True)
    show(answers, as_json, answers_text)
    answer_no_unless(usable)


@click.command()
@click.argument("asset")
@partition_option("The blocked partition, or unpartitioned for the whole table.", required=True)
@by_option
@click.option("--reason", metavar="TEXT", required=True, help="Why the data may be used all the same.")
@click.option("--until", type=time, metavar="TIME", help="When the waiver ends. With no zone, UTC.")
@json_option
@place_options
def waive(
    place: Place,
    asset: str,
    partition: str,
    reason: str,
    until: datetime | None,
    as_json: bool,
) -> None:
    """Let consumers use blocked data, until its failures end. A strict gate stays shut.

    \b
    Example:
      evidence_tool waive fct_orders --partition 2026-04-20 --by ana --reason "a public holiday"
    """
    waiver = call(waivers.waive, place, asset, partition, by=place.actor, reason=reason, until=until)
    show(waiver, as_json, waiver_text)


@click.command()
@click.argument("asset")
@partition_option("The partition or range that is bad. Default: the whole table.")
@by_option
@click.option("--reason", metavar="TEXT", required=True, help="What is wrong with it, or why it is not.")
@click.option("--lift", is_flag=True, help="The recall was a false alarm: free it, and its descendants.")
@json_option
@place_options
@before_exit()
def recall(place: Place, asset: str, partition: str | None, reason: str, lift: bool, as_json: bool) -> None:
    """Mark released data as bad, and shut all that was built from it.

    \b
    Example:
      evidence_tool recall fct_orders --partition 2026-04-17 --by ana --reason "prices were in cents"
    """
    from evidence_tool.datasets import recalls

    show(call(recalls.recall, place, asset, partition, reason=reason, lift=lift), as_json, recalled_text)
