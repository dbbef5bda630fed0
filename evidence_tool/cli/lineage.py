"""`lineage`: where metrics come from, as a page, as JSON, or as the answer for one name."""

import functools
import gc
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from evidence_tool.cli.options import PATH, json_option, project_dir_option

if TYPE_CHECKING:
    from evidence_tool.lineage.engine import Engine


class ModelChoice(NamedTuple):
    """The options that say which semantic model is meant."""

    project_dir: Path | None
    target_dir: Path | None
    model: Path | None
    model_name: str | None
    ontology: Path | None
    mapping: str | None

    def engine(self) -> "Engine":
        from evidence_tool.artifacts.project import find_project_dir, find_target_dir
        from evidence_tool.lineage.engine import Engine

        target_dir = self.target_dir
        if not (target_dir or self.model or self.ontology):
            target_dir = find_target_dir(find_project_dir(self.project_dir))
        # The collector would scan a large model again and again while it grows, and find nothing.
        thresholds = gc.get_threshold()
        gc.set_threshold(100_000)
        click.get_current_context().call_on_close(lambda: gc.set_threshold(*thresholds))
        return Engine(
            self.model,
            target_dir=target_dir,
            model_name=self.model_name,
            ontology_path=self.ontology,
            mapping=self.mapping,
        )


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of `ModelChoice`, and passes them to the command as `choice`."""

    @project_dir_option
    @click.option("--target-dir", type=PATH, metavar="DIR", help="dbt's artifacts. Default: the project's.")
    @click.option("--model", type=PATH, metavar="FILE", help="An Apache Ossie model, in place of dbt's.")
    @click.option("--model-name", metavar="NAME", help="Which model, if that file holds several.")
    @click.option("--ontology", type=PATH, metavar="FILE", help="An Apache Ossie ontology.")
    @click.option("--mapping", metavar="NAME", help="Which of the ontology's mappings, if it has several.")
    @functools.wraps(command)
    def with_choice(**options: Any) -> Any:
        return command(choice=ModelChoice(*(options.pop(name) for name in ModelChoice._fields)), **options)

    return with_choice


redact_option = click.option(
    "--redact-sql", is_flag=True, help="Hide all SQL, descriptions and extension payloads. Names stay."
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
@model_options
@redact_option
@click.option("--out", type=PATH, metavar="FILE", help="Default: reports/lineage.html in the project.")
@click.option("--no-open", is_flag=True, help="Only write the page, and print its path.")
def view(choice: ModelChoice, redact_sql: bool, out: Path | None, no_open: bool) -> None:
    """Write the graph as one offline page, and open it.

    \b
    Example:
      evidence_tool lineage view --ontology shop.ontology.yaml --out lineage.html
    """
    from evidence_tool.artifacts.project import find_project_dir
    from evidence_tool.common.files import write_text
    from evidence_tool.render.lineage_page import render_lineage_page

    page = render_lineage_page(choice.engine().shared_lineage(redact_sql))
    out = out or find_project_dir(choice.project_dir) / "reports" / "lineage.html"
    write_text(out, page)
    click.echo(out)
    if not no_open:
        open_in_browser(out)


def open_in_browser(page: Path) -> None:
    """Only with a display: without one, Python would start a text browser in the terminal."""
    import webbrowser

    if sys.platform in ("darwin", "win32") or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        webbrowser.open(page.resolve().as_uri())


@lineage.command()
@model_options
@redact_option
@click.option("--out", type=PATH, metavar="FILE", help="Default: stdout.")
@click.option("--json", is_flag=True, expose_value=False, help="Changes nothing: the graph is always JSON.")
def dump(choice: ModelChoice, redact_sql: bool, out: Path | None) -> None:
    """Print the graph as JSON.

    \b
    Example:
      evidence_tool lineage dump --model shop.yaml --redact-sql > graph.json
    """
    from evidence_tool.lineage.dump import graph_json, write_graph

    graph = choice.engine().shared_lineage(redact_sql)
    if out:
        write_graph(graph, out)
    else:
        sys.stdout.buffer.writelines(graph_json(graph))
        sys.stdout.buffer.flush()


@lineage.command()
@click.argument("name")
@model_options
@click.option("--upstream", is_flag=True, help="Show where NAME comes from instead.")
@json_option
def impact(choice: ModelChoice, name: str, upstream: bool, as_json: bool) -> None:
    """List the metrics that read NAME: a table, column, dataset, field or metric.

    \b
    Example:
      evidence_tool lineage impact fct_orders.amount
      evidence_tool lineage impact net_revenue --upstream
    """
    from evidence_tool.lineage import impact as analysis
    from evidence_tool.render.lineage_text import impact_text

    answer = analysis.impact(choice.engine().shared_lineage(), name, upstream=upstream)
    click.echo(json.dumps(answer, indent=2) if as_json else impact_text(answer))
