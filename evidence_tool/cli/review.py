"""`explain` and `report`: evidence for people."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from evidence_tool.cli.models import ModelChoice, model_options
from evidence_tool.cli.options import (
    PATH,
    as_of_option,
    json_option,
    open_workspace,
    partition_option,
    store_options,
)
from evidence_tool.cli.output import say, show
from evidence_tool.cli.remote import open_client, server_option


@click.command()
@click.argument("asset")
@partition_option("The partition. Default: unpartitioned.")
@as_of_option
@json_option
@model_options
@store_options
@server_option
def explain(
    choice: ModelChoice,
    asset: str,
    partition: str | None,
    as_of: datetime | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Show why an asset has its decision, what that affects, and what to run next.

    ASSET may also be exposure:NAME or metric:NAME.

    \b
    Example:
      evidence_tool explain fct_orders --partition 2026-04-18
    """
    from evidence_tool.artifacts.manifest import read_manifest
    from evidence_tool.render.review import explanation_text
    from evidence_tool.review import explain as explaining

    if client := open_client(given, "asset", "partition", "as_of", "as_json"):
        return show(client.explain(asset, partition, as_of=as_of), as_json, explanation_text)
    workspace = open_workspace(choice.project_dir, given)
    target_dir = None if choice.defers_to_ledger(as_of) else choice.artifacts()
    workspace.progress("Reading the project")
    exposures = read_manifest(target_dir).project.exposures if target_dir else []
    graph = None if choice.defers_to_ledger(as_of) else choice.graph_if_any()
    told = explaining.explain(
        workspace, asset, partition, graph=graph, exposures=exposures, as_of=as_of, target_dir=target_dir
    )
    return show(told, as_json, explanation_text)


@click.command()
@partition_option("The range to show. Default: the last 120 partitions.")
@click.option("--out", type=PATH, metavar="FILE", help="Default: reports/evidence.html in the project.")
@as_of_option
@model_options
@store_options
@server_option
def report(
    choice: ModelChoice, partition: str | None, out: Path | None, as_of: datetime | None, **given: Any
) -> None:
    """Write one offline page: a calendar of verdicts with their history, incidents, waivers and integrity.

    \b
    Example:
      evidence_tool report --partition 2026-04-01..2026-04-30 --out april.html
    """
    from evidence_tool.artifacts.project import find_project_dir
    from evidence_tool.common.files import write_text
    from evidence_tool.render.report_page import render_report_page
    from evidence_tool.review import report as reporting

    if client := open_client(given, "partition", "out", "as_of"):
        page = client.report_page(partition, as_of=as_of)
    else:
        workspace = open_workspace(choice.project_dir, given)
        graph = None if choice.defers_to_ledger(as_of) else choice.graph_if_any()
        page = render_report_page(reporting.report(workspace, partition, graph, as_of=as_of))
    write_text(out := out or find_project_dir(choice.project_dir) / "reports" / "evidence.html", page)
    say(str(out))
