"""An asset's facts as steps in the order of their own times, so that the order of arrival never matters."""

from collections.abc import Iterable
from datetime import datetime
from enum import IntEnum
from operator import attrgetter

from msgspec import Struct

from evidence_tool.artifacts.model import UNIT
from evidence_tool.verdict.changes import Change
from evidence_tool.verdict.facts import DAWN, AssetFact, Consumed, Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.record import Check


class Kind(IntEnum):
    """Of steps at one moment, the lower comes first. A failure follows a pass, and so stands."""

    CHANGE = 0
    BUILD = 1
    RESULTS = 2  # all that one `Work` says of its checks
    FAILURE = 3  # one failed result
    STATEMENT = 4  # a fact from a person or a producer


class Step(Struct, gc=False):
    at: datetime
    kind: Kind
    tie: tuple[object, ...]
    subject: AssetFact | Change
    key: str = ""
    check: Check | None = None


_ORDER = attrgetter("at", "kind", "tie")


def steps_of(
    facts: Iterable[AssetFact], changes: Iterable[Change] = (), failing: tuple[str, ...] = ()
) -> list[Step]:
    """`failing` names the statuses of a check that count as a failure."""
    steps = [Step(change.at, Kind.CHANGE, change.keys, change) for change in changes]
    for fact in facts:
        if isinstance(fact, Work):
            steps += _steps_of_work(fact, failing)
        elif not isinstance(fact, Consumed) or WHOLE in fact.keys:  # these bear on no other partition
            steps.append(Step(fact.at, Kind.STATEMENT, (), fact))
    steps.sort(key=_ORDER)
    return steps


def _steps_of_work(work: Work, failing: tuple[str, ...]) -> list[Step]:
    """Passes are dated together at the earliest of them, which can only make a failure last longer."""
    tie, earliest, build = (work.run_finished, work.invocation, work.keys[:1]), work.at, work.build
    written = build.finished_at if build and build.wrote else DAWN
    steps = [Step(build.finished_at, Kind.BUILD, tie, work)] if build else []
    for key, checks in ((WHOLE, work.checks), *work.partition_checks.items()):
        for check in checks:
            if moment := check.finished_at:
                if check.status in failing:
                    steps.append(Step(max(moment, written), Kind.FAILURE, tie, work, key, check))
                elif moment < earliest and check.kind != UNIT:
                    earliest = moment
    steps.append(Step(max(earliest, written), Kind.RESULTS, tie, work))
    return steps
