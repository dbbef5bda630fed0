"""Copies partitions to the promoted schema if they hold the rows that were checked, and removes others."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.warehouse import places
from evidence_tool.warehouse.connection import Connection
from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.jobs import run_jobs
from evidence_tool.warehouse.places import Partitioning
from evidence_tool.warehouse.profiles import EMPTY_FINGERPRINT, recipe_of
from evidence_tool.warehouse.tables import Catalog, Table, find_catalog, read_catalog
from evidence_tool.warehouse.targets import STATUS_TABLE, Target, new_batch, owner, refusals, target_of

Outcome = Literal[
    "copied",
    "already_there",  # the copy had the expected fingerprint, as after a run that was killed
    "changed",  # not copied: the working table no longer has the expected fingerprint
    "refused",  # not copied: see `Promotion.refusal`
    "removed",  # also if it was absent already
    "inspected",
]


class PromotionRequest(Struct, frozen=True):
    """Keys are single and in their stored spelling. A whole table is `unpartitioned`."""

    asset_id: str
    relation: str | None  # the working table, as `Asset.relation` is on record
    schema: str
    partitioning: Partitioning | None = None  # as for the profile that gave the fingerprints
    copy: Mapping[str, str] = {}  # the fingerprint that was checked, by key
    remove: Sequence[str] = ()
    inspect: Sequence[str] = ()  # only to learn what the copy holds
    exclude: Sequence[str] = ()  # left out of the fingerprints, and copied all the same


class PromotedPartition(Struct, frozen=True):
    """What was done, and what the copy holds afterwards."""

    outcome: Outcome
    rows: int = 0
    fingerprint: str = EMPTY_FINGERPRINT
    recipe: str | None = None  # as `Profile.recipe`; None where there is no copy


class Promotion(Struct, frozen=True):
    target: Target
    at: datetime  # taken just before the commit, so it orders promotions that waited for each other
    existed: bool  # if not, nothing that was promoted earlier is there any more
    partitions: dict[str, PromotedPartition]
    added_columns: list[str] = []
    refusal: Failure | None = None  # why nothing was copied, though removals went ahead


class _Held(Struct):
    rows: int
    fingerprint: str


class _Reading(Struct):
    columns: dict[str, str]
    zone: str | None
    held: dict[str, _Held]


class Answer(Struct):
    """What the macro `_promote` says."""

    method: str
    version: str
    at: datetime
    existed: bool
    added_columns: list[str]
    copied: list[str]
    refusal: Failure | None
    before: _Reading | None
    after: _Reading | None


def plan_promotions(target_dir: Path, requests: Sequence[PromotionRequest]) -> list[Target | Failure]:
    """Where each would go, or why not, as far as the last run's manifest tells. dbt is not started."""
    return _plan(read_catalog(target_dir), requests)


def promote(connection: Connection, requests: Sequence[PromotionRequest]) -> list[Promotion | Failure]:
    """A result for each request, in order, from one start of dbt. Asking again is always safe.

    After a failure, as after a kill, each partition of the copy has its old rows or its new ones. To learn
    which, ask for it again or `inspect` it.
    """
    catalog = find_catalog(connection, {request.asset_id: request.relation for request in requests})
    planned = list(zip(requests, _plan(catalog, requests), strict=True))
    jobs = [_job(catalog, request, target) for request, target in planned if isinstance(target, Target)]
    answers = iter(run_promotions(connection, catalog, jobs))
    results: list[Promotion | Failure] = []
    for request, target in planned:
        if isinstance(target, Failure):
            results.append(target)
        else:
            answer = next(answers)
            results.append(answer if isinstance(answer, Failure) else _promotion(request, target, answer))
    return results


def run_promotions(
    connection: Connection, catalog: Catalog, jobs: Sequence[object]
) -> list[Answer | Failure]:
    # On DuckDB two threads cannot create one schema at once, and one query already uses every core.
    threads = 1 if catalog.metadata.adapter_type == "duckdb" else None
    return run_jobs(connection, catalog, "_promote", jobs, Answer, threads)


def _plan(catalog: Catalog, requests: Sequence[PromotionRequest]) -> list[Target | Failure]:
    found: list[Target | Failure] = []
    for request in requests:
        _check_keys(request)
        table = catalog.find(request.asset_id, request.relation)
        if isinstance(table, Table) and table.table_name.lower() == STATUS_TABLE:
            table = Failure("target_shared", STATUS_TABLE)
        found.append(target_of(table, request.schema) if isinstance(table, Table) else table)
    refused = iter(refusals(catalog, [target for target in found if isinstance(target, Target)]))
    return [next(refused) or target if isinstance(target, Target) else target for target in found]


def _keys(request: PromotionRequest) -> list[str]:
    return sorted({*request.copy, *request.remove, *request.inspect})


def _check_keys(request: PromotionRequest) -> None:
    keys = _keys(request)
    if places.checked_keys(request.partitioning, keys) != keys or set(request.copy) & set(request.remove):
        raise EvidenceError(
            f"For {request.asset_id}, give single keys in their stored spelling, each to copy or to remove."
        )


def _job(catalog: Catalog, request: PromotionRequest, target: Target) -> dict[str, object]:
    table = catalog.nodes.get(request.asset_id) or catalog.sources[request.asset_id]
    parts: dict[str, dict[str, str]] = {}
    for key in _keys(request):
        parts[key] = {"place": places.place_of(key)}
        if period := partitions.period_of(key):
            parts[key] |= {"start": period.start.isoformat(), "end": period.end.isoformat()}
    return {
        # A declared pseudo-column is in no copy, so it cannot divide one.
        "table": table.for_macros() | {"declared": {}},
        "target": target,
        "owners": [owner("asset", request.asset_id), owner("table", table.relation)],
        "batch": new_batch(),
        "partitioning": request.partitioning,
        "parts": parts,
        "expected": dict(request.copy),
        "remove": sorted(set(request.remove)),
        "exclude": list(request.exclude),
        "grants": table.config.grants,
        "file_format": table.config.file_format,
    }


def _promotion(request: PromotionRequest, target: Target, answer: Answer) -> Promotion:
    held: dict[str, tuple[_Held, str | None]] = {}
    for reading in filter(None, (answer.before, answer.after)):
        column = request.partitioning.column if request.partitioning else None
        recipe = recipe_of(answer.method, answer.version, reading.columns, column, reading.zone)
        held |= {key: (rows, recipe) for key, rows in reading.held.items()}

    copied, removed, found = set(answer.copied), set(request.remove), {}
    for key in _keys(request):
        now, made = held.get(key, (_Held(0, EMPTY_FINGERPRINT), None))
        outcome: Outcome
        if key not in request.copy:
            outcome = "removed" if key in removed else "inspected"
        elif key in copied:
            outcome = "copied"
        elif answer.existed and now.fingerprint == request.copy[key]:
            outcome = "already_there"
        else:
            outcome = "refused" if answer.refusal else "changed"
        found[key] = PromotedPartition(outcome, now.rows, now.fingerprint, made)
    return Promotion(target, answer.at, answer.existed, found, answer.added_columns, answer.refusal)
