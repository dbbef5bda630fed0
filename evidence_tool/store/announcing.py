"""Keeping each cached state equal to the evaluator's answer. No state changes without its event."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter

import msgspec

from evidence_tool.common import limits, partitions
from evidence_tool.common.times import stamp
from evidence_tool.store import states
from evidence_tool.store.ledger import Db
from evidence_tool.store.states import EventType, NewEvent, PartitionState
from evidence_tool.verdict.evaluation import USABLE, Evaluation, State
from evidence_tool.verdict.evaluator import Evaluator, can_be_quiet
from evidence_tool.verdict.facts import NEVER
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE, covered_by
from evidence_tool.verdict.taints import TaintIndex
from evidence_tool.verdict.updating import Touch
from evidence_tool.verdict.wording import settled_reason

# What publishers call each state. By state, not by type of event: a release can come back as CONSUMED.
KINDS: dict[State | None, str] = {
    "READY": "ready",
    "CONSUMED": "ready",
    "FAILED": "failed",
    "SKIPPED": "skipped",
    "EXPIRED": "expired",
}
_EVENT_ON_ENTERING: dict[State, EventType] = {"READY": "READY", "FAILED": "FAIL", "EXPIRED": "EXPIRE"}


class Announcer:
    def __init__(self, db: Db, evaluator: Evaluator, silent: bool = False) -> None:
        """A `silent` one changes states without events, as an upgrade must."""
        self._db, self._evaluator, self._silent = db, evaluator, silent
        self._now = stamp(evaluator.now)

    def refresh(
        self,
        touches: Mapping[str, Touch],
        notes: Mapping[Slot, str] = {},
        known: Mapping[Slot, Evaluation] = {},
    ) -> None:
        """A slot in `notes` gets an event even if its state stays. `known` has evaluations already made."""
        self.reevaluate(self._touched(touches), notes, known)

    def reevaluate(
        self,
        stale: Iterable[PartitionState],
        notes: Mapping[Slot, str] = {},
        known: Mapping[Slot, Evaluation] = {},
    ) -> None:
        changed: list[PartitionState] = []
        events: list[NewEvent] = []
        for old, evaluation in evaluated(self._evaluator, stale, known):
            new, note = state_after(old, evaluation), notes.get((old.asset, old.partition))
            if new != old:
                changed.append(new)
            if not self._silent and (new[:7] != old[:7] or note):
                events += self._events(old, new, evaluation, note)
            if len(changed) >= limits.RECORDS_AT_ONCE:
                states.save(self._db, changed, events)
                changed, events = [], []
        states.save(self._db, changed, events)

    def _touched(self, touches: Mapping[str, Touch]) -> list[PartitionState]:
        db, definition = self._db, self._evaluator.knowledge.definition
        wholly = {
            asset
            for asset, touch in touches.items()
            if touch.everything or (touch.worked and not can_be_quiet(definition(asset)))
        }
        widely = {asset for asset, touch in touches.items() if touch.taints} | wholly
        narrowly = touches.keys() - widely
        keys = {key for asset in narrowly for key in (*touches[asset].keys, *touches[asset].changed)}
        stored: dict[str, dict[str, PartitionState]] = defaultdict(dict)
        for state in (
            *states.of_assets(db, widely),
            *states.near(db, narrowly, keys),
            *states.awaiting_work(db, (asset for asset in narrowly if touches[asset].worked)),
        ):
            stored[state.asset][state.partition] = state
        found: list[PartitionState] = []
        for asset, touch in touches.items():
            own = stored.get(asset, {})
            if own:
                found += own.values() if asset in wholly else _reached(touch, own.values())
            found += [PartitionState(asset, key) for key in touch.keys if key not in own]
        return found

    def _events(
        self, old: PartitionState, new: PartitionState, evaluation: Evaluation, note: str | None
    ) -> Iterator[NewEvent]:
        slot = (new.asset, new.partition)
        if new.state == "PENDING":
            # A withdrawal does not wait for the producer, which may never finish.
            if is_withdrawn := old.settled in USABLE and new.settled in ("FAILED", "SKIPPED"):
                yield self._settled_event(old, new, evaluation, note)
            if old.state != "PENDING" or note or is_withdrawn:
                yield NewEvent(self._now, "UPDATE", *slot, "PENDING", note=note or "")
            return
        is_new_run = new.source != old.source and new.basis == "evidence"
        if is_new_run and old.state != "PENDING" and new.settled != "SKIPPED":
            yield NewEvent(self._now, "UPDATE", *slot, "PENDING")
        yield self._settled_event(old, new, evaluation, note)

    def _settled_event(
        self, old: PartitionState, new: PartitionState, evaluation: Evaluation, note: str | None
    ) -> NewEvent:
        # A waiver changes no state, and must not look like a second failure.
        entered = (old.state, old.source) != (new.state, new.source)
        return NewEvent(
            self._now,
            _EVENT_ON_ENTERING.get(new.settled, "UPDATE") if entered else "UPDATE",
            new.asset,
            new.partition,
            new.settled,
            new.basis,
            evaluation.run_id,
            note or ("its TTL passed" if new.settled == "EXPIRED" else settled_reason(evaluation)),
            new.notice,
            " ".join(evaluation.reason_codes),
            old.settled in USABLE and new.settled not in USABLE,
        )


def evaluated(
    evaluator: Evaluator, stale: Iterable[PartitionState], known: Mapping[Slot, Evaluation] = {}
) -> Iterator[tuple[PartitionState, Evaluation]]:
    """Each state, with the quiet evaluation that it should show. Facts are fetched a part at a time."""
    missing = []
    for state in sorted(stale, key=attrgetter("asset", "partition")):
        # What is usable on its own newest run is so in a quiet evaluation too.
        if (live := known.get((state.asset, state.partition))) and _is_plain(live):
            yield state, live
        else:
            missing.append(state)
    for start in range(0, len(missing), limits.RECORDS_AT_ONCE):
        part = missing[start : start + limits.RECORDS_AT_ONCE]
        if start:
            evaluator.knowledge.forget_facts()
        evaluator.knowledge.load_slots(state[:2] for state in part)
        for state in part:
            yield state, evaluator.evaluate(state.asset, state.partition, quiet=True)


def state_after(old: PartitionState, evaluation: Evaluation) -> PartitionState:
    kind, notice = KINDS.get(evaluation.settled), old.notice
    if (kind, evaluation.basis, evaluation.source) != (KINDS.get(old.settled), old.basis, old.source):
        notice = notice_key(old.asset, old.partition, kind, evaluation.basis, evaluation.source, old.notice)
    has_cause = evaluation.faults or evaluation.upstream or evaluation.statement
    awaits_work = evaluation.state == "PENDING" or (
        evaluation.settled in ("SKIPPED", "FAILED") and not has_cause
    )
    return PartitionState(
        old.asset,
        old.partition,
        evaluation.state,
        evaluation.settled,
        evaluation.basis,
        evaluation.source,
        evaluation.waiver.by if evaluation.waiver else None,
        notice,
        stamp(evaluation.recheck_at) if evaluation.recheck_at < NEVER else None,
        old.asset if awaits_work else None,
    )


def notice_key(
    asset: str, key: str, kind: str | None, basis: str | None, source: str, earlier: str | None = None
) -> str:
    """Chained to the earlier one, so that a release which was withdrawn and returns is news again."""
    said = [asset, key, kind, basis, source, *filter(None, [earlier])]
    return hashlib.sha256(msgspec.json.encode(said)).hexdigest()[:32]


def _is_plain(live: Evaluation) -> bool:
    evidence = None if live.version else live.evidence
    return bool(
        live.state in USABLE and evidence and not evidence.superseded and evidence.work.run_id == live.source
    )


def _reached(touch: Touch, stored: Iterable[PartitionState]) -> Iterator[PartitionState]:
    keys = (touch.keys | touch.changed) - {WHOLE}
    outer = {period for key in keys for period in partitions.enclosing(key)}
    taints = TaintIndex([msgspec.structs.replace(taint, cleared={}) for taint in touch.taints])
    for state in stored:
        key = state.partition
        if (
            key == WHOLE
            or key in outer
            or covered_by(key, keys)
            or (touch.worked and state.awaits_work_on)
            or taints.positions(key)
        ):
            yield state
