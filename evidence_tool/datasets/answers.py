"""May this dataset be consumed at this partition? The answer, with its reason."""

from msgspec import Struct

from evidence_tool.verdict.evaluation import Evaluation, State, Verdict
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.wording import reason_of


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


def answer_from(evaluation: Evaluation, key: str, strict: bool = False) -> Answer:
    """`key` is the one that was asked about."""
    reason, stored = reason_of(evaluation), evaluation.decided_by
    if stored not in (key, WHOLE):
        reason = f"at {stored}, {reason}"
    answer = Answer(
        evaluation.asset,
        key,
        evaluation.is_usable(strict),
        evaluation.verdict,
        evaluation.state,
        with_strictness(reason, evaluation.verdict, strict),
        stored,
    )
    if not evaluation.pending_since:
        answer.basis, answer.decision, answer.run_id = (
            evaluation.basis,
            evaluation.decision,
            evaluation.run_id,
        )
    return answer


def with_strictness(reason: str, verdict: Verdict, strict: bool) -> str:
    return f"{reason}; strict accepts only a release" if strict and verdict in ("note", "waived") else reason
