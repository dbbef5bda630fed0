"""The snapshot logs of the project's Iceberg tables, read within a time limit."""

import importlib.util
import threading
import warnings
from pathlib import Path

from evidence_tool.artifacts.model import Project
from evidence_tool.common.errors import MissingExtraError
from evidence_tool.config.settings import Lakehouse
from evidence_tool.lakehouse.snapshot_log import snapshot_log
from evidence_tool.lakehouse.tables import find_tables
from evidence_tool.verdict.snapshots import SnapshotLogs


def require_pyiceberg(settings: Lakehouse | None) -> None:
    if settings and importlib.util.find_spec("pyiceberg") is None:
        raise MissingExtraError("`lakehouse` in evidence.yml", "iceberg")


def read_snapshot_logs(settings: Lakehouse | None, project: Project, project_dir: Path) -> SnapshotLogs:
    """Empty, with a warning, where the catalog is unreachable or has none of the project's tables."""
    if settings is None:
        return {}
    require_pyiceberg(settings)
    importlib.import_module("pyiceberg.catalog")  # slow, so it is done before the time limit starts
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
    return {
        asset_id: snapshot_log(catalog.load_table(table).metadata, project.assets[asset_id].has_build)
        for asset_id, table in find_tables(catalog, settings, project).items()
    }


def _properties(settings: Lakehouse, project_dir: Path) -> dict[str, str]:
    """A SQLite catalog is found from the project's root, and is never created by looking at it."""
    uri = settings.properties.get("uri", "")
    if not uri.startswith("sqlite:///"):
        return settings.properties
    file = (project_dir / uri.removeprefix("sqlite:///")).resolve(strict=True)
    return settings.properties | {"uri": f"sqlite:///{file}"}
