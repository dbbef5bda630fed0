"""Whether each waiver is in force, and if not, when and why it ended."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from evidence_tool.common import partitions
from evidence_tool.common.times import format_time
from evidence_tool.datasets.waivers import waivers_of
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.facts import NEVER, Lift, WaiverGiven, Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.knowledge import KeyRange
from evidence_tool.verdict.taints import Taint, grants_for
from evidence_tool.verdict.wording import reason_of

_ROWS_CHANGED = "the rows that it was given for changed"


class WaiverStatus(NamedTuple):
    waiver: WaiverGiven
    in_force: bool
    ended_at: datetime | None = None  # None too for one that stands, while something else blocks
    why: str = ""

    @property
    def is_of_every_key(self) -> bool:
        """A table with no partitions has one version, so a waiver of one day opens all while it lasts."""
        return self.in_force and self.waiver.keys == (WHOLE,)

    def row(self) -> dict[str, Any]:
        waiver = self.waiver
        told = {field: getattr(waiver, field) for field in ("asset", "partition", "by", "reason", "run_id")}
        times = {"at": waiver.at, "until": waiver.until, "ended_at": self.ended_at}
        told |= {name: moment and format_time(moment) for name, moment in times.items()}
        return told | {"in_force": self.in_force, "why": self.why}


def waiver_statuses(view: LedgerView, keys: list[str]) -> list[WaiverStatus]:
    """Those that concern one of the keys, oldest first."""
    own = set(keys)
    shown = {WHOLE, *keys, *(outer for key in keys for outer in partitions.enclosing(key))}
    found = []
    for waiver in waivers_of(view, view.definitions()):
        if waiver.partition in shown or not own.isdisjoint(partitions.enclosing(waiver.partition)):
            found.append(_status(view, waiver))
        elif waiver.keys == (WHOLE,) and (status := _status(view, waiver)).is_of_every_key:
            found.append(status)
    return found


def _status(view: LedgerView, waiver: WaiverGiven) -> WaiverStatus:
    knowledge = view.evaluator.knowledge
    asset = knowledge.definition(waiver.asset).id
    covered = [
        taint
        for taint in knowledge.state(asset).taints
        if any(grants_for(replace(taint, cleared={}), [waiver]))
    ]
    endings = list(_endings(view, asset, waiver, covered))
    parts = _waived_parts(view, asset, waiver)
    is_used = any(part.verdict == "waived" and _is_grant_of(part, waiver) for part in parts)
    if is_used:
        return WaiverStatus(waiver, True)
    if endings:
        at, why = min(endings)
        return WaiverStatus(waiver, False, max(at, waiver.at), why)
    if shut := next((part for part in parts if not part.is_usable()), None):
        return WaiverStatus(waiver, False, None, f"something else shuts the partition: {reason_of(shut)}")
    return WaiverStatus(waiver, bool(covered), None, "" if covered else "what it covered no longer blocks")


def _waived_parts(view: LedgerView, asset: str, waiver: WaiverGiven) -> list[Evaluation]:
    evaluator, keys = view.evaluator, [waiver.partition]
    if waiver.partition == WHOLE and evaluator.knowledge.definition(asset).divided:
        keys = view.keys_of(asset)
    evaluator.knowledge.load([asset], keys)
    return [part for key in keys for part in evaluator.parts(asset, key)]


def _is_grant_of(evaluation: Evaluation, waiver: WaiverGiven) -> bool:
    grant = evaluation.waiver
    given = (waiver.by, waiver.reason, waiver.until or NEVER)
    return grant is not None and (grant.by, grant.reason, grant.until) == given


def _endings(
    view: LedgerView, asset: str, waiver: WaiverGiven, covered: list[Taint]
) -> Iterator[tuple[datetime, str]]:
    """All that would have ended it. The first did."""
    if waiver.until and waiver.until <= view.now:
        # A new fingerprint shortens the waiver in the asset's state, and leaves the fact as it was.
        is_as_given = waiver in view.facts_about([asset], WaiverGiven)
        yield waiver.until, "its time ran out" if is_as_given else _ROWS_CHANGED
    (key,) = waiver.keys
    ends = [min(taint.until, taint.cleared.get(key, NEVER)) for taint in covered]
    if ends and max(ends) < NEVER:
        yield _end_of(view, asset, covered, max(ends))
    if ends and max(ends) >= waiver.at:
        return
    # No bad rows stood behind it: it was for a check that did not run, or a failure that proved false.
    keys = None if key == WHOLE else KeyRange(key, key)
    for fact in view.evaluator.knowledge.facts([asset], keys, waiver.at)[asset]:
        if isinstance(fact, Work):
            yield fact.at, "a newer run replaced what it covered"
        elif isinstance(fact, Lift):
            yield fact.at, f"{fact.by} lifted the recall"


def _end_of(view: LedgerView, asset: str, covered: list[Taint], ended_at: datetime) -> tuple[datetime, str]:
    checks = {(taint.key, taint.failure.check) for taint in covered if taint.failure.asset == asset}
    # A new fingerprint ends a waived failure, and starts a like one for the new rows.
    for taint in view.evaluator.knowledge.state(asset).taints:
        failure = taint.failure
        if (taint.since, failure.asset) == (ended_at, asset) and (taint.key, failure.check) in checks:
            return failure.first_seen, _ROWS_CHANGED
    return ended_at, "the failure was fixed" if checks else "it was rebuilt from good data"
