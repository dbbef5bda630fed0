"""Failures that no check found: a build's error, an emptied table, a producer's failure and a recall."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from evidence_tool.artifacts.model import PRODUCER, UNIT
from evidence_tool.verdict.changes import EVERY_PARTITION, keys_written
from evidence_tool.verdict.check_faults import Past, same_rows_since, spared_before
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import DAWN, Lift, Recall, Report, Work
from evidence_tool.verdict.keys import WHOLE, covered_by
from evidence_tool.verdict.partition import Result
from evidence_tool.verdict.reasons import BUILD_FINDINGS, RANGE_CODES
from evidence_tool.verdict.record import Check
from evidence_tool.verdict.table import Fault, TableState
from evidence_tool.verdict.taints import Failure, Rewrite, Taint

EMPTIED, RECALLED = "empty_or_sampled_run", "recalled"


class BuildFaults:
    def __init__(self, state: TableState, definition: Definition, past: Past) -> None:
        self._state, self._definition, self._past = state, definition, past

    def add_build(self, work: Work) -> None:
        assert work.build
        at, keys, emptied = work.built_at, keys_written(work, self._definition), EMPTIED in work.build.caveats
        if work.wrote:
            if self._state.faults:
                self._end(Rewrite(keys, at), None if emptied else work.labels or EVERY_PARTITION)
            if emptied and self._definition.dataset.kind != "seed":  # dbt loads all of a seed even so
                self._open(work, EMPTIED, keys)
        elif work.build.outcome == "error":
            # dbt swaps a new table in only once it is built, so an error leaves the old one whole.
            if keys == EVERY_PARTITION and not work.half_written:
                self._open(work, "build_failed", work.labels or keys, only_run=True)
            else:
                self._open(work, "build_failed", keys)

    def add_policy_failures(self, work: Work) -> None:
        """Policy can give a note the effect `fail`, which then blocks descendants as any failure does."""
        policy, keys = self._definition.policy, [self._definition.rows_of(key) for key in work.keys]
        codes = [code for code in _notes_of(work, self._definition) if policy.effect(code) == "fail"]
        rewrite = Rewrite(keys_written(work, self._definition) if work.wrote else keys, work.started)
        kept = (*codes, *RANGE_CODES) if policy.profile else codes  # a range's is for a profile to end
        for fault in self._state.faults:
            if fault.by_policy and fault.taint.failure.code not in kept:
                fault.taint = rewrite.applied_to(fault.taint)
        self._sweep()
        for code in codes:
            self._open(work, code, dict.fromkeys(keys), by_policy=True)

    def add_report(self, report: Report) -> None:
        keys = list(dict.fromkeys(map(self._definition.rows_of, report.keys)))
        if report.succeeded:
            self._end(Rewrite(keys, report.at), report.keys)
            return
        result = Result(Check(PRODUCER, "failed", PRODUCER, reason="check_failed", finished_at=report.at), "")
        standing = self._standing("check_failed", PRODUCER)
        waived_at = self._state.waivers[-1].at if self._state.waivers else DAWN
        # A load that fails after a waiver has left other rows than those that were accepted.
        standing &= {
            (fault.taint.key, False)
            for fault in self._state.faults
            if fault.taint.failure.check == PRODUCER and fault.last_seen > waived_at
        }
        for key in keys:
            if (key, False) not in standing:
                failure = Failure(self._definition.id, key, "check_failed", report.at, PRODUCER)
                taint = Taint(failure, key, report.began) if report.began else self._released(failure)
                self._state.faults.append(Fault(taint, report.at, result))

    def add_recall(self, recall: Recall) -> None:
        for key in recall.keys:
            failure = Failure(
                self._definition.id, key, RECALLED, recall.at, note=f"{recall.by}: {recall.reason}"
            )
            self._state.faults.append(Fault(self._released(failure), recall.at))

    def add_lift(self, lift: Lift) -> None:
        state, lifted = self._state, liftable(self._state, lift.keys)
        state.faults = [fault for fault in state.faults if fault.taint.failure not in lifted]
        state.past = [taint for taint in state.past if taint.failure not in lifted]

    def _released(self, failure: Failure) -> Taint:
        """A taint on rows that were taken for good, from when they were written."""
        key, at = failure.key, failure.first_seen
        if key == WHOLE:
            since = DAWN if self._definition.divided or self._state.drifts else self._state.rebuilt_at
            return Taint(failure, WHOLE, self._earliest(failure, max(since, self._state.whole.loaded_at)))
        since = self._earliest(failure, self._past.last_change(self._definition.id, key, at))
        spared = spared_before(self._past, self._definition.id, key, at)
        return Taint(failure, self._definition.rows_of(key), since, spared=spared)

    def _earliest(self, failure: Failure, changed_at: datetime) -> datetime:
        return same_rows_since(
            self._state, self._past, failure.asset, failure.key, changed_at, failure.first_seen
        )

    def _open(
        self, work: Work, code: str, keys: Iterable[str], only_run: bool = False, by_policy: bool = False
    ) -> None:
        at, standing = work.built_at if work.build else work.started, self._standing(code)
        for key in keys:
            if (key, only_run) not in standing:
                label = (work.labels or EVERY_PARTITION)[-1] if key == WHOLE else key
                failure = Failure(self._definition.id, label, code, at)
                taint = Taint(failure, key, at, scope="run" if only_run else "rows")
                self._state.faults.append(Fault(taint, at, by_policy=by_policy))

    def _standing(self, code: str, check: str = "") -> set[tuple[str, bool]]:
        taints = (fault.taint for fault in self._state.faults if not fault.taint.cleared)
        return {
            (taint.key, taint.scope == "run")
            for taint in taints
            if (taint.failure.code, taint.failure.check) == (code, check)
        }

    def _end(self, rewrite: Rewrite, asked_for: tuple[str, ...] | None) -> None:
        """`asked_for` has the partitions that the build was for: only such a build ends a recall."""
        for fault in self._state.faults:
            taint = fault.taint
            if taint.failure.code == RECALLED:
                fault.taint = self._after_reload(taint, asked_for, rewrite.at) if asked_for else taint
            elif taint.failure.check in ("", PRODUCER) and not fault.by_policy:
                any_build_ends_it = taint.scope == "run" and taint.key == WHOLE
                fault.taint = (
                    replace(taint, until=rewrite.at) if any_build_ends_it else rewrite.applied_to(taint)
                )
        self._sweep()

    def _after_reload(self, taint: Taint, keys: tuple[str, ...], at: datetime) -> Taint:
        recalled = taint.failure.key
        if recalled == WHOLE:
            ends = keys == EVERY_PARTITION or not self._definition.divided
        else:
            ends = covered_by(recalled, set(keys) - {WHOLE})
        if ends:
            return replace(taint, until=at)
        return Rewrite(set(keys) - {WHOLE}, at).applied_to(taint) if taint.key == recalled else taint

    def _sweep(self) -> None:
        state = self._state
        state.past += [fault.taint for fault in state.faults if not fault.taint.is_open]
        state.faults = [fault for fault in state.faults if fault.taint.is_open]


def awaits_reload(taint: Taint) -> bool:
    """Whether a producer's report of success ends it, and no test can."""
    return taint.failure.code == RECALLED or taint.failure.check == PRODUCER


def liftable(state: TableState, keys: Iterable[str]) -> set[Failure]:
    """The last recall of each key. An earlier one, which a rebuild ended, may have been right."""
    asked, newest = set(keys), {}
    recalls = [
        taint
        for taint in (*state.past, *(fault.taint for fault in state.faults))
        if taint.failure.code == RECALLED
    ]
    for taint in sorted(recalls, key=lambda taint: taint.failure.first_seen):
        if covered_by(taint.failure.key, asked):
            newest[taint.failure.key] = taint.failure
    standing = {taint.failure for taint in recalls if taint.is_open and taint.failure.key in newest}
    return standing or set(newest.values())


def _notes_of(work: Work, definition: Definition) -> Iterator[str]:
    """The reason codes that the work shows on its own."""
    yield from work.findings
    if work.build and work.build.outcome in ("reused", "warn"):
        yield BUILD_FINDINGS[work.build.outcome]
    expected = [check for check in work.declared() if check.kind != UNIT]
    ran = [check for check in expected if check.ran]
    if not expected:
        yield "no_checks_defined"
    elif ran and len(ran) < len(expected):
        yield "checks_incomplete"
    if (
        ran
        and definition.partition_column
        and WHOLE not in work.keys
        and all(check.scope != "partition" for check in ran)
    ):
        yield "partition_not_measured"
