"""`dataset`: look at states, and report them for producers outside dbt."""

from typing import Any

import click

from evidence_tool.cli import output
from evidence_tool.cli.options import by_option, json_option, options, partition_option
from evidence_tool.cli.remote import Place, call, place_options
from evidence_tool.common.text import printable
from evidence_tool.datasets import listing, producers
from evidence_tool.render.datasets import dataset_text, datasets_text, events_text, states_text

_change_options = options(
    click.argument("name"),
    partition_option("The partition or range. Default: unpartitioned."),
    by_option,
    json_option,
    place_options,
)
_reason_option = click.option("--reason", default="", metavar="TEXT", help="A few words for the ledger.")


@click.group()
def dataset() -> None:
    """Look at datasets, and report their states from outside dbt.

    \b
    Example:
      evidence_tool dataset list
    """


@dataset.command("list")
@partition_option("Show each state at this partition. Default: at the dataset's last one.")
@click.option("--namespace", metavar="NAME", help="Only this namespace.")
@json_option
@place_options
def list_(place: Place, partition: str | None, namespace: str | None, as_json: bool) -> None:
    """List the datasets and their states.

    \b
    Example:
      evidence_tool dataset list --partition 2026-04-17
    """
    output.show(call(listing.list_datasets, place, partition, namespace), as_json, datasets_text)


@dataset.command()
@click.argument("name")
@partition_option("Only this partition or range.")
@json_option
@place_options
def show(place: Place, name: str, partition: str | None, as_json: bool) -> None:
    """Show one dataset, and the state of each partition.

    \b
    Example:
      evidence_tool dataset show fct_orders
    """
    output.show(call(listing.show_dataset, place, name, partition), as_json, dataset_text)


@dataset.command()
@click.argument("name", required=False)
@partition_option("Only this partition or range.")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), default=100, metavar="N", help="The last N. Default: 100."
)
@json_option
@place_options
def events(place: Place, name: str | None, partition: str | None, limit: int, as_json: bool) -> None:
    """List the newest events, of one dataset or of all.

    \b
    Example:
      evidence_tool dataset events fct_orders --partition 2026-04-17
    """
    output.show(call(listing.list_events, place, name, partition, limit), as_json, events_text)


@dataset.command()
@click.argument("name")
@click.option("--namespace", metavar="NAME", help="Its business domain. Default: the dbt project's name.")
@click.option("--owner", metavar="WHO", help="Who answers for it.")
@click.option("--description", metavar="TEXT", help="What it holds.")
@click.option("--relation", metavar="TABLE", help="Its table, by which `lineage trust` finds it.")
@click.option(
    "--column", "columns", metavar="NAME[:TYPE]", multiple=True, help="A column. Repeat it for each."
)
@click.option(
    "--partitioned/--unpartitioned", default=None, help="Unpartitioned, one state answers for every key."
)
@by_option
@json_option
@place_options
def register(place: Place, name: str, columns: tuple[str, ...], as_json: bool, **fields: Any) -> None:
    """Add a dataset that dbt does not build, or describe one.

    \b
    Example:
      evidence_tool dataset register clicks --namespace web --owner platform --column url:text
    """
    typed = {column: kind or None for column, _, kind in (spec.partition(":") for spec in columns)}
    registered = call(producers.register, place, name, columns=typed, **fields)
    output.show(registered, as_json, lambda dataset: printable(f"{dataset.id} is registered."))


@dataset.command()
@_change_options
def begin(place: Place, name: str, partition: str | None, as_json: bool) -> None:
    """A producer starts: the partition becomes PENDING.

    \b
    Example:
      evidence_tool dataset begin clicks --partition 2026-04-17
    """
    output.show(call(producers.begin, place, name, partition), as_json, states_text)


@dataset.command()
@_reason_option
@_change_options
def ready(place: Place, name: str, partition: str | None, reason: str, as_json: bool) -> None:
    """A producer has finished: READY but unverified, so a strict gate says no.

    \b
    Example:
      evidence_tool dataset ready clicks --partition 2026-04-17
    """
    output.show(call(producers.ready, place, name, partition, reason), as_json, states_text)


@dataset.command()
@_reason_option
@_change_options
def fail(place: Place, name: str, partition: str | None, reason: str, as_json: bool) -> None:
    """A producer has failed: the partition becomes FAILED.

    \b
    Example:
      evidence_tool dataset fail clicks --partition 2026-04-17 --reason "the export was cut short"
    """
    output.show(call(producers.fail, place, name, partition, reason), as_json, states_text)


@dataset.command()
@_reason_option
@_change_options
def skip(place: Place, name: str, partition: str | None, reason: str, as_json: bool) -> None:
    """An operator holds a partition back: it becomes SKIPPED.

    \b
    Example:
      evidence_tool dataset skip clicks --partition 2026-04-17 --reason "the tracker was down"
    """
    output.show(call(producers.skip, place, name, partition, reason), as_json, states_text)
