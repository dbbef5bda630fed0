"""Why a dataset is not released, followed upstream to the assets and checks at the root of it."""

from collections.abc import Iterable

from msgspec import Struct

from evidence_tool.verdict.evaluation import Evaluation, Verdict
from evidence_tool.verdict.evaluator import Evaluator
from evidence_tool.verdict.record import Check, Status
from evidence_tool.verdict.taints import Failure
from evidence_tool.verdict.wording import describe_check, describe_waiver, reason_of


class CheckLine(Struct, frozen=True):
    name: str
    status: Status
    summary: str


class Cause(Struct, frozen=True):
    asset: str
    partition: str  # a key, or a range with the same trouble throughout
    verdict: Verdict
    reason: str
    checks: tuple[CheckLine, ...] = ()


def check_lines(checks: Iterable[Check]) -> list[CheckLine]:
    return [CheckLine(check.name, check.status, describe_check(check)) for check in checks]


def cause_of(evaluation: Evaluation) -> Cause:
    faults = (check for check in evaluation.checks if check.status in ("failed", "warning"))
    lines = () if evaluation.pending_since else tuple(check_lines(faults))
    return Cause(evaluation.asset, evaluation.decided_by, evaluation.verdict, reason_of(evaluation), lines)


class Causes:
    """Evaluates each root once, however many metrics or assets lead to it."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._roots: dict[tuple[str, str], Cause] = {}

    def of(self, evaluation: Evaluation) -> list[Cause]:
        """The roots first. An asset that is only held up by them is left out. The worst has its verdict."""
        own = cause_of(evaluation)
        if evaluation.verdict == "blocked" and evaluation.upstream:
            roots = self.above(evaluation)
            is_own = evaluation.status == "failed" or not any(root.verdict == "blocked" for root in roots)
            return roots + [own] * is_own
        if evaluation.verdict == "waived" and not evaluation.waiver:
            return self._waived(evaluation)
        return [own]

    def above(self, evaluation: Evaluation) -> list[Cause]:
        """The failed ancestors as they stand now, furthest first."""
        taints = reversed([*evaluation.unconfirmed, *evaluation.upstream])
        return list(
            dict.fromkeys([*(self._root(taint.failure) for taint in taints), *self._waived(evaluation)])
        )

    def fetch(self, failure: Failure) -> None:
        """Evaluate a root from its own partition's facts, in place of any that were loaded of its asset."""
        if (failure.asset, failure.key) not in self._roots:
            self._evaluator.knowledge.load([failure.asset], [failure.key])
            self._root(failure)

    def _waived(self, evaluation: Evaluation) -> list[Cause]:
        found = []
        for taint, grant in reversed(evaluation.waived_upstream):
            root = self._root(taint.failure)
            reason = f"it failed, and is {describe_waiver(grant)}"
            found.append(
                root if root.verdict == "waived" else Cause(root.asset, root.partition, "waived", reason)
            )
        return found

    def _root(self, failure: Failure) -> Cause:
        slot = (failure.asset, failure.key)
        if slot not in self._roots:
            cause = cause_of(self._evaluator.answer(*slot))
            if cause.verdict in ("release", "note"):
                cause = Cause(
                    cause.asset, cause.partition, cause.verdict, "it had failed, and has been fixed since"
                )
            self._roots[slot] = cause
        return self._roots[slot]
