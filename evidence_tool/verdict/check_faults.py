"""When a check's failure begins, which partitions it is charged to, and what ends it."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Protocol

from msgspec.structs import replace

from evidence_tool.artifacts.model import FRESHNESS, PRODUCER, UNIT
from evidence_tool.common import partitions
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import DAWN, INSTANT, AssetFact, Profiled, Report, Work
from evidence_tool.verdict.keys import WHOLE, covered_by, covers
from evidence_tool.verdict.partition import Result
from evidence_tool.verdict.record import Check
from evidence_tool.verdict.table import CheckTrack, Fault, TableState
from evidence_tool.verdict.taints import Failure, Spared, Taint

ERRORED = "check_errored"


class Past(Protocol):
    """What only a failure needs to know of earlier facts."""

    def covering(self, asset: str, key: str) -> list[tuple[str, AssetFact]]: ...

    def last_change(self, asset: str, key: str, moment: datetime) -> datetime:
        """When a build or a load for that very partition last changed it, up to the moment."""

    def may_have_changed(self, asset: str, after: datetime, until: datetime) -> bool: ...


class CheckFaults:
    def __init__(self, state: TableState, definition: Definition, past: Past) -> None:
        self._state, self._definition, self._past = state, definition, past

    def fail(self, failures: Iterable[tuple[Work, str, Check]], at: datetime) -> None:
        """Failed results of one moment. A range has one for each partition, so they come together."""
        by_check: dict[str, dict[str, list[Fault]]] = {}
        for fault in self._of_checks():
            by_check.setdefault(fault.taint.failure.check, {}).setdefault(fault.taint.key, []).append(fault)
        for work, key, check in failures:
            standing = by_check.setdefault(check.dbt_id or check.name, {})
            for fault in self._fail(work, self._definition.rows_of(key), check, at, standing):
                self._state.faults.append(fault)
                standing.setdefault(fault.taint.key, []).append(fault)

    def _fail(
        self, work: Work, key: str, check: Check, at: datetime, standing: dict[str, list[Fault]]
    ) -> list[Fault]:
        check_id, result = check.dbt_id or check.name, Result(check, work.run_id)
        track = self._state.tracks.setdefault(check_id, CheckTrack())
        only_run = check.kind == FRESHNESS or (check.kind == UNIT and work.build and not work.wrote)
        groups = standing.values() if key == WHOLE else [standing.get(key, [])]
        # A whole-table result says nothing of a failure that was measured in one partition.
        same = [fault for group in groups for fault in group if key != WHOLE or not _is_of_partition(fault)]
        for fault in same:
            _repeat(fault, result, at)
        first_seen = min((fault.taint.failure.first_seen for fault in same), default=at)
        label = check.measured_partition or (work.labels or (WHOLE,))[-1]
        failure = Failure(self._definition.id, label, check.reason or "", first_seen, check_id, check.columns)
        if only_run:
            since = min(work.run_started, at)
            taints = [Taint(failure, label, since, scope="run") for label in work.labels or (WHOLE,)]
        elif key == WHOLE:
            taints = list(self._charged(failure, track, at, bool(same)))
            track.ran_at = at
        else:
            taints = [self._of_partition(failure, key, track, work, at)]
        known = {fault.taint.key for fault in same}
        siblings = tuple(
            other.dbt_id or other.name
            for other in work.declared()
            if other.kind == check.kind and other.dbt_id != check.dbt_id
        )
        return [
            Fault(taint if taint.key == WHOLE else _located(taint), at, result, siblings)
            for taint in taints
            if taint.key not in known and (WHOLE not in known or only_run)
        ]

    def _charged(self, failure: Failure, track: CheckTrack, at: datetime, again: bool) -> Iterator[Taint]:
        """A whole-table failure falls on what changed since the check last ran, or else on all."""
        state = self._state
        changed = {key: moment for key, moment in state.changed_keys.items() if moment > track.ran_at}
        if state.drifts:
            yield Taint(failure, WHOLE, _after(track.good_until, track.ran_at, at))
        elif track.ran_at == DAWN or state.rebuilt_at > track.ran_at or not (changed or again):
            yield Taint(failure, WHOLE, self._earliest(WHOLE, state.rebuilt_at, at))
        else:
            yield from (
                Taint(failure, key, self._earliest(key, moment, at)) for key, moment in changed.items()
            )

    def _earliest(self, key: str, changed_at: datetime, at: datetime) -> datetime:
        """A change that only a profile shows may have come at any time after the profile before."""
        if not self._state.recipe:
            return changed_at
        facts = self._past.covering(self._definition.id, key) if key != WHOLE else []
        versions = [fact.partitions.get(key) for _, fact in facts if isinstance(fact, Profiled)]
        for version in versions or [self._state.whole.profile]:
            if version and version.began == changed_at and version.replaced and version.replaced.unexplained:
                return version.replaced.last_seen
        return same_rows_since(self._state, self._past, self._definition.id, key, changed_at, at)

    def _of_partition(self, failure: Failure, key: str, track: CheckTrack, work: Work, at: datetime) -> Taint:
        asset = self._definition.id
        if not self._state.drifts:
            changed_at = max(self._state.rebuilt_at, self._past.last_change(asset, key, at))
            return Taint(failure, key, self._earliest(key, changed_at, at))
        passes = [
            (fact.run_finished, check.finished_at)
            for fact_key, fact in self._past.covering(asset, key)
            if isinstance(fact, Work)
            for check in fact.partition_checks.get(fact_key, ())
            if check.dbt_id == failure.check and check.finished_at and check.finished_at < at
            if counts_as_pass(check, self._definition)
        ]
        good_until = track.partly_good_until if track.partly_good_until > DAWN else work.run_started
        spared = spared_before(self._past, asset, key, good_until)
        return Taint(failure, key, _after(*max(passes, default=(DAWN, DAWN)), at), spared=spared)

    def note_change(self, keys: tuple[str, ...], at: datetime) -> None:
        changed = set(keys)
        for fault in self._state.faults:
            if fault.taint.key == WHOLE:
                fault.rewritten |= dict.fromkeys(keys, at)
            elif covered_by(fault.taint.key, changed):
                fault.rewritten[fault.taint.key] = at

    def end_those_gone(self, work: Work, keys: tuple[str, ...], at: datetime) -> None:
        """A failure whose check no longer exists ends when its partition is built again."""
        declared, written = {check.dbt_id or check.name for check in work.declared()}, set(keys)
        for fault in self._of_checks():
            assert fault.result
            kind, key = fault.result.check.kind, fault.taint.key
            is_gone = fault.taint.failure.check not in declared and not (
                kind == FRESHNESS and self._definition.has_freshness_rule
            )
            if is_gone and (not _is_of_partition(fault) or covered_by(key, written)):
                fault.taint = replace(fault.taint, until=max(at, fault.last_seen))
        self._sweep()

    def end_those_passed(self, work: Work, at: datetime) -> None:
        passes: dict[str, dict[str, Check]] = {}
        for key, check in work.keyed_checks():
            if counts_as_pass(check, self._definition):
                passes.setdefault(check.dbt_id or check.name, {})[self._definition.rows_of(key)] = check
        declared = {check.dbt_id or check.name: check for check in work.declared()}
        ending: dict[str, list[tuple[Fault, Check]]] = {}
        for fault in self._of_checks():
            check_id = fault.taint.failure.check
            passed = passes.get(check_id if check_id in declared else _replacement(fault, declared), {})
            if ending_pass := self._ending_pass(fault, passed):
                ending.setdefault(check_id, []).append((fault, ending_pass))
            elif passed:
                self._clear_parts(fault, passed, work, at)
        for group in ending.values():
            # Where one suspect partition was rebuilt and the table now passes, the others were never bad.
            explained = any(_last_rewrite(fault) > fault.last_seen for fault, _ in group)
            for fault, check in group:
                self._state.past += self._ended(
                    fault, check, work, at, explained and not _is_of_partition(fault)
                )
        ended = {id(fault) for group in ending.values() for fault, _ in group}
        self._state.faults = [fault for fault in self._state.faults if id(fault) not in ended]

    def _ending_pass(self, fault: Fault, passed: dict[str, Check]) -> Check | None:
        """The pass that shows all of the failure's rows to be good."""
        assert fault.result
        failed, key = fault.result.check, fault.taint.key
        errored = fault.taint.failure.code == ERRORED
        replaced = fault.rewritten.get(key, DAWN) > fault.last_seen
        if not _is_of_partition(fault):
            whole = passed.get(WHOLE)
            # On a table that is not partitioned, a check may still measure only the run's partition.
            if whole and (whole.measured_partition in (None, failed.measured_partition) or replaced):
                return whole
            return next(iter(passed.values()), None) if replaced or (errored and not whole) else None
        if key in passed:
            return passed[key]
        outer = next((passed[period] for period in partitions.enclosing(key) if period in passed), None)
        return outer or passed.get(WHOLE) if errored else outer if replaced else None

    def _clear_parts(self, fault: Fault, passed: dict[str, Check], work: Work, at: datetime) -> None:
        taint = fault.taint
        parts = [key for key in passed if key != WHOLE and covers(taint.key, key) and taint.reaches(key)]
        default = max(work.run_started, fault.last_seen) if self._state.drifts else at
        cleared = {
            key: moment if (moment := fault.rewritten.get(key, DAWN)) > fault.last_seen else default
            for key in parts
        }
        fault.taint = replace(taint, cleared=taint.cleared | cleared)

    def _ended(self, fault: Fault, check: Check, work: Work, at: datetime, explained: bool) -> list[Taint]:
        """For how long the rows were bad, now that the check has passed."""
        taint, rewrite = fault.taint, _last_rewrite(fault)
        errored = taint.failure.code == ERRORED
        if taint.scope == "run":
            return [] if errored else [replace(taint, until=max(work.run_started, fault.last_seen))]
        if self._state.drifts:
            if self._definition.changes == "view" or (
                not self._definition.dataset.has_build and taint.key not in fault.rewritten
            ):
                rewrite = DAWN
            until = rewrite if rewrite > fault.last_seen else max(work.run_started, fault.last_seen + INSTANT)
            return [] if errored else [replace(taint, until=until)]
        if rewrite > fault.last_seen or explained:
            if taint.key in fault.rewritten:
                return [replace(taint, until=rewrite)]
            return [replace(taint, key=key, until=moment) for key, moment in fault.rewritten.items()]
        # No build lies between: either the rows were changed by hand, or they never were at fault.
        return [] if errored or self._is_excused(fault, check, at) else [replace(taint, until=at)]

    def _is_excused(self, fault: Fault, check: Check, at: datetime) -> bool:
        assert fault.result
        failed = fault.result.check
        if check.kind == UNIT or (check.dbt_id, check.signature) != (failed.dbt_id, failed.signature):
            return True
        if failed.also_reads:
            self._state.consulted_until = at
        return any(self._past.may_have_changed(other, fault.last_seen, at) for other in failed.also_reads)

    def _of_checks(self) -> list[Fault]:
        return [fault for fault in self._state.faults if fault.result and fault.result.check.kind != PRODUCER]

    def _sweep(self) -> None:
        state = self._state
        state.past += [fault.taint for fault in state.faults if not fault.taint.is_open]
        state.faults = [fault for fault in state.faults if fault.taint.is_open]


def same_rows_since(
    state: TableState, past: Past, asset: str, key: str, changed_at: datetime, at: datetime
) -> datetime:
    """When readers first got the rows that the last change wrote: earlier, if it kept the fingerprint."""
    if not state.recipe:
        return changed_at
    version, seen_at = state.whole.profile, state.whole.profiled_at
    if key != WHOLE:
        facts = (
            fact for _, fact in past.covering(asset, key) if isinstance(fact, Profiled) and fact.at <= at
        )
        newest = max(
            (fact for fact in facts if key in fact.partitions), key=lambda fact: fact.at, default=None
        )
        version = newest.partitions[key] if newest else None
        seen_at = max(newest.started, state.surveyed_at) if newest else DAWN
    return min(changed_at, version.began) if version and seen_at >= changed_at else changed_at


def spared_before(past: Past, asset: str, key: str, latest: datetime) -> Spared:
    """From the first build, test or load of a partition on, its rows were there for any reader."""
    facts = [fact for _, fact in past.covering(asset, key)]
    moments = [fact.started for fact in facts if isinstance(fact, Work)]
    moments += [fact.began or fact.at for fact in facts if isinstance(fact, Report)]
    return Spared(key, min([latest, *moments]))


def failing_statuses(definition: Definition) -> tuple[str, ...]:
    return ("failed", "warning") if definition.policy.effect("check_warned") == "fail" else ("failed",)


def counts_as_pass(check: Check, definition: Definition) -> bool:
    """A pass on an emptied table, or in a run that is in doubt, proves nothing."""
    if check.status != "passed" and (check.status != "warning" or "warning" in failing_statuses(definition)):
        return False
    return not check.caveats or not any(map(definition.policy.blocks, check.caveats))


def _repeat(fault: Fault, result: Result, at: datetime) -> None:
    """The same check has failed again. An error adds nothing to a real failure."""
    check, failure = result.check, fault.taint.failure
    if check.reason == ERRORED and failure.code != ERRORED:
        return
    if check.reason != failure.code:  # a new failure, which no waiver of the error covers
        failure = replace(failure, code=check.reason or "", first_seen=at, columns=check.columns)
    elif failure.columns and not (check.columns and set(check.columns) <= set(failure.columns)):
        columns = tuple(sorted({*failure.columns, *check.columns})) if check.columns else ()
        failure = replace(failure, first_seen=at, columns=columns)
    # Rows that had passed on their own are in doubt again.
    fault.taint = replace(fault.taint, failure=failure, cleared={})
    fault.result, fault.last_seen = result, at


def _is_of_partition(fault: Fault) -> bool:
    """Whether the check measured that partition, and it was not merely charged to it."""
    assert fault.result
    return (
        fault.taint.key != WHOLE
        and fault.taint.scope == "rows"
        and fault.result.check.scope != "table"
        and fault.result.check.kind != UNIT
    )


def _located(taint: Taint) -> Taint:
    return replace(taint, failure=replace(taint.failure, key=taint.key))


def _last_rewrite(fault: Fault) -> datetime:
    return max(fault.rewritten.values(), default=DAWN)


def _after(run_end: datetime, passed_at: datetime, failed_at: datetime) -> datetime:
    """What a run read counts as good if the check passed in it, unless it then failed in that run too."""
    if run_end == DAWN:
        return DAWN
    return (run_end if run_end < failed_at else passed_at) + INSTANT


def _replacement(fault: Fault, declared: dict[str, Check]) -> str:
    """Editing a generic test's arguments gives it a new id."""
    assert fault.result
    failed = fault.result.check
    alike = (
        key for key, check in declared.items() if (check.kind, check.column) == (failed.kind, failed.column)
    )
    return next((key for key in alike if key not in fault.siblings), "")
