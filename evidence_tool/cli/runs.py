"""`build` and `generate`: from a dbt run to evidence."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from evidence_tool.cli.options import (
    PATH,
    by_option,
    dbt_option,
    json_option,
    open_workspace,
    options,
    partition_option,
    project_dir_option,
    store_options,
    time,
    workspace_options,
)
from evidence_tool.cli.output import answer_no_unless, print_json, say
from evidence_tool.common.collector import before_exit
from evidence_tool.common.files import append_text, write_text
from evidence_tool.render.summary import run_summary
from evidence_tool.runs import generate as generating
from evidence_tool.runs.generate import Generated, Provenance
from evidence_tool.store.workspace import Workspace

_sources_option = click.option(
    "--sources", type=PATH, metavar="FILE", help="The sources.json of `dbt source freshness`."
)
_relocate_option = click.option(
    "--relocate", is_flag=True, help="Accept that known models have moved to another database or schema."
)
_provenance_options = options(
    by_option,
    click.option(
        "--git-sha",
        metavar="SHA",
        help="Default: $EVIDENCE_GIT_SHA, $GIT_SHA, the CI's own variable, or the checkout's.",
    ),
    click.option(
        "--trace-id", metavar="ID", help="Default: $EVIDENCE_TRACE_ID, else the trace in $TRACEPARENT."
    ),
    click.option(
        "--data-release-id", metavar="ID", help="Default: $EVIDENCE_DATA_RELEASE_ID or $DATA_RELEASE_ID."
    ),
)
_output_options = options(
    click.option(
        "--markdown", type=PATH, metavar="FILE", help="Append a summary, as to $GITHUB_STEP_SUMMARY."
    ),
    click.option("--junit", type=PATH, metavar="FILE", help="Write JUnit XML."),
    json_option,
)


def _provenance(given: dict[str, Any]) -> Provenance:
    return Provenance(*(given.pop(field) for field in Provenance.__struct_fields__))


def _tell(
    workspace: Workspace, generated: Generated, markdown: Path | None, junit: Path | None, as_json: bool
) -> None:
    if markdown:
        from evidence_tool.render.markdown import markdown_summary

        append_text(markdown, markdown_summary(generated))
    if junit:
        from evidence_tool.render.junit import junit_xml

        write_text(junit, junit_xml(generated))
    if as_json:
        print_json(generated.records)
    else:
        say(run_summary(generated, workspace.config.lakehouse is not None))


@click.command()
@click.option(
    "--target-dir",
    "target_dirs",
    type=PATH,
    metavar="DIR",
    multiple=True,
    help="dbt's artifacts. Repeat it to merge invocations. Default: the project's.",
)
@partition_option("The run's partition or range, where dbt's artifacts do not say.")
@_sources_option
@click.option(
    "--not-before", type=time, metavar="TIME", help="Refuse results older than this. With no zone, UTC."
)
@click.option("--dry-run", is_flag=True, help="Write records that release nothing, and change no state.")
@click.option(
    "--fail-on", type=click.Choice(["block", "note"]), help="Exit 1 if an asset is this bad, or worse."
)
@_relocate_option
@_provenance_options
@_output_options
@workspace_options
@before_exit()
def generate(
    workspace: Workspace,
    target_dirs: tuple[Path, ...],
    partition: str | None,
    sources: Path | None,
    not_before: datetime | None,
    dry_run: bool,
    fail_on: str | None,
    relocate: bool,
    **given: Any,
) -> None:
    """Turn dbt's artifacts into evidence with a release decision.

    \b
    Example:
      evidence_tool generate
      evidence_tool generate --target-dir target/run --target-dir target/test --fail-on block
    """
    generated = generating.generate(
        workspace,
        target_dirs,
        partition,
        sources=sources,
        not_before=not_before,
        dry_run=dry_run,
        relocate=relocate,
        provenance=_provenance(given),
    )
    _tell(workspace, generated, **given)
    answer_no_unless(fail_on is None or not generated.has(fail_on))


class _Build(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            raise click.UsageError(
                f"{error.format_message()} dbt's own options go after `--`.", ctx
            ) from error


@click.command(cls=_Build)
@partition_option("The partition or range to build, such as 2026-04-17 or 2026-04-01..2026-04-30.")
@_sources_option
@click.option("--promote", is_flag=True, help="Then copy all that is usable to its promoted schema.")
@dbt_option
@_relocate_option
@_provenance_options
@_output_options
@project_dir_option
@store_options
@click.argument("dbt_args", nargs=-1, type=click.UNPROCESSED, metavar="[-- DBT_ARGS]")
def build(
    partition: str | None,
    sources: Path | None,
    promote: bool,
    dbt: str | None,
    relocate: bool,
    project_dir: Path | None,
    dbt_args: tuple[str, ...],
    **given: Any,
) -> None:
    """Run `dbt build`, and turn what it did into evidence.

    Exits 1 if dbt failed, a selected asset is blocked or a promotion failed. A run with --empty or --sample
    can exit 0, and releases nothing.

    \b
    Example:
      evidence_tool build --partition 2026-04-17
      evidence_tool build --partition 2026-04-06..2026-04-12 -- --select +fct_orders
    """
    from evidence_tool.render.warehouse import promotions_text, restated_lines
    from evidence_tool.runs import build as building
    from evidence_tool.runs.arguments import project_dir_in

    workspace = open_workspace(project_dir_in(dbt_args) or project_dir, given)
    output = sys.stderr if given["as_json"] else None
    built = building.build(
        workspace,
        partition,
        dbt_args,
        sources=sources,
        dbt=dbt,
        output=output,
        promote=promote,
        relocate=relocate,
        provenance=_provenance(given),
    )
    say("", err=given["as_json"])
    if built.generated:
        _tell(workspace, built.generated, **given)
        if built.rechecked and built.rechecked.restated:
            say("\n".join(restated_lines(built.rechecked)), err=given["as_json"])
        if built.promotions:
            say("\n" + promotions_text(built.promotions), err=given["as_json"])
    else:
        say(
            "dbt stopped before it touched any asset. No evidence was written, and no state changed.",
            err=True,
        )
        if given["as_json"]:
            print_json([])
    answer_no_unless(built.ok)
