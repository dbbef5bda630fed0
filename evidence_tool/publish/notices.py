"""What an event of the ledger has to say to an outside system, now that it is being sent."""

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, func, select

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets.answers import answer, reason_of
from evidence_tool.datasets.catalog import Dataset
from evidence_tool.datasets.coverage import coverage_of
from evidence_tool.datasets.journal import Event
from evidence_tool.datasets.states import USABLE, Standing, State
from evidence_tool.store import tables
from evidence_tool.store.archive import record_in_run
from evidence_tool.store.bundle import sha256
from evidence_tool.verdict.record import Record
from evidence_tool.verdict.wording import why

# By state, not by type of event: a readiness can come back in an UPDATE, as CONSUMED.
KINDS: dict[State | None, str] = {
    "READY": "ready",
    "CONSUMED": "ready",
    "FAILED": "failed",
    "SKIPPED": "skipped",
    "EXPIRED": "expired",
}

_events = tables.events.c
_SHORT_FACTS = (
    "run_id",
    "status",
    "downstream_decision",
    "reason_codes",
    "input_row_count",
    "output_row_count",
    "output_snapshot_id",
    "report_path",
    "data_release_id",
    "git_sha",
    "trace_id",
)


class Notice(Struct):
    """A dataset at a partition became ready, failed, was skipped or expired."""

    idempotency_key: str
    kind: str
    dataset: Dataset
    partition: str
    at: str  # when the ledger learnt of it
    as_of: str  # when it happened
    basis: str | None
    reason: str
    record: Record | None  # None for a producer's or an operator's word, and for an expiry
    superseded: bool  # something else has been settled since
    obstacle: str | None  # why the gate is shut just now, though this readiness stands

    @property
    def partitioned(self) -> bool:
        return self.partition != UNPARTITIONED

    @property
    def facts(self) -> dict[str, object]:
        """The short facts. What is unknown is left out."""
        own = {
            "asset_key": self.dataset.id,
            "partition_key": self.partition,
            "state": self.kind.upper(),
            "basis": self.basis,
            "reason": self.reason,
            "idempotency_key": self.idempotency_key,
        }
        recorded = {name: getattr(self.record, name) for name in _SHORT_FACTS} if self.record else {}
        return {name: value for name, value in (own | recorded).items() if value is not None}


def idempotency_key(standing: Standing) -> str:
    """The same for every event that says the same thing."""
    source = standing.run_id if standing.basis == "evidence" else standing.built_at or standing.as_of
    said = [standing.asset, standing.partition, KINDS[standing.settled], standing.basis, source]
    return sha256(msgspec.json.encode(said))[:32]


def notice_of(db: Connection, event: Event, dataset: Dataset, now: str) -> Notice:
    """The event only rings the bell: the state is read again."""
    key, kind = event.partition or UNPARTITIONED, KINDS[event.state]
    coverage = coverage_of(db, dataset, [key])
    standing = coverage.by_key.get(key)
    superseded = standing is None or not _stands(db, event, standing)
    if superseded or standing is None:
        standing = _as_it_was(event)
    record = _record(db, standing) if standing.basis == "evidence" and kind != "expired" else None
    gate = answer(coverage, key, now) if kind == "ready" and not superseded else None
    return Notice(
        idempotency_key(standing),
        kind,
        dataset,
        key,
        event.at,
        standing.as_of,
        standing.basis,
        why(record) if record else _word(standing),
        record,
        superseded,
        gate.reason if gate and gate.state not in USABLE else None,
    )


def _stands(db: Connection, event: Event, standing: Standing) -> bool:
    if (KINDS.get(standing.settled), standing.basis) != (KINDS[event.state], event.basis):
        return False
    if event.basis == "evidence":
        return standing.run_id == event.run_id
    # A word has no run to know it by. If it still stands after a later event, that event says it again.
    same_slot = (_events.asset == event.asset, _events.partition == event.partition)
    return bool(db.scalar(select(func.max(_events.id)).where(*same_slot)) == event.id)


def _as_it_was(event: Event) -> Standing:
    said = msgspec.structs.asdict(event) | {"settled": event.state, "as_of": event.at}
    return msgspec.convert(said, Standing)


def _record(db: Connection, standing: Standing) -> Record:
    if record := record_in_run(db, standing.asset, standing.partition, standing.run_id or ""):
        return record
    raise EvidenceError(
        f"The ledger lacks the record of {standing.asset} at {standing.partition}. "
        "Run `evidence_tool verify`."
    )


def _word(standing: Standing) -> str:
    if standing.settled == "EXPIRED":
        return "its TTL passed"
    said = Standing(standing.asset, standing.partition, standing.settled, standing.basis, note=standing.note)
    return reason_of(said, standing.as_of)
