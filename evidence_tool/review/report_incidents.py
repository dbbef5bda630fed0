"""Incidents: the evaluator's failures grouped by root cause, with all that each reached. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from evidence_tool.artifacts.model import PRODUCER
from evidence_tool.common import partitions
from evidence_tool.common.times import format_time, stamp
from evidence_tool.review.report_history import Happening, failed_spells
from evidence_tool.review.report_model import Incident, Use
from evidence_tool.store.history import RecordedRun
from evidence_tool.verdict.ancestry import Graph, reachable
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.facts import DAWN, NEVER
from evidence_tool.verdict.knowledge import Knowledge
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.record import Check
from evidence_tool.verdict.taints import Failure, Taint
from evidence_tool.verdict.wording import describe_check

_A_WHILE = timedelta(minutes=10)  # longer than from a build to its tests


class Root(NamedTuple):
    """A failure, less what differs between its copies."""

    asset: str
    key: str
    first_seen: datetime
    code: str
    check: str

    @classmethod
    def of(cls, failure: Failure) -> "Root":
        return cls(failure.asset, failure.key, failure.first_seen, failure.code, failure.check)


class _Reach(Struct):
    """What one failure did to the report's cells."""

    keys: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    held: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # the verdicts, by asset
    ended: datetime = DAWN
    uses: set[Use] = field(default_factory=set)


def is_failure(taint: Taint) -> bool:
    """The others are only doubts, which block nothing."""
    return not (taint.unconfirmed or taint.outdated)


class IncidentFinder:
    """It is shown each cell of the report, and then gives the incidents that touched one."""

    def __init__(
        self, knowledge: Knowledge, graph: Graph, runs: Mapping[str, RecordedRun], now: datetime
    ) -> None:
        self._knowledge, self._graph, self._runs, self._now = knowledge, graph, runs, now
        self._reach: dict[Root, _Reach] = defaultdict(_Reach)
        self._results: dict[tuple[str, str, datetime | None], dict[str, Check]] = defaultdict(dict)
        self._own: dict[str, dict[Root, list[Taint]]] = {}
        self._false_alarms: dict[tuple[str, datetime, datetime], tuple[Happening, list[str]]] = {}
        self._blocked_at: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def add_cell(self, evaluation: Evaluation, key: str, taints: list[Taint], uses: list[Use]) -> None:
        """`taints` are those that have reached it at some time."""
        standing = (
            *evaluation.faults,
            *evaluation.upstream,
            *(taint for taint, _ in evaluation.waived_upstream),
        )
        held = {Root.of(taint.failure) for taint in standing}
        for taint in taints:
            root = Root.of(taint.failure)
            reach, until = self._reach[root], min(taint.until, taint.cleared.get(key, NEVER))
            reach.keys[evaluation.asset].add(key)
            if root in held:
                reach.held[evaluation.asset].add(evaluation.verdict)
            elif until < NEVER:
                reach.ended = max(reach.ended, until)
            if taint.scope == "rows" or root in held:
                reach.uses.update(use for use in uses if self._read_it(use, taint.since, until, evaluation))

    def add_results(self, asset: str, results: Iterable[tuple[str, Check]]) -> None:
        """Keep what each failed check measured: once it has ended, a taint has only its id."""
        for key, check in results:
            if check.status in ("failed", "warning"):
                self._results[asset, check.dbt_id or check.name, check.finished_at][key] = check

    def add_history(self, asset: str, key: str, history: list[Happening]) -> None:
        """A lifted recall, or a check that was itself at fault, leaves no taint. It shut the gate even so."""
        for happening in history:
            if happening.kind == "blocked":
                self._blocked_at[happening.recorded_at][asset].append(key)
        for start, end in failed_spells(history):
            taints = (taint for group in self._own_taints(asset).values() for taint in group)
            if not any(
                taint.failure.first_seen <= start.at
                and start.began <= taint.until
                and replace(taint, cleared={}).reaches(key)
                for taint in taints
            ):
                self._false_alarms.setdefault((asset, start.at, end.at), (start, []))[1].append(key)

    def add_open(self, assets: Iterable[str]) -> None:
        """Their failures that still stand are listed, even where they reach no cell."""
        for asset in assets:
            for fault in self._knowledge.state(asset).faults:
                self._reach.setdefault(Root.of(fault.taint.failure), _Reach())

    def incidents(self) -> list[Incident]:
        """Those that need someone come first, then the newest."""
        found = [self._incident(roots) for roots in self._groups()]
        for (asset, _, end), (start, keys) in self._false_alarms.items():
            found.append(self._false_alarm(asset, keys, start, end))
        found.sort(
            key=lambda incident: (incident.found_at, incident.partitions, incident.asset), reverse=True
        )
        return sorted(found, key=lambda incident: incident.state not in ("open", "waiting"))

    def _read_it(self, use: Use, since: datetime, until: datetime, now: Evaluation) -> bool:
        """A consumer that ended after the fix counts if it had started on the run that the fix replaced."""
        run = self._runs.get(use.run_id or "")
        began_before = run is not None and run.fact.at < until and use.run_id != now.run_id
        return stamp(since) <= use.at and (use.at <= stamp(until) or began_before)

    def _own_taints(self, asset: str) -> dict[Root, list[Taint]]:
        if asset not in self._own:
            state, found = self._knowledge.state(asset), defaultdict(list)
            for taint in filter(is_failure, (*(fault.taint for fault in state.faults), *state.past)):
                found[Root.of(taint.failure)].append(taint)
            self._own[asset] = found
        return self._own[asset]

    def _taints(self, root: Root) -> list[Taint]:
        return self._own_taints(self._knowledge.definition(root.asset).id).get(root, [])

    def _until(self, root: Root) -> datetime:
        return max((taint.until for taint in self._taints(root)), default=root.first_seen)

    def _groups(self) -> Iterator[list[Root]]:
        """A partition's failures that overlap in time are one. So are partitions that failed alike."""
        episodes: list[list[Root]] = []
        until = DAWN
        for root in sorted(self._reach):
            last = episodes[-1][-1] if episodes else None
            if last and (last.asset, last.key) == (root.asset, root.key) and root.first_seen <= until:
                episodes[-1].append(root)
                until = max(until, self._until(root))
            else:
                episodes.append([root])
                until = self._until(root)
        alike: dict[frozenset[Root], list[Root]] = defaultdict(list)
        for roots in episodes:
            alike[frozenset(root._replace(key="") for root in roots)] += roots
        return iter(alike.values())

    def _incident(self, roots: list[Root]) -> Incident:
        asset, reaches = self._knowledge.definition(roots[0].asset).id, [self._reach[root] for root in roots]
        found, fixed = min(root.first_seen for root in roots), max(map(self._until, roots))
        keys, held = _united(reach.keys for reach in reaches), _united(reach.held for reach in reaches)
        waiting = sorted(held.keys() - {asset})
        causes = {(root.code, root.check): self._cause(root) for root in reversed(roots)}
        incident = Incident(
            asset,
            partitions.spans([root.key for root in roots]),
            list(reversed(causes.values())),
            "waiting" if waiting else "ended",
            format_time(found),
            format_time(fixed) if fixed < NEVER else None,
            _seconds(found, min(fixed, self._now)),
            reached={name: partitions.spans(list(asset_keys)) for name, asset_keys in sorted(keys.items())},
            waiting=waiting,
            uses=sorted(
                {use for reach in reaches for use in reach.uses}, key=lambda use: (use.at, use.asset)
            ),
        )
        since = min((taint.since for root in roots for taint in self._taints(root)), default=DAWN)
        incident.bad_since = format_time(since) if DAWN < since < found - _A_WHILE else None
        if fixed == NEVER:
            incident.state = "waived" if held.get(asset) == {"waived"} else "open"
        elif not waiting:
            incident.seconds_to_end = _seconds(found, max(fixed, *(reach.ended for reach in reaches)))
        return incident

    def _false_alarm(self, asset: str, keys: list[str], start: Happening, end: datetime) -> Incident:
        """It reached the descendants that were blocked as it was recorded."""
        below, blocked = reachable(self._graph.children, [asset]), self._blocked_at[start.recorded_at]
        shut = {name: blocked_keys for name, blocked_keys in blocked.items() if name in below} | {asset: keys}
        return Incident(
            asset,
            partitions.spans(keys),
            [f"recalled by {start.by}: {start.text}" if start.kind == "recalled" else start.text],
            "false_alarm",
            format_time(start.at),
            format_time(end),
            _seconds(start.at, end),
            reached={name: partitions.spans(asset_keys) for name, asset_keys in sorted(shut.items())},
        )

    def _cause(self, root: Root) -> str:
        if notes := [taint.failure.note for taint in self._taints(root) if taint.failure.note]:
            return f"{root.code} by {notes[0]}"
        if root.check in ("", PRODUCER):
            return (
                "its producer reported a failure"
                if root.check
                else f"{root.code}: {REASONS[root.code].cause}"
            )
        results = self._results.get((root.asset, root.check, root.first_seen), {})
        faults = self._knowledge.state(root.asset).faults
        standing = (
            fault.result.check for fault in faults if fault.result and Root.of(fault.taint.failure) == root
        )
        if check := results.get(root.key) or next(standing, None) or next(iter(results.values()), None):
            return f"{root.code}: {check.name}: {describe_check(check)}"
        return f"{root.code}: {root.check}"


def _united(groups: Iterable[Mapping[str, set[str]]]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for group in groups:
        for name, members in group.items():
            found[name] |= members
    return dict(found)


def _seconds(start: datetime, end: datetime) -> int:
    return max(0, round((end - start).total_seconds()))
