"""`recheck` and `promote`: the commands that reach the warehouse, and build nothing."""

import sys

import click

from evidence_tool.cli.options import (
    by_option,
    dbt_option,
    json_option,
    partition_option,
    split_dbt_args,
    strict_option,
    workspace_options,
)
from evidence_tool.cli.output import answer_no_unless, show
from evidence_tool.store.workspace import Workspace

_words = click.argument("words", metavar="[ASSET]... [-- DBT_ARGS]", nargs=-1, type=click.UNPROCESSED)


@click.command()
@_words
@partition_option("The partition or range. Default: all, which reads each table whole.")
@dbt_option
@by_option
@json_option
@workspace_options
def recheck(
    workspace: Workspace, words: tuple[str, ...], partition: str | None, dbt: str | None, as_json: bool
) -> None:
    """Take profiles, and run the checks of the partitions that changed.

    It builds nothing. With no ASSET, it takes all that policy profiles. Exits 1 if a profile failed, or if a
    partition that changed is not usable.

    \b
    Example:
      evidence_tool recheck fct_orders --partition 2026-04-17
      evidence_tool recheck -- --target prod
    """
    from evidence_tool.render.warehouse import rechecked_text
    from evidence_tool.runs import recheck as rechecking

    assets, dbt_args = split_dbt_args(words)
    output = sys.stderr if as_json else None
    rechecked = rechecking.recheck(workspace, assets, partition, dbt_args, dbt=dbt, output=output)
    show(rechecked, as_json, rechecked_text)
    answer_no_unless(rechecked.ok)


@click.command()
@_words
@partition_option("The partition or range to copy. Default: all that are usable.")
@strict_option
@click.option("--dry-run", is_flag=True, help="List what would be copied and removed, and change nothing.")
@dbt_option
@by_option
@json_option
@workspace_options
def promote(
    workspace: Workspace,
    words: tuple[str, ...],
    partition: str | None,
    strict: bool,
    dry_run: bool,
    dbt: str | None,
    as_json: bool,
) -> None:
    """Copy usable partitions to the promoted schema, where dashboards read them.

    With no ASSET, it takes all that policy promotes. It also removes bad rows where policy says `withdraw`,
    and writes the table evidence_status. Exits 1 if something that was usable could not be copied.

    \b
    Example:
      evidence_tool promote
      evidence_tool promote fct_orders --partition 2026-04-17 --dry-run
    """
    from evidence_tool.render.warehouse import promotions_text
    from evidence_tool.runs import promote as promoting

    assets, dbt_args = split_dbt_args(words)
    output = sys.stderr if as_json else None
    promotions = promoting.promote(
        workspace, assets, partition, dbt_args, strict=strict, dry_run=dry_run, dbt=dbt, output=output
    )
    show(promotions, as_json, promotions_text)
    answer_no_unless(promotions.ok)
