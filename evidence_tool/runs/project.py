"""Putting a project's metrics and exposures on record, so that questions about them need no `target/`."""

import warnings
from typing import Any

import msgspec

from evidence_tool.artifacts.model import Project
from evidence_tool.common.errors import EvidenceError
from evidence_tool.store import facts
from evidence_tool.store.transaction import StateTransaction
from evidence_tool.verdict.facts import ProjectDescribed


def describe_project(ledger: StateTransaction, project: Project) -> None:
    """Only when they have changed, since reading the metrics takes longer than a small run's evidence."""
    empty = ProjectDescribed(at=ledger.now, project=project.name)
    known = next(iter(facts.projects(ledger.db, name=project.name)), empty)
    same_metrics = known.metrics_digest == project.metrics_digest
    if same_metrics and known.exposures == project.exposures:
        return
    graph = known.graph if same_metrics else _graph(project)
    ledger.append(
        [
            msgspec.structs.replace(
                empty, exposures=project.exposures, metrics_digest=project.metrics_digest, graph=graph
            )
        ]
    )


def _graph(project: Project) -> dict[str, Any] | None:
    if not project.metric_count:
        return None
    from evidence_tool.lineage.engine import Engine

    try:
        with warnings.catch_warnings(action="ignore"):  # `lineage` gives them
            return dict(Engine(target_dir=project.target_dir).shared_lineage(redact_sql=True))
    except EvidenceError as error:
        warnings.warn(f"The metrics are left out of the ledger. {error}", RuntimeWarning, stacklevel=2)
        return None
