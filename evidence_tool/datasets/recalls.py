"""Marking released data as bad, for a fault that no check caught."""

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.common.collector import collector_paused, keep
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import stamp
from evidence_tool.datasets.readers import Readers
from evidence_tool.datasets.repair import repair_commands, slots_of, tainted_below
from evidence_tool.store.transaction import StateTransaction, transaction
from evidence_tool.store.triggers import Trigger, relying_on
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.build_faults import RECALLED, liftable
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import Lift, Recall
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.taints import Taint


class Recalled(Struct):
    asset: str
    partitions: list[str]
    by: str
    reason: str
    lifted: bool
    descendants: dict[str, list[str]]  # each that is shut, or freed by a lift, with its partitions
    metrics: list[str]
    exposures: list[str]
    consumed_by: list[Trigger] = []  # the consumers that have already used the data
    commands: list[list[str]] = []


@collector_paused()
def recall(
    workspace: Workspace,
    asset: str,
    partition: str | None = None,
    *,
    by: str | None = None,
    reason: str,
    lift: bool = False,
) -> Recalled:
    """Shut the partitions and all that was built from them. With `lift`, that was a false alarm."""
    asked, by, reason = partitions.expand(partition), (by or workspace.actor).strip(), reason.strip()
    if not by or not reason:
        raise EvidenceError("A recall says who made it and why. Fill in --by and --reason.")
    with transaction(workspace) as ledger:
        definition = ledger.require(asset)
        keys = tuple(dict.fromkeys(map(definition.stored_key, asked)))
        tainted = (_lift if lift else _recall)(ledger, definition, keys, by, reason)
        readers, shut = Readers(ledger), {definition.id, *tainted}
        metrics = readers.metrics_reading(shut)
        descendants = {
            below: partitions.spans([taint.key for taint in taints]) for below, taints in tainted.items()
        }
        result = Recalled(
            definition.id,
            list(keys),
            by,
            reason,
            lift,
            descendants,
            metrics,
            readers.exposures_reading(shut, metrics),
        )
        if not lift:
            own = [
                fault.taint
                for fault in ledger.evaluator.knowledge.state(definition.id).faults
                if fault.taint.failure.code == RECALLED
            ]
            result.consumed_by = _consumers_of(ledger, tainted | {definition.id: own})
            result.commands = repair_commands(
                workspace, ledger, [(definition.id, key) for key in keys] + slots_of(tainted, keys)
            )
            policies = (ledger.evaluator.knowledge.definition(descendant).policy for descendant in shut)
            if workspace.config.status_schema or any(policy.promote_to for policy in policies):
                # First to mark or remove the bad copies, and at the end to copy the good rows.
                promote = workspace.command("promote")
                result.commands = [promote, *result.commands, promote]
    keep(ledger.evaluator)
    return result


def _recall(
    ledger: StateTransaction, definition: Definition, keys: tuple[str, ...], by: str, reason: str
) -> dict[str, list[Taint]]:
    at = ledger.moment_for(definition.id)
    notes = {(definition.id, key): f"recalled by {by}: {reason}" for key in keys}
    ledger.add([Recall(at=at, asset=definition.id, keys=keys, by=by, reason=reason)], notes=notes)
    faults = ledger.evaluator.knowledge.state(definition.id).faults
    return tainted_below(
        ledger,
        [definition.id],
        {fault.taint.failure for fault in faults if fault.taint.failure.first_seen == at},
    )


def _lift(
    ledger: StateTransaction, definition: Definition, keys: tuple[str, ...], by: str, reason: str
) -> dict[str, list[Taint]]:
    failures = liftable(ledger.evaluator.knowledge.state(definition.id), keys)
    if not failures:
        raise EvidenceError(
            f"{definition.id} has no recall at {partitions.span(list(keys))} to lift. "
            "`explain` shows what blocks it."
        )
    freed = tainted_below(ledger, [definition.id], failures)
    notes = {(definition.id, failure.key): f"its recall was lifted by {by}: {reason}" for failure in failures}
    lifted = tuple(sorted({failure.key for failure in failures}))
    ledger.add(
        [Lift(at=ledger.moment_for(definition.id), asset=definition.id, keys=lifted, by=by, reason=reason)],
        notes=notes,
    )
    return freed


def _consumers_of(ledger: StateTransaction, tainted: dict[str, list[Taint]]) -> list[Trigger]:
    def used_bad_rows(trigger: Trigger) -> bool:
        return any(
            taint.reaches(reliance.partition)
            and (taint.key != WHOLE or stamp(taint.since) <= trigger.changed_at)
            for reliance in trigger.relied_on
            for taint in tainted.get(reliance.asset, ())
        )

    return list(filter(used_bad_rows, relying_on(ledger.db, tainted)))
