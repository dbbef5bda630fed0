"""run_results.json as an invocation."""

import hashlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from evidence_tool.artifacts.assets import ASSET_KINDS, text, unlisted_asset
from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.header import Header
from evidence_tool.artifacts.manifest import Manifest
from evidence_tool.artifacts.marker import read_marker
from evidence_tool.artifacts.model import (
    FIVE_CHECKS,
    Asset,
    InputFile,
    Invocation,
    Marker,
    Outcome,
    Project,
    Result,
)
from evidence_tool.artifacts.nodes import NULL
from evidence_tool.artifacts.variables import parse_vars, partition_var
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import utc

RUN_RESULTS = "run_results.json"
# dbt copies variables with this prefix into each artifact's `metadata.env`.
TOKEN_VARIABLE = "DBT_ENV_CUSTOM_ENV_EVIDENCE_BUILD"

_COMMANDS = ("build", "run", "test", "seed", "snapshot", "retry")
_SHARED: dict[str, Outcome] = {
    "warn": "warn",
    "error": "error",
    "runtime error": "error",
    "skipped": "skipped",
}
_BUILD: dict[str, Outcome] = {
    **_SHARED,
    "success": "success",
    "fail": "error",
    "partial success": "error",
    "reused": "reused",
    "no-op": "reused",
}
# `success` is left out: it is what dbt calls a test that it only compiled.
_TEST: dict[str, Outcome] = {
    **_SHARED,
    "pass": "success",
    "fail": "fail",
    "reused": "skipped",
    "no-op": "skipped",
}


class _Timing(Struct, gc=False):
    started_at: datetime | None = None
    completed_at: datetime | None = None


class _Batches(Struct, gc=False):
    successful: list[tuple[datetime, datetime]] | None = None
    failed: list[tuple[datetime, datetime]] | None = None


class _Result(Struct, gc=False):
    unique_id: str
    status: Any = None
    timing: tuple[_Timing, ...] | None = None
    failures: Any = None
    batch_results: _Batches | None = None
    compiled_code: Raw = NULL


class _Args(Struct):
    which: str | None = None
    rpc_method: str | None = None
    command: str | None = None
    vars: Any = None
    empty: Any = None
    sample: Any = None
    full_refresh: Any = None
    target: Any = None
    defer: Any = None
    favor_state: Any = None
    warn_error: Any = None
    warn_error_options: Any = None


class _File(Struct):
    metadata: Header
    results: list[_Result]
    args: _Args | None = None
    elapsed_time: float | None = None


def read_results(target_dir: Path, manifest: Manifest) -> tuple[Invocation, InputFile]:
    """The invocation. An asset that has a result and no node is added to the manifest's project."""
    path = target_dir / RUN_RESULTS
    file, digest = decode_file(path, _File)
    header, args = file.metadata, file.args or _Args()
    header.expect("run-results", path)
    command = _command(args, path)
    if header.generated_at is None:
        raise EvidenceError(f"{path} has no `metadata.generated_at`. Use the file that dbt wrote.")
    finished = utc(header.generated_at)
    invocation = Invocation(
        id=header.invocation_id or digest,
        command=command,
        started=utc(header.invocation_started_at or _minus(finished, file.elapsed_time)),
        finished=finished,
        results={},
        warn_error=_warnings_are_errors(args),
        mismatched=header.invocation_id is None or header.invocation_id != manifest.invocation_id,
        token=(header.env or {}).get(TOKEN_VARIABLE.removeprefix("DBT_ENV_CUSTOM_ENV_")),
        full_refresh=bool(args.full_refresh),
        target=text(args.target),
    )
    _add_results(file.results, invocation, manifest, path)
    if args.defer and args.favor_state:
        _discount_deferred(invocation, manifest.project)
    markers = [result.marker for result in invocation.results.values() if result.marker]
    invocation.empty_or_sampled = _empty_or_sampled(header, args, command, markers)
    try:
        invocation.keys = _measured_keys(markers) or partition_var(parse_vars(args.vars))
    except EvidenceError as error:
        raise EvidenceError(f"{path}: {error}") from error
    return invocation, InputFile(RUN_RESULTS, digest)


def _command(args: _Args, path: Path) -> str:
    command = args.which or args.rpc_method or args.command
    if command in _COMMANDS:
        return command
    wrote = f"was written by `dbt {'docs generate' if command == 'generate' else command}`"
    raise EvidenceError(
        f"{path} {wrote if command else 'does not say which command wrote it'}, "
        "so it proves nothing about data. "
        "Run `dbt build`, and generate evidence before another dbt command replaces its results."
    )


def _minus(moment: datetime, seconds: float | None) -> datetime:
    try:
        return moment - timedelta(seconds=max(seconds or 0, 0))
    except OverflowError:
        return moment


def _add_results(raws: list[_Result], invocation: Invocation, manifest: Manifest, path: Path) -> None:
    assets, checks, results = manifest.project.assets, manifest.project.checks, invocation.results
    for raw in raws:
        node = raw.unique_id
        if node.startswith(("test.", "unit_test.")):
            result, spec = _result(raw, _TEST, invocation), checks.get(node)
            results[spec.id if spec else node] = result  # one copy of each id
            if result.outcome in ("warn", "fail") and type(raw.failures) is int:
                result.failures = raw.failures
            if spec and spec.kind in FIVE_CHECKS and result.outcome in ("success", "warn", "fail"):
                result.marker = read_marker(raw.compiled_code, node, path)
                if result.marker is None and not invocation.mismatched:
                    result.marker = manifest.markers.get(node)
        elif node.startswith("operation."):
            results[node] = _result(raw, _BUILD, invocation)
        elif node.partition(".")[0] in ASSET_KINDS:
            asset = assets.get(node) or assets.setdefault(node, unlisted_asset(node))
            if asset.has_build:  # dbt 2.0 lists healthy ephemeral models as skipped
                results[asset.id] = _build_result(raw, asset, invocation)


def _result(raw: _Result, outcomes: dict[str, Outcome], invocation: Invocation) -> Result:
    timing, status = raw.timing, str(raw.status)
    finished = (timing and timing[-1].completed_at) or invocation.finished
    started = (timing and timing[0].started_at) or finished
    if not (started.tzinfo is finished.tzinfo is UTC):
        started, finished = utc(started), utc(finished)
    outcome = outcomes.get(status) or outcomes.get(status.lower(), "unknown")
    return Result(outcome, started if started < finished else finished, finished)


def _build_result(raw: _Result, asset: Asset, invocation: Invocation) -> Result:
    result = _result(raw, _BUILD, invocation)
    if asset.changes in ("view", "whole") and len(raw.compiled_code) > len("null"):
        sql = str(msgspec.json.decode(raw.compiled_code))
        result.sql_digest = hashlib.sha256(sql.encode()).hexdigest()[:16]
    if raw.batch_results and result.outcome != "unknown":
        result.batches = _batches(raw.batch_results, asset, raw.status)
    return result


def _batches(batches: _Batches, asset: Asset, status: Any) -> dict[str, bool] | None:
    # A model that errored with no failed batch failed as a whole, as in a post-hook.
    is_sound = bool(batches.failed) or _BUILD.get(str(status).lower()) != "error"
    found = {}
    for windows, succeeded in ((batches.successful, is_sound), (batches.failed, False)):
        for window in windows or ():
            start, end = (utc(moment).replace(tzinfo=None) for moment in window)
            for key in partitions.keys_between(start, end, asset.batch_grain or "day"):
                found[key] = succeeded
    return found or None


def _discount_deferred(invocation: Invocation, project: Project) -> None:
    """Under `--defer --favor-state`, tests of what was not built here read another environment."""
    for node, result in invocation.results.items():
        owners = project.checks[node].owners if node in project.checks else ()
        deferred = [project.assets[owner].has_build and owner not in invocation.results for owner in owners]
        # A failure is kept if the test also read a table of this environment: the fault may be there.
        if any(deferred) and (all(deferred) or result.outcome == "success"):
            result.outcome, result.marker, result.failures = "skipped", None, None


def _warnings_are_errors(args: _Args) -> bool:
    options = args.warn_error_options if isinstance(args.warn_error_options, dict) else {}
    raised = options.get("error") or options.get("include")
    excepted = str(options.get("warn") or options.get("exclude"))
    everything = raised in ("all", "*") and "LogTestResult" not in excepted
    return bool(args.warn_error) or everything or "LogTestResult" in str(raised)


def _empty_or_sampled(header: Header, args: _Args, command: str, markers: list[Marker]) -> bool | None:
    shown = [marker.run_flags for marker in markers if marker.run_flags]
    if args.empty or args.sample or any(flags.empty or flags.sample for flags in shown):
        return True
    records_flags = (header.dbt_version or "").startswith(("0.", "1.")) or args.empty is not None
    return False if records_flags or shown or command == "test" else None


def _measured_keys(markers: list[Marker]) -> list[str]:
    # A microbatch model's readings can be of another grain than the run's key.
    keys = {
        reading.key
        for marker in markers
        if not marker.partition_key
        for reading in marker.partitions
        if reading.key
    }
    for asked in {marker.partition_key for marker in markers if marker.partition_key}:
        keys.update(partitions.expand(asked))
    return sorted(keys)
