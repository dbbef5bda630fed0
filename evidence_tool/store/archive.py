"""The ledger's copy of each run and record, and the hash chain over the runs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, select

from evidence_tool.store import tables
from evidence_tool.store.bundle import Bundle, sha256, unpack_record
from evidence_tool.store.ledger import batches, fetch, put_rows
from evidence_tool.verdict.record import Record

CHAIN_START = "0" * 64

_runs, _records = tables.runs.c, tables.records.c


class Judgement(NamedTuple):
    """What makes two calls of `generate` the same."""

    artifacts: str  # which dbt invocations
    fingerprint: str  # of the artifacts, the policy and the flags
    dry_run: bool


def link(previous: str, run_id: str, index: bytes) -> str:
    return sha256(f"{previous}\n{run_id}\n{sha256(index)}".encode())


def append_run(db: Connection, bundle: Bundle, judgement: Judgement, store_id: str | None, now: str) -> None:
    last = fetch(db, select(_runs.position, _runs.chain).order_by(_runs.position.desc()).limit(1))
    position, previous = last[0] if last else (0, CHAIN_START)
    db.execute(
        tables.runs.insert().values(
            position=position + 1,
            run_id=bundle.run_id,
            chain=link(previous, bundle.run_id, bundle.index),
            store_id=store_id,
            recorded_at=now,
            index_body=bundle.index,
            **judgement._asdict(),
        )
    )
    rows = [
        (
            one.asset_key,
            one.partition_key,
            bundle.run_id,
            one.report_path,
            one.status,
            one.downstream_decision,
            body,
        )
        for one, body in zip(bundle.records, bundle.bodies, strict=True)
    ]
    put_rows(db, tables.records, rows)


def standing_run(db: Connection, judgement: Judgement) -> str | None:
    """The run that made this very judgement, unless another of the same artifacts came after it."""
    same = (_runs.artifacts == judgement.artifacts) & (_runs.dry_run == judgement.dry_run)
    last = db.execute(
        select(_runs.run_id, _runs.fingerprint).where(same).order_by(_runs.position.desc())
    ).first()
    return last.run_id if last and last.fingerprint == judgement.fingerprint else None


def has_run(db: Connection, run_id: str) -> bool:
    return db.scalar(select(_runs.position).where(_runs.run_id == run_id)) is not None


def records_of_run(db: Connection, run_id: str) -> list[Record]:
    """In the order in which they were judged."""
    found = map(unpack_record, db.scalars(select(_records.body).where(_records.run_id == run_id)))
    return sorted(found, key=lambda one: (one.is_dependency, one.asset_key, one.partition_key))


def attempts(db: Connection, asset: str, partition: str) -> list[Record]:
    """Every record of the slot, oldest first."""
    query = (
        select(_records.body)
        .join(tables.runs, _runs.run_id == _records.run_id)
        .where(_records.asset == asset, _records.partition == partition)
        .order_by(_runs.position)
    )
    return sorted(map(unpack_record, db.scalars(query)), key=lambda record: record.finished_at)


def standing_records(db: Connection, slots: Iterable[tuple[str, str]]) -> Iterator[Record]:
    """The record that each slot's state rests on, for the slots that have one."""
    wanted, states = set(slots), tables.states.c
    same = (
        (states.asset == _records.asset)
        & (states.partition == _records.partition)
        & (states.run_id == _records.run_id)
    )
    query = select(states.asset, states.partition, _records.body).join(tables.records, same)
    for assets in batches(sorted({asset for asset, _ in wanted})):
        for keys in batches(sorted({key for _, key in wanted})):
            for asset, key, body in fetch(
                db, query.where(states.asset.in_(assets), states.partition.in_(keys))
            ):
                if (asset, key) in wanted:
                    yield unpack_record(body)


def record_in_run(db: Connection, asset: str, partition: str, run_id: str) -> Record | None:
    where = (_records.asset == asset, _records.partition == partition, _records.run_id == run_id)
    body = db.scalar(select(_records.body).where(*where))
    return None if body is None else unpack_record(body)
