"""May this dataset be consumed at this partition? The answer, with its reason."""

from typing import Literal

from msgspec import Struct

from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.times import brief
from evidence_tool.datasets.coverage import Coverage
from evidence_tool.datasets.states import USABLE, Standing, State

Verdict = Literal["release", "note", "waived", "unknown", "blocked"]
VERDICTS: tuple[Verdict, ...] = ("release", "note", "waived", "unknown", "blocked")  # from best to worst


class Answer(Struct):
    asset: str
    partition: str
    usable: bool
    verdict: Verdict
    state: State
    reason: str
    decided_by: str  # the stored partition that the answer comes from
    basis: str | None = None
    decision: str | None = None
    run_id: str | None = None


def is_usable(verdict: Verdict, strict: bool) -> bool:
    return verdict == "release" or (not strict and verdict in ("note", "waived"))


def verdict_of(standing: Standing, now: str) -> Verdict:
    state = standing.state(now)
    if state in USABLE:
        return "release" if standing.decision == "release" else "note"
    if state in ("FAILED", "SKIPPED"):
        return "waived" if standing.waived(now) and not standing.past_ttl(now) else "blocked"
    return "unknown"


def reason_of(standing: Standing, now: str) -> str:
    state, note = standing.state(now), standing.note and f": {standing.note}"
    if state == "NONE":
        return "no evidence"
    if state == "PENDING":
        return f"being produced since {brief(max(standing.at_work.values()))}"
    if standing.past_ttl(now) and (state == "EXPIRED" or standing.waived(now)):
        return f"expired at {brief(standing.expires_at or now)}"
    if standing.basis == "operator":
        return f"skipped by an operator{note}"
    if standing.basis == "producer":
        return (
            f"the producer's bare word, with no evidence{note}"
            if state in USABLE
            else f"the producer failed{note}"
        )
    if standing.waived(now):
        until = f" until {brief(standing.waived_until)}" if standing.waived_until else ""
        return f"waived by {standing.waived_by}{until} ({standing.waived_reason}), despite {standing.note}"
    return standing.note


def answer_from(standing: Standing, key: str, now: str, strict: bool = False) -> Answer:
    verdict, reason = verdict_of(standing, now), reason_of(standing, now)
    if standing.partition not in (key, UNPARTITIONED):
        reason = f"at {standing.partition}, {reason}"
    if strict and verdict in ("note", "waived"):
        reason = f"{reason}; strict accepts only a release"
    facts = (None, None, None) if standing.producers else (standing.basis, standing.decision, standing.run_id)
    usable, state = is_usable(verdict, strict), standing.state(now)
    return Answer(standing.asset, key, usable, verdict, state, reason, standing.partition, *facts)


def worst_standing(coverage: Coverage, key: str, now: str) -> Standing:
    return max(coverage.answering(key), key=lambda one: VERDICTS.index(verdict_of(one, now)))


def answer(coverage: Coverage, key: str, now: str, strict: bool = False) -> Answer:
    return answer_from(worst_standing(coverage, key, now), key, now, strict)
