"""What the facts that name one partition add up to."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import replace

from evidence_tool.artifacts.model import FRESHNESS
from evidence_tool.common import partitions
from evidence_tool.common.times import stamp
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import (
    DAWN,
    NEVER,
    AssetFact,
    Consumed,
    Hold,
    Measured,
    Profiled,
    Report,
    Started,
    Stopped,
    Work,
)
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.record import Check


class Result(Struct, array_like=True, gc=False):
    """A check's result, and the run that has it."""

    check: Check
    run_id: str


class PartitionFacts(Struct, omit_defaults=True, gc=False):
    asked: str
    key: str  # that of the newest work or report, which may be of a coarser grain than the one asked about
    work: Work | None = None  # the newest
    first_worked: datetime = NEVER
    attempt: Work | None = None  # the work whose build stands
    built_at: datetime = DAWN  # when a build last succeeded
    results: dict[str, Result] = field(default_factory=dict)  # for each check that `work` declares
    report: Report | None = None
    hold: Hold | None = None
    renewed_at: datetime = DAWN  # when it was last built or reported on, or for a source tested
    started: dict[str, datetime] = field(default_factory=dict)  # the producers at work, and since when
    consumed: str | None = None
    profile: Measured | None = None
    profiled_at: datetime = DAWN
    profile_failure: str | None = None

    @property
    def loaded_at(self) -> datetime:
        return self.report.at if self.report and self.report.succeeded else DAWN

    @property
    def source(self) -> str:
        """What its newest evidence is: a run's id, or the time of a producer's report."""
        if self.report and (self.work is None or self.report.at >= self.work.at):
            return stamp(self.report.at)
        return self.work.run_id if self.work else ""

    def add_build(self, work: Work) -> None:
        """Only writing the table ends an error, and a reused table keeps its doubts."""
        build, earlier = work.build, self.attempt and self.attempt.build
        assert build
        if earlier and earlier.outcome == "error":
            if not (build.wrote or build.outcome == "error"):
                return
        elif earlier and build.outcome == "reused":
            work = replace(
                work, build=replace(build, caveats=tuple(sorted({*build.caveats, *earlier.caveats})))
            )
        self.attempt = work
        if build.wrote:
            self.built_at = self.renewed_at = build.finished_at
            self.hold = None
        if self.started:
            self.end_turns(work.run_started)

    def add_results(self, work: Work, checks: list[Check], key: str, definition: Definition) -> None:
        old, newest = self.results, self.work
        given = {check.dbt_id or check.name: Result(check, work.run_id) for check in checks}
        if newest is None or (work.at, work.run_finished) >= (newest.at, newest.run_finished):
            self.work, self.results = work, given
            self.key = key if self.report is None or work.at > self.report.at else self.key
        else:
            old = given
        for check_id, result in old.items():
            self._keep_if_newer(check_id, result, definition)
        self.first_worked = min(self.first_worked, work.started)
        if not definition.dataset.has_build:
            self.renewed_at = work.at
            self.hold = None

    def _keep_if_newer(self, check_id: str, result: Result, definition: Definition) -> None:
        check, current = result.check, self.results.get(check_id)
        if check.finished_at is None:
            return
        if current is None:
            # Freshness is declared only in a run that has a sources.json.
            keep = check.kind == FRESHNESS and definition.has_freshness_rule
        elif current.check.finished_at is None:
            keep = check.kind != FRESHNESS  # a source that sources.json leaves out is not as fresh as it was
        else:
            keep = check.finished_at > current.check.finished_at
        if keep:
            self.results[check_id] = result

    def add_statement(self, fact: AssetFact, key: str) -> None:
        if isinstance(fact, Started):
            self.started[fact.producer] = fact.at
        elif isinstance(fact, Stopped):
            self.started.pop(fact.producer, None)
        elif isinstance(fact, Report):
            self.key, self.report, self.hold, self.renewed_at = key, fact, None, fact.at
            self.attempt = None if fact.succeeded else self.attempt
            self.end_turns(fact.began or fact.at)
        elif isinstance(fact, Hold):
            self.hold = fact
            self.end_turns(fact.at)
        elif isinstance(fact, Consumed):
            self.consumed = fact.source
        elif isinstance(fact, Profiled) and key == self.asked:
            self.profile_failure = fact.failure
            if measured := fact.whole if key == WHOLE else fact.partitions.get(key):
                self.profile, self.profiled_at = measured, fact.started

    def end_turns(self, began: datetime) -> None:
        """Finished work ends the turn of every producer that began before it: those may have been killed."""
        self.started = {producer: since for producer, since in self.started.items() if since > began}


class FactsByKey:
    """Some of one asset's facts, by the partitions that they name."""

    __slots__ = ("_at", "_inside")

    def __init__(self, facts: Iterable[AssetFact]) -> None:
        self._at: dict[str, list[AssetFact]] = {}
        self._inside: dict[str, list[str]] | None = None
        for fact in facts:
            for key in fact.keys:
                self._at.setdefault(key, []).append(fact)

    def covering(self, key: str) -> list[tuple[str, AssetFact]]:
        """The facts that name the key or a coarser one that holds it, each with the key that it names."""
        return [
            (period, fact)
            for period in (key, *partitions.enclosing(key))
            for fact in self._at.get(period, ())
        ]

    def inside(self, key: str) -> list[AssetFact]:
        """The facts that name a part of the key."""
        return [fact for part in self._keys_inside(key) for fact in self._at[part]]

    def restated_at_other_grain(self, key: str) -> datetime:
        """When a part of the key, or a period that holds it, last got another fingerprint."""
        versions = (
            fact.partitions.get(related)
            for related in (*partitions.enclosing(key), *self._keys_inside(key))
            for fact in self._at.get(related, ())
            if isinstance(fact, Profiled) and fact.divided
        )
        return max((version.changed_at for version in versions if version and version.replaced), default=DAWN)

    def _keys_inside(self, key: str) -> list[str]:
        if self._inside is None:
            self._inside = defaultdict(list)
            for part in self._at:
                for outer in partitions.enclosing(part):
                    self._inside[outer].append(part)
        return self._inside.get(key, [])

    def partition(self, key: str, definition: Definition) -> PartitionFacts:
        found, covering = PartitionFacts(key, key), self.covering(key)
        # Whatever a work says of its checks is weighed by time there, so only builds need to be in order.
        for fact_key, fact in sorted(covering, key=_order) if len(covering) > 1 else covering:
            if not isinstance(fact, Work):
                found.add_statement(fact, fact_key)
                continue
            if fact.build:
                found.add_build(fact)
            found.add_results(
                fact, fact.checks + fact.partition_checks.get(fact_key, []), fact_key, definition
            )
        return found


def _order(entry: tuple[str, AssetFact]) -> tuple[datetime, datetime, str]:
    _, fact = entry
    if isinstance(fact, Work):
        return fact.built_at if fact.build else fact.at, fact.run_finished, fact.invocation
    return fact.at, NEVER, ""
