"""What a version 1 ledger holds, as facts.

Version 1 did not keep how a model is materialized. Until a run describes it again, each dataset is a
placeholder whose partitions stand each on their own, as they did.
"""

import json
import zlib
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import text

from evidence_tool.artifacts.model import FIVE_CHECKS, PRODUCER
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import stamp
from evidence_tool.store import archive, facts, states, tables
from evidence_tool.store.announcing import KINDS, notice_key
from evidence_tool.store.bundle import file_name, unpack_index, unpack_record
from evidence_tool.store.ledger import Db
from evidence_tool.store.states import PartitionState
from evidence_tool.store.transaction import replayed
from evidence_tool.verdict.definitions import EXTERNAL, Dataset, Definition
from evidence_tool.verdict.evaluation import State
from evidence_tool.verdict.facts import (
    DAWN,
    INSTANT,
    AssetFact,
    Consumed,
    Described,
    Fact,
    Hold,
    Report,
    RunRecorded,
    Started,
    WaiverGiven,
    Work,
)
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.record import Check, Record

_ACTOR = "unknown"  # version 1 did not record one
_time = datetime.fromisoformat


def convert(db: Db) -> None:
    old_states = {(row.asset, row.partition): row for row in _rows(db, "SELECT * FROM evidence_states")}
    definitions = [_definition(row) for row in _rows(db, "SELECT * FROM evidence_datasets ORDER BY id")]
    began = db.scalar(text("SELECT min(at) FROM evidence_events")) or stamp(DAWN)
    if definitions:
        facts.append(db, [Described(at=_time(began), definitions=definitions)], began, _ACTOR)
    for run in _rows(
        db, "SELECT position, run_id, chain, recorded_at, dry_run FROM evidence_runs ORDER BY position"
    ):
        facts.append(db, _convert_run(db, run, old_states), run.recorded_at, _ACTOR)
    statements = sorted(
        [*_reports(db, old_states), *_standing_statements(old_states)], key=lambda fact: fact.at
    )
    for at, group in groupby(statements, key=lambda fact: fact.at):
        facts.append(db, group, stamp(at), _ACTOR)
    _convert_waivers(db, old_states)
    _carry_notices(db, old_states)


def _rows(db: Db, query: str, **values: object) -> list[Any]:
    return list(db.execute(text(query), values))


def _definition(row: Any) -> Definition:
    nested = {name: json.loads(getattr(row, name)) for name in ("columns", "parents", "dagster_key")}
    flags = {"has_build": bool(row.has_build), "partitioned": bool(row.partitioned)}
    dataset = msgspec.convert(row._asdict() | nested | flags, Dataset)
    is_dbts = dataset.kind != EXTERNAL
    return Definition(
        dataset,
        project=dataset.id.split(".")[1] if is_dbts and dataset.relation else "",
        changes="partitions" if dataset.has_build else "view" if dataset.kind == "model" else "source",
        reads=dict.fromkeys(dataset.parents, 0),
        placeholder=is_dbts,
    )


def _convert_run(db: Db, run: Any, old_states: dict[Slot, Any]) -> list[Fact]:
    index_body = bytes(
        db.scalar(text("SELECT index_body FROM evidence_runs WHERE position = :at"), {"at": run.position})
        or b""
    )
    db.execute(
        tables.runs.update()
        .where(tables.runs.c.position == run.position)
        .values(index_body=zlib.compress(index_body, 1))
    )
    rows = _rows(
        db,
        "SELECT * FROM evidence_records WHERE run_id = :run_id ORDER BY asset, partition",
        run_id=run.run_id,
    )
    archive.put_blocks(
        db, run.run_id, ((row.asset, row.partition, file_name(row.path), bytes(row.body)) for row in rows)
    )
    index = unpack_index(index_body)
    finished = index.finished_at if index else _time(run.recorded_at)
    found: list[Fact] = [
        RunRecorded(at=finished, run_id=run.run_id, run_chain=run.chain, dry_run=bool(run.dry_run))
    ]
    for row in rows if index and not run.dry_run else ():
        try:
            record = unpack_record(bytes(row.body))
        except EvidenceError:
            continue  # it then proves nothing, and `verify` names it
        # A killed run's folder joined the chain without deciding anything.
        if index and not record.is_dependency and (state := old_states.get((row.asset, row.partition))):
            found.append(_work(record, index.started_at, finished, tuple(index.partitions), state))
    return found


def _work(
    record: Record, started: datetime, finished: datetime, run_keys: tuple[str, ...], state: Any
) -> Work:
    """What the record's own run did. What it carried over is in the work of an earlier run."""
    key, stands = record.partition_key, state.run_id == record.run_id
    build = record.build if record.build and not record.build.from_run else None
    checks = [_own(check) for check in record.checks if check.kind != PRODUCER]
    of_key = [
        check for check in checks if key != WHOLE and check.kind in FIVE_CHECKS and check.scope != "table"
    ]
    ttl_from = _time(state.built_at) if state.built_at else record.finished_at
    return Work(
        at=record.finished_at + stands * INSTANT,  # of two that end together, the one that stood still does
        asset=record.asset_key,
        keys=(key,),
        run_id=record.run_id,
        invocation=record.dbt_invocation_id or record.run_id,
        started=min(record.started_at, build.finished_at) if build else record.started_at,
        run_started=started,
        run_finished=finished,
        run_keys=run_keys if key == WHOLE else (),
        build=build,
        half_written=build is not None and build.outcome in ("unfinished", "unknown"),
        relation=record.relation,
        checksum=record.model_checksum,
        ttl=_time(state.expires_at) - ttl_from if stands and state.expires_at else None,
        migrated_codes=tuple(
            code for code in record.reason_codes if code in REASONS and code != "upstream_waived"
        ),
        migrated_effects=record.changed_effects,
        checks=[check for check in checks if check not in of_key],
        partition_checks={key: of_key} if of_key else {},
    )


def _own(check: Check) -> Check:
    return (
        Check(check.name, "skipped", check.kind, check.dbt_id, "not_run", check.severity)
        if check.from_run
        else check
    )


def _reports(db: Db, old_states: dict[Slot, Any]) -> Iterator[Report]:
    """Producers' reports are in the events. The one that stands is in its state, with its exact time."""
    events = _rows(
        db,
        "SELECT * FROM evidence_events WHERE partition IS NOT NULL "
        "AND (basis = 'producer' OR state = 'PENDING') ORDER BY id",
    )
    reports: dict[Slot, list[Report]] = {}
    began: dict[Slot, datetime] = {}
    for event in events:
        slot = (event.asset, event.partition)
        if event.state == "PENDING":
            began[slot] = _time(event.at)
        elif event.type in ("READY", "FAIL"):
            said = Report(
                at=_time(event.at),
                asset=event.asset,
                keys=(event.partition,),
                by=_ACTOR,
                reason=event.note,
                succeeded=event.type == "READY",
                began=began.get(slot),
            )
            reports.setdefault(slot, []).append(said)
    for slot, said_of_slot in reports.items():
        state = old_states.get(slot)
        if state and state.basis == "producer":
            at = _time(state.as_of)
            ttl = _time(state.expires_at) - at if state.expires_at else None
            said_of_slot = [report for report in said_of_slot[:-1] if report.at < at] + [
                replace(said_of_slot[-1], at=at, ttl=ttl)
            ]
        yield from said_of_slot


def _standing_statements(old_states: dict[Slot, Any]) -> Iterator[AssetFact]:
    for (asset, key), state in old_states.items():
        at = _time(state.as_of) + 2 * INSTANT if state.as_of else DAWN
        if state.basis == "operator":
            yield Hold(at=at, asset=asset, keys=(key,), by=_ACTOR, reason=state.note)
        elif state.settled == "CONSUMED":
            yield Consumed(at=at, asset=asset, keys=(key,), by=_ACTOR, consumer="", source=_source(state))
        for producer, since in json.loads(state.producers or "{}").items():
            yield Started(
                at=max(_time(since), at + INSTANT), asset=asset, keys=(key,), by=_ACTOR, producer=producer
            )


def _convert_waivers(db: Db, old_states: dict[Slot, Any]) -> None:
    """One that newer evidence had ended is kept for the record, and covers nothing."""
    waivers = _rows(db, "SELECT * FROM evidence_waivers ORDER BY id")
    if not waivers:
        return
    last = {(row.asset, row.partition): row.id for row in waivers}
    evaluator, _ = replayed(db, DAWN)
    for row in waivers:
        state = old_states.get(slot := (row.asset, row.partition))
        in_force = state and state.waived_by and state.run_id == row.run_id and last[slot] == row.id
        evaluation = evaluator.evaluate(*slot)
        waiver = WaiverGiven(
            at=max(_time(row.at), _time(state.as_of) + 2 * INSTANT) if state and in_force else _time(row.at),
            asset=row.asset,
            keys=(row.partition,),
            by=row.by,
            reason=row.reason,
            covers=tuple(dict.fromkeys(evaluation.waivable)) if in_force else (),
            partition=row.partition,
            run_id=row.run_id,
            until=_time(row.until) if row.until else None,
        )
        facts.append(db, [waiver], row.at, row.by)


def _carry_notices(db: Db, old_states: dict[Slot, Any]) -> None:
    """Each state and event keeps the idempotency key under which publishers may have sent it."""
    carried, standing = [], {}
    for (asset, key), old in old_states.items():
        said = old.run_id if old.basis == "evidence" else old.built_at or old.as_of
        notice = standing[asset, key] = (
            notice_key(asset, key, KINDS[old.settled], old.basis, said) if old.settled in KINDS else None
        )
        state: State = "PENDING" if old.producers else old.settled
        carried.append(
            PartitionState(asset, key, state, old.settled, old.basis, _source(old), old.waived_by, notice)
        )
    states.save(db, carried, [])
    events = _rows(
        db,
        "SELECT id, at, asset, partition, state, basis, run_id FROM evidence_events "
        "WHERE partition IS NOT NULL ORDER BY id",
    )
    last = {(event.asset, event.partition): event.id for event in events}
    changes = []
    for event in events:
        old, kind = old_states.get(slot := (event.asset, event.partition)), KINDS.get(event.state)
        if kind and old:
            stands = (
                event.basis != "evidence"
                and last[slot] == event.id
                and (KINDS.get(old.settled), old.basis) == (kind, event.basis)
            )
            own = notice_key(
                *slot, kind, event.basis, event.run_id if event.basis == "evidence" else event.at
            )
            changes.append({"id": event.id, "notice": standing[slot] if stands else own})
    if changes:
        db.execute(text("UPDATE evidence_events SET notice = :notice WHERE id = :id"), changes)


def _source(state: Any) -> str:
    return str(state.run_id or (state.as_of if state.basis == "producer" else ""))
