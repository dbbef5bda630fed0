"""A person's recorded decision that data may be used in spite of what blocks it."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import format_time, stamp, utc
from evidence_tool.store.transaction import transaction
from evidence_tool.store.view import LedgerView
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.facts import Hold, Waived, WaiverGiven
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.wording import reason_of


class Waiver(Struct):
    asset: str
    partition: str
    run_id: str
    by: str
    reason: str
    at: str
    until: str | None


def waive(
    workspace: Workspace, asset: str, partition: str, *, by: str, reason: str, until: datetime | None = None
) -> Waiver:
    """Open the plain gate in spite of the failures that stand now, until they end or until `until`.

    On a table with partitions, `unpartitioned` waives them for every partition.
    """
    key, by, reason = partitions.single(partition), by.strip(), reason.strip()
    if not by or not reason:
        raise EvidenceError("A waiver says who gave it and why. Fill in --by and --reason.")
    with transaction(workspace) as ledger:
        if until and utc(until) <= ledger.now:
            raise EvidenceError(f"--until {format_time(until)} has already passed. Give a later time.")
        definition = ledger.require(asset)
        key = definition.stored_key(key)
        evaluation, covers = _to_waive(ledger, definition, key)
        fact = WaiverGiven(
            at=ledger.moment_for(definition.id),
            asset=definition.id,
            keys=(definition.rows_of(key),),
            by=by,
            reason=reason,
            covers=covers,
            partition=key,
            run_id=evaluation.run_id or "",
            until=until and utc(until),
        )
        ledger.add([fact], notes={(definition.id, evaluation.decided_by): f"waived by {by}: {reason}"})
    return as_waiver(fact)


def _to_waive(ledger: LedgerView, definition: Definition, key: str) -> tuple[Evaluation, tuple[Waived, ...]]:
    evaluator = ledger.evaluator
    keys = [key, *ledger.keys_of(definition.id)] if key == WHOLE and definition.divided else [key]
    evaluator.knowledge.load([definition.id], keys)
    parts = [part for asked in keys for part in evaluator.parts(definition.id, asked)]
    blocked = [part for part in parts if part.waivable and can_be_waived(part)]
    if not blocked:
        worst = evaluator.answer(definition.id, key)
        raise EvidenceError(
            f"{definition.id} at {key} is {worst.state} ({reason_of(worst)}). "
            "Only a blocked record can be waived."
        )
    if any(part.expires_at and part.expires_at <= ledger.now for part in blocked[-1:]):
        raise EvidenceError(f"The record of {definition.id} at {key} is past its TTL. Rebuild the partition.")
    return blocked[-1], tuple(dict.fromkeys(waived for part in blocked for waived in part.waivable))


def can_be_waived(evaluation: Evaluation) -> bool:
    """There must be data to use. A hold and a failed load end with the next build or load."""
    statement = evaluation.statement
    if evaluation.pending_since or isinstance(statement, Hold) or "retired" in evaluation.reason_codes:
        return False
    return statement.succeeded if statement else evaluation.evidence is not None


def waivers_of(view: LedgerView, assets: Iterable[str]) -> list[WaiverGiven]:
    """Oldest first."""
    knowledge, assets = view.evaluator.knowledge, list(assets)
    knowledge.load_states(assets)
    return sorted(
        (waiver for asset in assets for waiver in knowledge.state(asset).waivers),
        key=lambda waiver: waiver.at,
    )


def as_waiver(fact: WaiverGiven) -> Waiver:
    until = stamp(fact.until) if fact.until else None
    return Waiver(fact.asset, fact.partition, fact.run_id, fact.by, fact.reason, stamp(fact.at), until)
