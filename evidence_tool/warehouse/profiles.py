"""Profiles: each partition's row count, nulls and fingerprint, from one scan of an asset."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from msgspec import Struct

from evidence_tool.common import limits
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.warehouse import places
from evidence_tool.warehouse.connection import Connection
from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.jobs import run_jobs
from evidence_tool.warehouse.places import Partitioning
from evidence_tool.warehouse.tables import Table, find_catalog

EMPTY_FINGERPRINT = "0" * 16


class ProfileRequest(Struct, frozen=True):
    asset_id: str
    relation: str | None  # `Asset.relation` as it is on record: no other table is profiled in its place
    partitioning: Partitioning | None = None  # None for one profile of the whole table
    keys: Sequence[str] = ()  # keys or ranges; each is in the result, with or without rows
    every_partition: bool = False  # also each other partition that has rows
    exclude: Sequence[str] = ()  # columns, in any letter case; a name that the table lacks is ignored


class PartitionProfile(Struct, frozen=True):
    rows: int = 0
    nulls: dict[str, int] = {}  # only the columns that have any
    fingerprint: str = EMPTY_FINGERPRINT


class Profile(Struct, frozen=True):
    method: str
    engine_version: str
    columns: dict[str, str]  # the type of each that was profiled
    partitioning: Partitioning | None  # its zone is the one used, and None unless the column is a timestamp
    started: datetime  # the rows are those of some moment from `started` to `finished`
    finished: datetime
    partitions: dict[str, PartitionProfile]  # a whole table is `unpartitioned`
    complete: bool  # whether a partition that is not listed is known to be empty
    null_partition: PartitionProfile = PartitionProfile()  # rows whose partition column is NULL
    unreadable: PartitionProfile = PartitionProfile()  # rows whose value is no key; all of them if complete

    @property
    def recipe(self) -> str:
        """Two fingerprints say something about each other only if their profiles have the same recipe."""
        split = self.partitioning
        column, zone = (split.column, split.zone) if split else (None, None)
        return recipe_of(self.method, self.engine_version, self.columns, column, zone)

    @property
    def whole(self) -> PartitionProfile | None:
        """The profile of the whole table, if all of it was read."""
        parts = [*self.partitions.values(), self.null_partition, self.unreadable]
        return combine(parts) if self.complete else None


class _Group(Struct):
    place: str | None
    is_null: bool
    rows: int
    fingerprint: str
    filled: list[int]


class _Answer(Struct):
    method: str
    version: str
    columns: dict[str, str]
    zone: str | None
    numeric: bool
    started: datetime
    finished: datetime
    groups: list[_Group]


def recipe_of(
    method: str, version: str, columns: dict[str, str], column: str | None, zone: str | None
) -> str:
    made = [method, version, columns, column and column.strip('"`').lower(), zone]
    return hashlib.sha256(msgspec.json.encode(made)).hexdigest()[:16]


def combine(parts: Iterable[PartitionProfile]) -> PartitionProfile:
    """The profile that these parts would have had together, such as a day from its hours."""
    rows, total, nulls = 0, 0, dict[str, int]()
    for part in parts:
        rows, total = rows + part.rows, total + int(part.fingerprint, 16)
        for column, count in part.nulls.items():
            nulls[column] = nulls.get(column, 0) + count
    return PartitionProfile(rows, nulls, f"{total % 2**64:016x}")


def take_profiles(connection: Connection, requests: Sequence[ProfileRequest]) -> list[Profile | Failure]:
    """A result for each request, in order, from one start of dbt. A failure stops no other."""
    keys = [places.checked_keys(request.partitioning, request.keys) for request in requests]
    catalog = find_catalog(connection, {request.asset_id: request.relation for request in requests})
    tables = [catalog.find(request.asset_id, request.relation) for request in requests]
    asked = list(zip(requests, keys, tables, strict=True))
    jobs = [_job(request, wanted, table) for request, wanted, table in asked if isinstance(table, Table)]
    answers = iter(run_jobs(connection, catalog, "_profile", jobs, _Answer))
    results: list[Profile | Failure] = []
    for request, wanted, table in asked:
        answer = next(answers) if isinstance(table, Table) else table
        results.append(answer if isinstance(answer, Failure) else _profile(request, wanted, answer))
    return results


def _job(request: ProfileRequest, keys: list[str], table: Table) -> dict[str, object]:
    split = request.partitioning
    return {
        "table": table.for_macros(),
        "partitioning": split,
        "selection": places.selection(split, keys) if split and not request.every_partition else None,
        "exclude": list(request.exclude),
        "limit": limits.PROFILED_PARTITIONS + 1,
    }


def _profile(request: ProfileRequest, keys: list[str], answer: _Answer) -> Profile | Failure:
    if len(answer.groups) > limits.PROFILED_PARTITIONS:
        return Failure("too_many_partitions")
    split = request.partitioning
    found: dict[str, list[PartitionProfile]] = {key: [] for key in keys}
    null_partition, unreadable = [], []
    keys_at: dict[object, list[str]] = {}
    for key in keys:
        keys_at.setdefault(places.comparable(places.place_of(key), answer.numeric), []).append(key)

    for group in answer.groups:
        counts = zip(answer.columns, group.filled, strict=True)
        nulls = {column: group.rows - filled for column, filled in counts if filled < group.rows}
        part = PartitionProfile(group.rows, nulls, group.fingerprint)
        if split is None:
            found[UNPARTITIONED] = [part]
        elif group.is_null:
            null_partition.append(part)
        elif group.place is None:
            unreadable.append(part)
        elif named := keys_at.get(places.comparable(group.place, answer.numeric)):
            for key in named:
                found[key].append(part)
        elif not (split.grain or request.every_partition):
            # The warehouse matched a value that is spelled otherwise, as under a collation.
            return Failure("partition_column_type")
        elif other := places.key_of(split, group.place):
            found.setdefault(other, []).append(part)
        else:
            unreadable.append(part)

    return Profile(
        method=answer.method,
        engine_version=answer.version,
        columns=answer.columns,
        partitioning=split and msgspec.structs.replace(split, zone=answer.zone),
        started=answer.started,
        finished=answer.finished,
        partitions={key: combine(found[key]) for key in sorted(found)},
        complete=split is None or request.every_partition,
        null_partition=combine(null_partition),
        unreadable=combine(unreadable),
    )
