"""The snapshot logs of the project's Iceberg tables, read within a time limit."""

import importlib.util
import threading
import warnings
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evidence_tool.artifacts.model import Asset, Project
from evidence_tool.common.errors import MissingExtraError
from evidence_tool.config.settings import Lakehouse
from evidence_tool.verdict.snapshots import SnapshotLogs


def require_pyiceberg(settings: Lakehouse | None) -> None:
    if settings and importlib.util.find_spec("pyiceberg") is None:
        raise MissingExtraError("`lakehouse` in evidence.yml", "iceberg")


def read_snapshot_logs(settings: Lakehouse | None, project: Project, project_dir: Path) -> SnapshotLogs:
    """Empty, with a warning, where the catalog is unreachable or has none of the project's tables."""
    if settings is None:
        return {}
    require_pyiceberg(settings)
    importlib.import_module("pyiceberg.catalog")  # slow, and not the catalog's time to spend
    answers: list[SnapshotLogs | Exception] = []

    def ask() -> None:
        try:
            answers.append(_logs(settings, project, project_dir))
        except Exception as error:  # each catalog's client has errors of its own
            answers.append(error)

    # pyiceberg has no time limit of its own, and a daemon thread does not hold up the exit.
    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(settings.timeout.total_seconds())
    if not answers:
        cause = f"did not answer in {settings.timeout.total_seconds():g} s"
    elif isinstance(answers[0], Exception):
        cause = f"cannot be read ({type(answers[0]).__name__})"  # its message may quote a credential
    elif any(answers[0].values()):
        return answers[0]
    else:
        cause = "has no snapshot of any table of this project"
    warnings.warn(f"The Iceberg catalog `{settings.catalog}` {cause}.", RuntimeWarning, stacklevel=2)
    return {}


def _logs(settings: Lakehouse, project: Project, project_dir: Path) -> SnapshotLogs:
    from pyiceberg.catalog import load_catalog

    catalog = load_catalog(settings.catalog, **_properties(settings, project_dir))
    by_namespace: dict[str, dict[str, Any]] = {}
    logs = {}
    for asset in project.assets.values():
        namespace, _, name = _table_name(asset, settings).rpartition(".")
        if namespace and namespace not in by_namespace:
            listed = catalog.list_tables(namespace) if catalog.namespace_exists(namespace) else []
            by_namespace[namespace] = {table[-1].lower(): table for table in listed}
        if table := by_namespace.get(namespace, {}).get(name.lower()):
            logs[asset.id] = [
                (datetime.fromtimestamp(entry.timestamp_ms / 1000, UTC), str(entry.snapshot_id))
                for entry in catalog.load_table(table).history()
            ]
    return logs


def _properties(settings: Lakehouse, project_dir: Path) -> dict[str, str]:
    """A SQLite catalog is found from the project's root, and is never created by looking at it."""
    uri = settings.properties.get("uri", "")
    if not uri.startswith("sqlite:///"):
        return settings.properties
    file = (project_dir / uri.removeprefix("sqlite:///")).resolve(strict=True)
    return settings.properties | {"uri": f"sqlite:///{file}"}


def _table_name(asset: Asset, settings: Lakehouse) -> str:
    named = settings.tables.get(asset.id) or settings.tables.get(asset.name) or asset.iceberg_table
    return named or ".".join((asset.relation or "").split(".")[-2:])
