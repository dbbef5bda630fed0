"""What an event of the ledger has to say to an outside system, now that it is being sent."""

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.store import states
from evidence_tool.store.announcing import KINDS
from evidence_tool.store.states import StoredEvent
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Dataset, Definition
from evidence_tool.verdict.evaluation import USABLE
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.record import Decision, Record, Status
from evidence_tool.verdict.wording import reason_of, settled_reason

_BLOCKED: dict[str, Status] = {"failed": "failed", "skipped": "skipped"}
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
    basis: str | None
    reason: str
    record: Record | None  # with the event's verdict. None for a producer's report, and for an expiry
    superseded: bool  # something else has been settled since
    obstacle: str | None  # why the gate is shut just now, though this readiness stands
    withdrawal: bool = False  # it had been usable
    returned: bool = False  # it is usable again after a withdrawal
    revised: bool = False  # it replaces an earlier verdict, or differs from its run's record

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
            "withdrawn": self.withdrawal or None,
            "returned": self.returned or None,
        }
        recorded = {name: getattr(self.record, name) for name in _SHORT_FACTS} if self.record else {}
        return {name: value for name, value in (own | recorded).items() if value is not None}


def notice_of(view: LedgerView, event: StoredEvent, definition: Definition) -> Notice:
    """Read the state again: it may have changed since the event."""
    key, kind = event.partition or UNPARTITIONED, KINDS[event.state]
    state = states.at(view.db, definition.id, key)
    superseded = state is None or state.notice != event.notice
    stored = _stored_record(view, event, definition) if event.run_id and kind != "expired" else None
    record = stored and _as_it_stands(stored, event, kind)
    reason, obstacle = event.note, None
    if not superseded:
        reason = (
            reason
            if kind == "expired"
            else settled_reason(view.evaluator.evaluate(definition.id, key, quiet=True))
        )
        if kind == "ready" and (gate := view.evaluator.answer(definition.id, key)).state not in USABLE:
            obstacle = reason_of(gate)
    ids = (*definition.former_ids, definition.id)
    returned = kind == "ready" and states.follows_withdrawal(view.db, ids, event)
    return Notice(
        idempotency_key=event.notice or "",
        kind=kind,
        dataset=definition.dataset,
        partition=key,
        at=event.at,
        basis=event.basis,
        reason=reason,
        record=record,
        superseded=superseded,
        obstacle=obstacle,
        withdrawal=bool(event.withdrawal),
        returned=returned,
        revised=record != stored or bool(event.withdrawal) or returned,
    )


def _stored_record(view: LedgerView, event: StoredEvent, definition: Definition) -> Record:
    key, run_id = event.partition or UNPARTITIONED, event.run_id or ""
    for asset in (definition.id, *definition.former_ids):
        if record := view.records.get(run_id, asset, key):
            return record
    if record := view.record_of_run(definition, key, run_id):
        return record
    raise EvidenceError(
        f"The ledger lacks the record of {definition.id} at {key}. Run `evidence_tool verify`."
    )


def _as_it_stands(record: Record, event: StoredEvent, kind: str) -> Record:
    """A record says what was known when its run was recorded. The event may know more."""
    if event.codes is None:  # from the first format, in which the two always agreed
        return record
    codes = event.codes.split()
    if codes == record.reason_codes and record.blocked == (kind != "ready"):
        return record
    noted = any(
        record.changed_effects.get(code, REASONS[code].effect) != "none" for code in codes if code in REASONS
    )
    status = _BLOCKED.get(kind, "warning" if noted else "passed")
    decision: Decision = "block" if kind != "ready" else "continue_with_note" if noted else "release"
    return replace(record, status=status, downstream_decision=decision, reason_codes=codes)
