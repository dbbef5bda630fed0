"""The report and the lineage viewer, made anew for each request."""

import warnings
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from evidence_tool.artifacts.manifest import MANIFEST
from evidence_tool.artifacts.project import find_target_dir
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import join_truncated
from evidence_tool.datasets.trust import Graph
from evidence_tool.lineage.engine import Engine, NoMetricsWarning
from evidence_tool.render.lineage_page import render_lineage_page
from evidence_tool.render.report_page import render_report_page
from evidence_tool.review import report as reporting
from evidence_tool.review.overlay import trust_overlay
from evidence_tool.service import parameters
from evidence_tool.service.backend import Reader
from evidence_tool.store.view import reading
from evidence_tool.store.workspace import Workspace

router = APIRouter(default_response_class=HTMLResponse)


@router.get("/", include_in_schema=False)
async def home(caller: Reader, query: Annotated[parameters.Query, Query()]) -> Response:
    return RedirectResponse("report")


@router.get("/report")
async def report(caller: Reader, query: Annotated[parameters.ReportQuery, Query()]) -> Response:
    """The page that `report` writes."""

    def render(workspace: Workspace) -> str:
        as_of = parameters.moment(query.as_of)
        return render_report_page(reporting.report(workspace, query.partition, as_of=as_of))

    return HTMLResponse(await caller.run("page", render))


@router.get("/lineage")
async def lineage(caller: Reader, query: Annotated[parameters.LineageQuery, Query()]) -> Response:
    """The page that `lineage view` writes. With a partition, its verdicts lie over the graph."""

    def render(workspace: Workspace) -> str:
        graph = _graph(workspace, query)
        overlay = None if query.partition is None else trust_overlay(workspace, graph, query.partition)
        return render_lineage_page(graph, overlay, redact_sql=query.redact_sql)

    return HTMLResponse(await caller.run("page", render))


def _graph(workspace: Workspace, query: parameters.LineageQuery) -> Graph:
    """From dbt's artifacts where this host has them. The ledger has only the metrics, without their SQL."""
    target_dir = find_target_dir(workspace.project_dir)
    if (target_dir / MANIFEST).exists() and not query.project:
        versions = frozenset((path, path.stat().st_mtime_ns) for path in target_dir.glob("*.json"))
        return _traced(target_dir, versions, query.redact_sql)
    with reading(workspace) as view:
        graphs = {project.project: project.graph for project in view.projects() if project.graph}
    if not graphs:
        raise EvidenceError(
            "The ledger knows no metrics, and the service's project has no manifest.json. "
            "Run `dbt compile` there, or `generate` in a project that has metrics."
        )
    chosen = [graph for name, graph in graphs.items() if query.project in (None, name)]
    if len(chosen) != 1:
        raise EvidenceError(f"Give `project` as one of: {join_truncated(graphs, 20)}.")
    return chosen[0]


@lru_cache(maxsize=2)
def _traced(target_dir: Path, versions: object, redact_sql: bool) -> Graph:
    """Tracing the models' SQL takes seconds, so it is done again only for new `versions` of the files."""
    with warnings.catch_warnings(action="ignore", category=NoMetricsWarning):
        engine = Engine(target_dir=target_dir)
    return engine.shared_lineage(redact_sql, models=engine.has_models)
