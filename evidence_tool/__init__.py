"""A release gate for dbt data. The Python interface is described in docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evidence_tool.common.errors import EvidenceError, ModelError
from evidence_tool.version import __version__

if TYPE_CHECKING:
    from evidence_tool.common.times import Clock as Clock
    from evidence_tool.consumers.dispatch import dispatch as dispatch
    from evidence_tool.datasets.backfill import backfill as backfill
    from evidence_tool.datasets.gate import gate as gate
    from evidence_tool.datasets.listing import list_datasets as list_datasets
    from evidence_tool.datasets.listing import list_events as list_events
    from evidence_tool.datasets.listing import show_dataset as show_dataset
    from evidence_tool.datasets.producers import begin as begin
    from evidence_tool.datasets.producers import fail as fail
    from evidence_tool.datasets.producers import producing as producing
    from evidence_tool.datasets.producers import ready as ready
    from evidence_tool.datasets.producers import register as register
    from evidence_tool.datasets.producers import skip as skip
    from evidence_tool.datasets.recalls import recall as recall
    from evidence_tool.datasets.trust import trust as trust
    from evidence_tool.datasets.waivers import waive as waive
    from evidence_tool.lineage.engine import Engine as Engine
    from evidence_tool.lineage.impact import impact as impact
    from evidence_tool.ranges.partitioned import expected_range as expected_range
    from evidence_tool.render.lineage_page import render_lineage_page as render_lineage_page
    from evidence_tool.render.report_page import render_report_page as render_report_page
    from evidence_tool.review.explain import explain as explain
    from evidence_tool.review.init import init as init
    from evidence_tool.review.overlay import trust_overlay as trust_overlay
    from evidence_tool.review.report import report as report
    from evidence_tool.runs.build import build as build
    from evidence_tool.runs.generate import Provenance as Provenance
    from evidence_tool.runs.generate import generate as generate
    from evidence_tool.runs.live import live_gate as live_gate
    from evidence_tool.runs.promote import promote as promote
    from evidence_tool.runs.recheck import recheck as recheck
    from evidence_tool.service.client import Client as Client
    from evidence_tool.store.copying import copy_ledger as copy_ledger
    from evidence_tool.store.retention.prune import prune as prune
    from evidence_tool.store.retention.verify import verify_archive as verify_archive
    from evidence_tool.store.validation import validate as validate
    from evidence_tool.store.verify import verify as verify
    from evidence_tool.store.workspace import Workspace as Workspace
    from evidence_tool.verdict.record import Record as Record

# Each name is imported on first use, so that a command loads only what it needs.
_HOMES = {
    "common.times": ("Clock",),
    "datasets.backfill": ("backfill",),
    "consumers.dispatch": ("dispatch",),
    "datasets.gate": ("gate",),
    "datasets.listing": ("list_datasets", "show_dataset", "list_events"),
    "datasets.producers": ("register", "begin", "ready", "fail", "skip", "producing"),
    "datasets.recalls": ("recall",),
    "datasets.waivers": ("waive",),
    "lineage.engine": ("Engine",),
    "lineage.impact": ("impact",),
    "ranges.partitioned": ("expected_range",),
    "render.lineage_page": ("render_lineage_page",),
    "render.report_page": ("render_report_page",),
    "review.init": ("init",),
    "review.explain": ("explain",),
    "review.overlay": ("trust_overlay",),
    "review.report": ("report",),
    "datasets.trust": ("trust",),
    "runs.build": ("build",),
    "runs.generate": ("Provenance", "generate"),
    "runs.live": ("live_gate",),
    "runs.promote": ("promote",),
    "runs.recheck": ("recheck",),
    "store.copying": ("copy_ledger",),
    "store.retention.prune": ("prune",),
    "store.retention.verify": ("verify_archive",),
    "service.client": ("Client",),
    "store.validation": ("validate",),
    "store.verify": ("verify",),
    "store.workspace": ("Workspace",),
    "verdict.record": ("Record",),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = ["EvidenceError", "ModelError", "__version__"]
__all__ += sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
