"""A warehouse and a dbt in miniature, which know which rows really flowed where.

Every load and build stamps the rows that it writes, and rows keep the stamps of all that they were made from.
A failed check or a recall makes stamps known to be bad. The gate's answers must respect that.
"""

from itertools import count
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.artifacts.model import Asset, CheckSpec, Invocation, Marker, Project, Reading, Result, Run
from evidence_tool.common import partitions
from evidence_tool.verdict.facts import DAWN, NEVER
from evidence_tool.verdict.keys import WHOLE

CHANGES = {
    "source": "source",
    "table": "whole",
    "dimension": "whole",  # a table that is declared to have no partitions
    "daily": "partitions",
    "incremental": "unknown",
    "snapshot": "unknown",
    "view": "view",
    "ephemeral": "view",
    "function": "view",
}


class Node(NamedTuple):
    name: str
    kind: str
    parents: tuple = ()
    checks: tuple = ()  # `unique` looks at the whole table, and `row_count` at the run's partitions
    reads_back: int | str = 0

    @property
    def id(self):
        if self.kind == "source":
            return f"source.shop.raw.{self.name}"
        return f"{self.kind if self.kind in ('snapshot', 'function') else 'model'}.shop.{self.name}"

    @property
    def has_build(self):
        return self.kind not in ("source", "ephemeral", "function")

    @property
    def by_day(self):
        return self.kind in ("source", "daily", "ephemeral") or "row_count" in self.checks

    @property
    def holds_rows(self):
        return CHANGES[self.kind] != "view"


class Rows(Struct):
    """What one partition holds."""

    stamps: dict = {}  # each with the time at which a build copied it from the asset that gave it
    doubts: dict = {}  # the stamps of rows that an incremental build may have left in place
    bad: bool = False  # a check would fail
    own: tuple = ()  # the stamp that this asset gave them
    content: int = 0  # the same code on the same rows gives the same content. With 0 there are no rows


class Finding(NamedTuple):
    """That a stamp is known to be bad."""

    cause: tuple
    began: object  # when that failure was first seen, so that no earlier waiver covers it
    good_until: object = DAWN  # what copied it by then is excused: the check passed in that run


class World:
    def __init__(self, nodes, clock, first_day="2026-04-01"):
        self.nodes, self.clock = {node.name: node for node in nodes}, clock
        self.project = _project(self.nodes)
        self.days, self._next_day = [], partitions.period_of(first_day)
        self.findings = {}  # by stamp
        self.written_at, self.checked_at = {}, {}  # by name and key
        self.checked = set()  # each kind of check, with each stamp that it has seen
        self.checked_content = set()  # by name
        self.suspects = {name: set() for name in self.nodes}  # the stamps that a failed check may be about
        self.errored = set()  # by name and day
        self.profiled = {}  # the content that the last profile found, by name and key
        self.is_profiling = False  # a profile will follow what is being built
        self.had_keyless_run = self.has_hidden_changes = self.has_profiles = False
        self._tables = {name: {} for name in self.nodes}
        self._view_sql = dict.fromkeys(self.nodes, (0, False))  # its version, and whether that has a bug
        self._recalls_answered, self._passed = {}, set()
        self._failing_since, self._last_good_run = {}, {}
        self._serial = count(1)

    def tick(self):
        self.clock.advance(seconds=1)
        return self.clock.now()

    def start_day(self):
        self.days.append(self._next_day.key)
        self._next_day = self._next_day.shifted(1)
        return self.days[-1]

    def load(self, name, day, bad=False):
        stamp = (name, next(self._serial))
        self._tables[name][day] = Rows({stamp: NEVER}, {}, bad, stamp, next(self._serial))

    def edit(self, name, day, bad):
        """Rows that are spoilt by hand count as the version that they were: nothing tells when that was."""
        key, rows = day if self.nodes[name].by_day else WHOLE, self.rows(name, day)
        self.has_hidden_changes = True
        if rows.own and bad and not self.has_profiles:
            self._tables[name][key] = replace(rows, bad=True, content=next(self._serial))
        elif rows.bad or (rows.own and self.has_profiles):
            stamp = (name, next(self._serial))
            inherited = {origin: at for origin, at in rows.stamps.items() if origin != rows.own}
            self._store(
                name, key, Rows(inherited | {stamp: NEVER}, rows.doubts, bad, stamp, next(self._serial))
            )

    def bad_partitions(self):
        return [
            (node, day) for node in self.nodes.values() for day in self.days if self.rows(node.name, day).bad
        ]

    def count_findings(self):
        return sum(map(len, self.findings.values()))

    def fix_sources(self):
        for node in self.nodes.values():
            for day, rows in self._tables[node.name].items() if node.kind == "source" else ():
                if rows.bad:
                    self.load(node.name, day)

    def rows(self, name, day):
        node = self.nodes[name]
        key = day if node.by_day else WHOLE
        if node.holds_rows:
            return self._tables[name].get(key, Rows())
        read, (version, has_bug) = self._read(node, key), self._view_sql[name]
        stamp = (name, version, self._recalls_answered.get((name, key)), key, frozenset(read.stamps))
        content = hash((read.content, version))
        return Rows(read.stamps | {stamp: NEVER}, read.doubts, read.bad or has_bug, stamp, content)

    def known_bad(self, stamps):
        return [
            finding
            for stamp, copied_at in stamps.items()
            for finding in self.findings.get(stamp, ())
            if copied_at > finding.good_until
        ]

    def condemn(self, name, day, how):
        finding = Finding((name, how, day), self.clock.now())
        self.findings.setdefault(self.rows(name, day).own, []).append(finding)

    def lift(self, name, day):
        for findings in self.findings.values():
            findings[:] = [finding for finding in findings if finding.cause != (name, "recall", day)]

    def above(self, name):
        return {name}.union(*map(self.above, self.nodes[name].parents))

    def dbt(self, command, days, select=None, bugs=(), errors=(), full_refresh=False):
        """One invocation. The models in `bugs` write bad rows, and those in `errors` do not build."""
        self.had_keyless_run |= not days
        self.clock.advance(minutes=1)
        started, results, stopped, passed = self.tick(), {}, set(), []
        for name, node in self.nodes.items():
            if stopped.intersection(node.parents):
                stopped.add(name)
            if select is not None and name not in select:
                continue
            if command != "test" and node.has_build:
                outcome = "skipped" if name in stopped else "error" if name in errors else "success"
                results[node.id] = result = Result(outcome, self.tick(), self.tick())
                if outcome == "success":
                    self._build(node, days, name in bugs, full_refresh and node.kind != "snapshot")
                    result.sql_digest = str(self._view_sql[name][0]) if node.kind == "view" else None
                else:
                    stopped.add(name)
                    self.errored.update((name, day) for day in days if outcome == "error")
            is_skipped = name in stopped
            for kind in node.checks if command != "run" else ():
                result = Result("skipped", started, started) if is_skipped else self._check(node, kind, days)
                results[f"test.shop.{name}_{kind}"] = result
                if result.outcome == "fail" and command == "build":
                    stopped.add(name)
                elif result.outcome == "success":
                    passed.append((name, kind))
        finished = self.tick()
        self._last_good_run |= dict.fromkeys(passed, finished)
        for result in results.values():
            if result.outcome == "skipped":
                result.started = result.finished = finished
        self.clock.advance(minutes=1)
        invocation = Invocation(
            f"dbt-{next(self._serial)}",
            command,
            started,
            finished,
            results,
            list(days),
            full_refresh=full_refresh,
        )
        return Run(self.project, [invocation])

    def _read(self, node, key):
        if key == WHOLE:
            days = self.days
        else:
            position = self.days.index(key)
            first = 0 if node.reads_back == "all" else max(position - node.reads_back, 0)
            days = self.days[first : position + 1]
        parts = [
            self.rows(parent, day)
            for parent in node.parents
            for day in (days if self.nodes[parent].by_day else [WHOLE])
        ]
        return Rows(
            _merged(part.stamps for part in parts),
            _merged(part.doubts for part in parts),
            any(part.bad for part in parts),
            content=hash(tuple(part.content for part in parts if part.content)),
        )

    def _build(self, node, days, has_bug, full_refresh):
        name, now = node.name, self.clock.now()
        by_key = bool(days) and node.kind not in ("table", "view") and node.by_day and not full_refresh
        self.errored -= {(name, day) for day in (days if by_key else self.days)}
        if node.kind == "view":
            if has_bug != self._view_sql[name][1]:
                self._view_sql[name] = next(self._serial), has_bug
            # To build it is to say that a recall is dealt with, though it shows the same rows.
            for day in days:
                if any(
                    f.cause == (name, "recall", day) for finding in self.findings.values() for f in finding
                ):
                    self._recalls_answered[name, day if node.by_day else WHOLE] = now
                    self.has_hidden_changes = True
            return
        is_whole = CHANGES[node.kind] == "whole" or full_refresh
        for key in [WHOLE] if not node.by_day else self.days if is_whole or not days else days:
            read, old = self._read(node, key), self._tables[name].get(key, Rows())
            stamp, content = (name, next(self._serial)), hash((read.content, has_bug))
            if self.is_profiling and content == old.content == self.profiled.get((name, key)):
                stamp = old.own  # an equal fingerprint: it is the same version
            stamps, doubts = (
                {origin: min(at, now) for origin, at in part.items()} for part in (read.stamps, read.doubts)
            )
            if not is_whole and (node.kind != "daily" or not days):
                inherited = {origin: at for origin, at in old.stamps.items() if origin != old.own}
                doubts = _merged([doubts, old.doubts, inherited])
            self._store(name, key, Rows(stamps | {stamp: NEVER}, doubts, read.bad or has_bug, stamp, content))
            self.written_at[name, key] = now

    def _store(self, name, key, rows):
        self._tables[name][key] = rows
        if any(failing == name and day in (None, key) for failing, _, day in self._failing_since):
            self.suspects[name].add(rows.own)

    def _check(self, node, kind, days):
        name, now = node.name, self.tick()
        by_day = kind == "row_count" and bool(days)
        groups = {day: [day] for day in days} if by_day else {None: self.days if node.by_day else [WHOLE]}
        readings = []
        for key, looked_at in groups.items():
            cause = (name, kind, key)
            self.checked_at[name] = now
            seen = [self.rows(name, day) for day in looked_at]
            self.checked.update((kind, rows.own) for rows in seen)
            self.checked_content.update((name, rows.content) for rows in seen)
            new = [rows for rows in seen if (kind, rows.own) not in self._passed]
            if bad := [rows for rows in seen if rows.bad]:
                self.suspects[name].update(rows.own for rows in seen)
            else:
                self._passed.update((kind, rows.own) for rows in seen)
                self._failing_since.pop(cause, None)
            # It cannot say which rows are bad, so new ones take the blame for an edit by hand.
            for rows in [rows for rows in new if rows.bad] if new else bad:
                began = self._failing_since.setdefault(cause, now)
                good_until = self._last_good_run.get((name, kind), DAWN) if self.drifts(node) else DAWN
                self.findings.setdefault(rows.own, []).append(Finding(cause, began, good_until))
            readings.append(Reading(key, "fail" if bad else "pass"))
        outcome = "fail" if any(reading.level == "fail" for reading in readings) else "success"
        return Result(outcome, now, now, marker=Marker(readings) if kind == "row_count" else None)

    def drifts(self, node):
        if node.holds_rows:
            return CHANGES[node.kind] in ("source", "unknown")
        return any(self.drifts(self.nodes[parent]) for parent in node.parents)


def _merged(parts):
    merged = {}
    for part in parts:
        for stamp, at in part.items():
            merged[stamp] = max(at, merged.get(stamp, DAWN))
    return merged


def _project(nodes):
    assets, checks, functions = {}, {}, {}
    for name, node in nodes.items():
        if node.kind == "function":
            functions[node.id] = tuple(nodes[parent].id for parent in node.parents)
            continue
        assets[node.id] = Asset(
            node.id,
            node.id.partition(".")[0],
            f"raw.{name}" if node.kind == "source" else name,
            parents=tuple(nodes[parent].id for parent in node.parents),
            has_build=node.has_build,
            partitioned=node.kind != "dimension",
            relation=None if node.kind == "ephemeral" else f"db.main.{name}",
            partition_column="day" if "row_count" in node.checks else None,
            changes=CHANGES[node.kind],
            reads_back=node.reads_back,
        )
        for kind in node.checks:
            check_id = f"test.shop.{name}_{kind}"
            checks[check_id] = CheckSpec(check_id, f"{name}_{kind}", kind, (node.id,))
    return Project("shop", assets, checks, functions=functions)
