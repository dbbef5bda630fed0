"""`lineage`: where metrics come from, as a page, as JSON, or as the answer for one name."""

import os
import sys
import warnings
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from evidence_tool.cli.models import ModelChoice, collect_garbage_seldom, model_options
from evidence_tool.cli.options import (
    PATH,
    as_of_option,
    json_option,
    open_workspace,
    partition_option,
    project_dir_option,
    store_options,
    strict_option,
)
from evidence_tool.cli.output import answer_no_unless, say, show
from evidence_tool.cli.remote import open_client, server_option
from evidence_tool.common.environment import SIGNING_KEY

redact_option = click.option(
    "--redact-sql", is_flag=True, help="Hide all SQL, prose and measurements. Names stay."
)


class _ViewByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["view", *args] if is_bare else args)


@click.group(cls=_ViewByDefault)
def lineage() -> None:
    """Where metrics come from. With no command, `view`.

    \b
    Example:
      evidence_tool lineage
      evidence_tool lineage impact fct_orders
    """


@lineage.command()
@partition_option("Lay this partition's verdicts over the graph.")
@redact_option
@click.option("--out", type=PATH, metavar="FILE", help="Default: reports/lineage.html in the project.")
@click.option("--no-open", is_flag=True, help="Only write the page, and print its path.")
@model_options
@store_options
@server_option
def view(
    choice: ModelChoice,
    partition: str | None,
    redact_sql: bool,
    out: Path | None,
    no_open: bool,
    **given: Any,
) -> None:
    """Write the graph as one offline page, and open it.

    \b
    Example:
      evidence_tool lineage view --partition 2026-04-17
      evidence_tool lineage view --ontology shop.ontology.yaml --out lineage.html
    """
    from evidence_tool.artifacts.project import find_project_dir
    from evidence_tool.common.files import write_text
    from evidence_tool.render.lineage_page import render_lineage_page

    if client := open_client(given, "partition", "redact_sql", "out", "no_open"):
        page = client.lineage_page(partition, redact_sql=redact_sql)
    else:
        graph, overlay = choice.graph_with_models(redact_sql), None
        if partition is not None:
            from evidence_tool.review.overlay import trust_overlay

            overlay = trust_overlay(open_workspace(choice.project_dir, given), graph, partition)
        page = render_lineage_page(graph, overlay, redact_sql=redact_sql)
    out = out or find_project_dir(choice.project_dir) / "reports" / "lineage.html"
    write_text(out, page)
    say(str(out))
    if not no_open:
        _open_in_browser(out)


def _open_in_browser(page: Path) -> None:
    """Only with a display: without one, Python would start a text browser in the terminal."""
    import webbrowser

    if sys.platform in ("darwin", "win32") or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        os.environ.pop(SIGNING_KEY, None)  # the browser inherits this process's environment
        webbrowser.open(page.resolve().as_uri())


@lineage.command()
@model_options
@redact_option
@click.option("--models", is_flag=True, help="Add dbt's sources, models and exposures, with their columns.")
@click.option("--out", type=PATH, metavar="FILE", help="Default: stdout.")
@click.option("--json", is_flag=True, expose_value=False, help="Changes nothing: the graph is always JSON.")
def dump(choice: ModelChoice, redact_sql: bool, models: bool, out: Path | None) -> None:
    """Print the graph as JSON.

    \b
    Example:
      evidence_tool lineage dump --model shop.yaml --redact-sql > graph.json
      evidence_tool lineage dump --models --out graph.json
    """
    from evidence_tool.common.files import write_chunks
    from evidence_tool.lineage.dump import graph_json

    graph = choice.graph_with_models(redact_sql, required=True) if models else choice.graph(redact_sql)
    if out:
        write_chunks(out, graph_json(graph))
    else:
        sys.stdout.buffer.writelines(graph_json(graph))
        sys.stdout.buffer.flush()


@lineage.command()
@click.argument("name")
@model_options
@click.option("--upstream", is_flag=True, help="Show where NAME comes from instead.")
@json_option
def impact(choice: ModelChoice, name: str, upstream: bool, as_json: bool) -> None:
    """List what depends on NAME: a source, model, table, column, dataset, field or metric.

    \b
    Example:
      evidence_tool lineage impact stg_orders.amount
      evidence_tool lineage impact net_revenue --upstream
    """
    from evidence_tool.lineage import impact as analysis
    from evidence_tool.render.lineage_text import impact_text

    show(analysis.impact(choice.graph_with_models(), name, upstream=upstream), as_json, impact_text)


@lineage.command()
@click.option("--state", type=PATH, required=True, metavar="DIR", help="The target folder to compare with.")
@click.option(
    "--fail-on",
    type=click.Choice(["breaking", "metrics", "exposures", "checks", "any"]),
    multiple=True,
    help="Exit 1 if something breaks, or if one of these changes or is removed. May be repeated.",
)
@click.option("--markdown", type=PATH, metavar="FILE", help="Also write a pull request's comment.")
@json_option
@project_dir_option
@click.option("--target-dir", type=PATH, metavar="DIR", help="dbt's artifacts. Default: the project's.")
def diff(
    state: Path,
    fail_on: tuple[str, ...],
    markdown: Path | None,
    as_json: bool,
    project_dir: Path | None,
    target_dir: Path | None,
) -> None:
    """List the columns, metrics, exposures and checks that differ from another version of the project.

    \b
    Example:
      evidence_tool lineage diff --state main-target
      evidence_tool lineage diff --state main-target --markdown comment.md --fail-on breaking
    """
    from evidence_tool.artifacts.project import find_project_dir, find_target_dir
    from evidence_tool.common.files import write_text
    from evidence_tool.lineage.diff.compare import compare
    from evidence_tool.lineage.engine import NoMetricsWarning
    from evidence_tool.render.lineage_diff import diff_markdown, diff_text

    collect_garbage_seldom()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NoMetricsWarning)
        found = compare(state, target_dir or find_target_dir(find_project_dir(project_dir)))
    if markdown:
        write_text(markdown, diff_markdown(found))
    show(found, as_json, diff_text)
    answer_no_unless(not any(map(found.meets, fail_on)))


@lineage.command()
@click.argument("metrics", metavar="[METRIC]...", nargs=-1)
@partition_option("The partition or range. Default: unpartitioned.")
@strict_option
@click.option(
    "--by-column", is_flag=True, help="A failure in columns that a metric does not read is only a note."
)
@as_of_option
@json_option
@model_options
@store_options
@server_option
def trust(
    choice: ModelChoice,
    metrics: tuple[str, ...],
    partition: str | None,
    strict: bool,
    by_column: bool,
    as_of: datetime | None,
    as_json: bool,
    **given: Any,
) -> None:
    """May these metrics, or all, be used for a partition? Exits 0 for yes, 1 for no.

    \b
    Example:
      evidence_tool lineage trust net_revenue revenue_7d --partition 2026-04-17
    """
    from evidence_tool.datasets import trust as trusting
    from evidence_tool.render.review import trust_text

    if client := open_client(given, "metrics", "partition", "strict", "by_column", "as_of", "as_json"):
        found = client.trust(metrics, partition, strict=strict, as_of=as_of, by_column=by_column)
    else:
        workspace = open_workspace(choice.project_dir, given)
        graph = None if choice.defers_to_ledger(as_of) else choice.graph()
        found = trusting.trust(
            workspace,
            graph,
            metrics,
            partition,
            strict=strict,
            as_of=as_of,
            by_column=by_column,
            target_dir=choice.target_dir,
        )
    show(found, as_json, trust_text)
    answer_no_unless(all(answer.usable for answer in found))
