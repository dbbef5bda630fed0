"""sources.json as an invocation, in which freshness is one more check of each source."""

import warnings
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.header import Header
from evidence_tool.artifacts.model import (
    FRESHNESS,
    CheckSpec,
    Figure,
    InputFile,
    Invocation,
    Marker,
    Outcome,
    Project,
    Reading,
    Result,
)
from evidence_tool.artifacts.nodes import Freshness
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import join_truncated
from evidence_tool.common.times import utc

# Here `error` means stale.
_OUTCOMES: dict[str, Outcome] = {"pass": "success", "warn": "warn", "error": "fail", "runtime error": "error"}
_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400}


class _Result(Struct):
    unique_id: str
    status: str | None = None
    max_loaded_at_time_ago_in_s: float | None = None
    criteria: Freshness | None = None


class _File(Struct):
    metadata: Header
    results: list[_Result]


def read_freshness(path: Path) -> tuple[Invocation, InputFile]:
    if not path.exists():
        raise EvidenceError(f"{path} does not exist. Run `dbt source freshness`, or correct --sources.")
    file, digest = decode_file(path, _File)
    header = file.metadata
    header.expect("sources", path)
    if header.generated_at is None:
        raise EvidenceError(f"{path} has no `metadata.generated_at`. Use the file that dbt wrote.")
    finished = utc(header.generated_at)
    started = utc(header.invocation_started_at or finished)
    results = {_check_id(raw.unique_id): _result(raw, started, finished) for raw in file.results}
    invocation = Invocation(header.invocation_id or digest, FRESHNESS, started, finished, results)
    return invocation, InputFile("sources.json", digest)


def expect_freshness(project: Project, invocation: Invocation) -> None:
    """Declare the check on each source with a rule, since dbt leaves out one whose query crashed."""
    absent = []
    for asset in project.assets.values():
        check_id = _check_id(asset.id)
        if asset.kind == "source" and (asset.has_freshness_rule or check_id in invocation.results):
            project.checks[check_id] = CheckSpec(check_id, FRESHNESS, FRESHNESS, (asset.id,))
            if check_id not in invocation.results:
                absent.append(asset.name)
    if absent:
        warnings.warn(
            f"sources.json has no freshness for {join_truncated(absent)}: "
            "not selected, or the query crashed.",
            RuntimeWarning,
            stacklevel=2,
        )


def _check_id(source_id: str) -> str:
    return f"{FRESHNESS}.{source_id}"


def _result(raw: _Result, started: datetime, finished: datetime) -> Result:
    result = Result(_OUTCOMES.get(raw.status or "", "unknown"), started, finished)
    if raw.max_loaded_at_time_ago_in_s is not None:
        rule = raw.criteria or Freshness()
        thresholds: dict[str, Figure] = {
            name: age.count * _SECONDS[age.period]
            for name, age in (("warn_age_seconds", rule.warn_after), ("max_age_seconds", rule.error_after))
            if age and age.count is not None and age.period in _SECONDS
        }
        reading = Reading(None, "pass", {"age_seconds": round(raw.max_loaded_at_time_ago_in_s)})
        result.marker = Marker([reading], thresholds=thresholds)
    return result
