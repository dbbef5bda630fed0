"""Bringing an asset's `TableState` up to date, one step at a time."""

from datetime import datetime
from itertools import groupby
from operator import attrgetter

from evidence_tool.artifacts.model import FRESHNESS, UNIT
from evidence_tool.common import partitions
from evidence_tool.verdict.build_faults import BuildFaults
from evidence_tool.verdict.changes import EVERY_PARTITION, Change, keys_written, kind_of
from evidence_tool.verdict.check_faults import CheckFaults, Past, counts_as_pass
from evidence_tool.verdict.definitions import Definition, Reads
from evidence_tool.verdict.facts import (
    DAWN,
    AssetFact,
    Lift,
    Profiled,
    Recall,
    Report,
    Started,
    Stopped,
    WaiverGiven,
    Work,
)
from evidence_tool.verdict.keys import WHOLE, is_before
from evidence_tool.verdict.partition import Result
from evidence_tool.verdict.steps import Kind, Step
from evidence_tool.verdict.table import CheckTrack, Span, TableState
from evidence_tool.verdict.versions import Versions

_MOMENT_AND_KIND = attrgetter("at", "kind")


class Timeline:
    def __init__(self, state: TableState, definition: Definition, past: Past) -> None:
        self._state, self._definition = state, definition
        self._checks = CheckFaults(state, definition, past)
        self._versions = Versions(state, definition, past)
        self._builds = BuildFaults(state, definition, past)

    def advance(self, steps: list[Step]) -> None:
        """The steps are in order, and later than all that the state has seen."""
        for (at, kind), group in groupby(steps, key=_MOMENT_AND_KIND):
            self._state.newest = at
            if kind == Kind.FAILURE:
                failures = ((step.subject, step.key, step.check) for step in group)
                self._checks.fail(
                    ((work, key, check) for work, key, check in failures if isinstance(work, Work) and check),
                    at,
                )
                continue
            for step in group:
                subject = step.subject
                if isinstance(subject, Change):
                    self._change(subject)
                elif not isinstance(subject, Work):
                    self._statement(subject)
                elif kind == Kind.BUILD:
                    self._build(subject)
                else:
                    self._results(subject, at)

    def _change(self, change: Change) -> None:
        state = self._state
        state.changed_at = change.at
        if change.keys == EVERY_PARTITION:
            state.rebuilt_at, state.changed_keys = change.at, {}
            if self._definition.changes == "view":
                state.rebuilding = {}  # it was pending because a parent was
        elif any(track.ran_at > DAWN for track in state.tracks.values()):
            state.changed_keys |= dict.fromkeys(change.keys, change.at)
        if state.faults:
            self._checks.note_change(change.keys, change.at)

    def _build(self, work: Work) -> None:
        state, definition = self._state, self._definition
        keys, brief = keys_written(work, definition), work.without_checks()
        wrote, built_at = work.wrote, work.built_at
        reads = definition.reads if work.reads is None else work.reads
        self._note_reads(reads)
        self._note_period(work)
        if self._is_of_whole(work):
            state.whole.add_build(brief)
        if wrote or work.half_written:
            state.first_built = min(state.first_built, built_at)
            if keys == EVERY_PARTITION:
                self._new_version(brief)
            elif definition.batch_grain and wrote:
                state.last_batches = work.keys
        is_view = kind_of(work, definition) == "view"
        if wrote or not state.spans:
            self._show(reads if is_view else {}, built_at)
        if wrote and state.faults:
            self._checks.end_those_gone(work, keys, built_at)
        self._builds.add_build(work)

    def _note_period(self, work: Work) -> None:
        state = self._state
        if (labels := work.labels) and partitions.period_of(key := labels[-1]):
            if state.furthest_key and is_before(key, state.furthest_key):
                state.backfills[work.built_at.isoformat()] = state.furthest_key
            else:
                state.furthest_key = key

    def _new_version(self, work: Work) -> None:
        state = self._state
        state.version = work
        if state.rebuilding:
            state.rebuilding = {
                who: since for who, since in state.rebuilding.items() if since > work.run_started
            }
        if (labels := work.labels) and (period := partitions.period_of(labels[-1])) and work.wrote:
            latest = partitions.period_of(state.latest_key or "")
            if latest is None or period.end > latest.end:
                state.latest_key = period.key

    def _show(self, reads: Reads, at: datetime) -> None:
        """Before its first build on record, a view is taken to have read what it read then."""
        spans = self._state.spans
        if not spans or spans[-1].reads != reads:
            spans.append(Span(at if spans else DAWN, reads))

    def _note_reads(self, reads: Reads) -> None:
        known = self._state.ever_read
        for parent in reads:
            if parent not in known:
                known.append(parent)

    def _results(self, work: Work, at: datetime) -> None:
        state, definition = self._state, self._definition
        if self._is_of_whole(work):
            state.whole.add_results(work.without_checks(), work.checks, WHOLE, definition)
        if state.faults:
            self._checks.end_those_passed(work, at)
            if not definition.dataset.has_build:
                self._checks.end_those_gone(work, EVERY_PARTITION, work.run_started)
        self._track(work, at)
        if definition.policy.effects and "fail" in definition.policy.effects.values():
            self._builds.add_policy_failures(work)

    def _track(self, work: Work, at: datetime) -> None:
        state, definition = self._state, self._definition
        old, state.tracks = state.tracks, {}
        for check in work.checks:
            check_id, finished = check.dbt_id or check.name, check.finished_at
            track = state.tracks[check_id] = old.get(check_id) or CheckTrack()
            if finished and finished > state.checked_at and check.status != "skipped" and check.kind != UNIT:
                state.checked_at = finished
            if not counts_as_pass(check, definition):
                continue
            if check.status == "passed":
                track.passed, track.warned = Result(check, work.run_id), None
            else:
                changed = any(moment > track.ran_at for moment in state.changed_keys.values())
                located = changed or (track.warned is not None and track.warning_is_located)
                track.warning_is_located = located and not state.drifts
                track.warned = Result(check, work.run_id)
            track.ran_at = at
            track.good_until = track.partly_good_until = work.run_finished
        if work.partition_checks:
            self._track_partitions(work, old)
        if definition.has_freshness_rule:
            state.tracks |= {
                key: track
                for key, track in old.items()
                if key.startswith(FRESHNESS) and key not in state.tracks
            }
        if state.changed_keys:
            oldest = min((track.ran_at for track in state.tracks.values() if track.ran_at > DAWN), default=at)
            state.changed_keys = {
                key: moment for key, moment in state.changed_keys.items() if moment > oldest
            }

    def _track_partitions(self, work: Work, old: dict[str, CheckTrack]) -> None:
        state, passed, failed = self._state, set[str](), set[str]()
        for checks in work.partition_checks.values():
            for check in checks:
                check_id = check.dbt_id or check.name
                if check_id not in state.tracks:
                    track = state.tracks[check_id] = old.get(check_id) or CheckTrack()
                    track.ran_at = DAWN  # it no longer looks at the whole table
                if check.finished_at and check.ran:
                    state.checked_at = max(state.checked_at, check.finished_at)
                    (passed if counts_as_pass(check, self._definition) else failed).add(check_id)
        for check_id in passed - failed:
            state.tracks[check_id].partly_good_until = work.run_finished

    def _statement(self, fact: AssetFact) -> None:
        state = self._state
        if WHOLE in fact.keys or (
            isinstance(fact, Profiled) and (fact.whole or not self._definition.divided)
        ):
            state.whole.add_statement(fact, WHOLE)
        if isinstance(fact, Started) and fact.whole:
            state.rebuilding[fact.producer] = fact.at
        elif isinstance(fact, Stopped):
            state.rebuilding.pop(fact.producer, None)
        elif isinstance(fact, Report):
            self._note_reads(fact.reads)
            self._builds.add_report(fact)
        elif isinstance(fact, Recall):
            self._builds.add_recall(fact)
        elif isinstance(fact, Lift):
            self._builds.add_lift(fact)
        elif isinstance(fact, Profiled):
            self._versions.add(fact)
        elif isinstance(fact, WaiverGiven):
            state.waivers.append(fact)

    def _is_of_whole(self, work: Work) -> bool:
        return WHOLE in work.keys or not self._definition.divided
