"""An asset's facts as steps in the order of their own times, so that the order of arrival never matters."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from evidence_tool.artifacts.model import UNIT
from evidence_tool.verdict.changes import Change
from evidence_tool.verdict.facts import AssetFact, Consumed, Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.record import Check


class Kind(IntEnum):
    """Of steps at one moment, the lower comes first. A failure follows a pass, and so stands."""

    CHANGE = 0
    BUILD = 1
    RESULTS = 2  # all that one `Work` says of its checks
    FAILURE = 3  # one failed result
    STATEMENT = 4  # a fact from a person or a producer


class Step(NamedTuple):
    at: datetime
    kind: Kind
    tie: tuple[object, ...]
    subject: AssetFact | Change
    key: str = ""
    check: Check | None = None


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
    steps.sort(key=_order)
    return steps


def _order(step: Step) -> tuple[object, ...]:
    return step[:3]


def _steps_of_work(work: Work, failing: tuple[str, ...]) -> Iterator[Step]:
    """Passes are dated together at the earliest of them, which can only make a failure last longer."""
    tie, earliest = (work.run_finished, work.invocation, work.keys[:1]), work.at
    written = work.built_at if work.wrote else None
    if work.build:
        yield Step(work.built_at, Kind.BUILD, tie, work)
    for key, check in work.keyed_checks():
        if moment := check.finished_at:
            if check.status in failing:
                yield Step(max(moment, written or moment), Kind.FAILURE, tie, work, key, check)
            elif moment < earliest and check.kind != UNIT:
                earliest = moment
    yield Step(max(earliest, written or earliest), Kind.RESULTS, tie, work)
