"""How taints pass from parents to an asset: a build copies those that it read, and a view shows them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from evidence_tool.artifacts.model import Changes
from evidence_tool.common import partitions
from evidence_tool.common.partitions import Grain
from evidence_tool.common.times import utc
from evidence_tool.verdict.changes import EVERY_PARTITION, keys_written, kind_of
from evidence_tool.verdict.definitions import Definition, Lookback, Reads
from evidence_tool.verdict.facts import NEVER, AssetFact, Profiled, Report, Work
from evidence_tool.verdict.keys import WHOLE, is_before, may_share_rows, shifted_keys
from evidence_tool.verdict.table import Span
from evidence_tool.verdict.taints import Rewrite, Taint, TaintIndex, condensed

TaintsOf = Callable[[str], list[Taint]]  # a parent's taints, as its readers get them


class Reading(NamedTuple):
    """A build or a load, or an attempt at one, as a reader of its parents."""

    finished: datetime
    started: datetime
    keys: tuple[str, ...]  # what it wrote, or would have
    labels: tuple[str, ...]  # the partitions that its run was for
    kind: Changes
    wrote: bool
    half_written: bool
    reads: Reads
    restated: bool = False  # no build: a profile shows that the one before it really replaced these keys


def readings_in(facts: Iterable[AssetFact], definition: Definition) -> list[Reading]:
    readings = []
    for fact in facts:
        if isinstance(fact, Work) and fact.build and fact.build.outcome != "reused":
            reads = definition.reads if fact.reads is None else fact.reads
            keys, kind = keys_written(fact, definition), kind_of(fact, definition)
            readings.append(
                Reading(
                    fact.built_at, fact.started, keys, fact.labels, kind, fact.wrote, fact.half_written, reads
                )
            )
        elif isinstance(fact, Report) and fact.succeeded:
            keys = tuple(dict.fromkeys(map(definition.rows_of, fact.keys)))
            labels = tuple(key for key in fact.keys if key != WHOLE)
            readings.append(
                Reading(fact.at, fact.began or fact.at, keys, labels, "partitions", True, False, fact.reads)
            )
        elif isinstance(fact, Profiled) and fact.divided and definition.changes == "unknown":
            readings += _restatements(fact, definition)
    return sorted(readings, key=lambda reading: reading[:7])


def _restatements(profile: Profiled, definition: Definition) -> Iterator[Reading]:
    if began := {key: measured.began for key, measured, _ in profile.new_versions() if key != WHOLE}:
        since, keys = max(began.values()), tuple(began)
        yield Reading(profile.at, since, keys, keys, "unknown", False, False, definition.reads, restated=True)


def shown_by_view(spans: list[Span], definition: Definition, taints_of: TaintsOf) -> list[Taint]:
    shown = []
    for span, end in zip(spans, [*(span.since for span in spans[1:]), NEVER], strict=True):
        for parent, lookback in span.reads.items():
            for taint in taints_of(parent):
                if taint.since < end and span.since < taint.until and taint.failure.asset != definition.id:
                    since, until = max(taint.since, span.since), min(taint.until, end)
                    seen = replace(taint, since=since, until=until, distance=taint.distance + 1)
                    shown += (
                        [seen]
                        if taint.scope == "run" or taint.outdated
                        else _as_read(seen, lookback, definition.divided, "day")
                    )
    return condensed(shown)


def rewound(taints: Iterable[Taint], moment: datetime) -> list[Taint]:
    """The copied taints as they were just before the moment."""
    return [
        replace(
            taint,
            until=taint.until if taint.until < moment else NEVER,
            cleared={key: at for key, at in taint.cleared.items() if at < moment},
        )
        for taint in taints
        if taint.since < moment
    ]


class Copier:
    """Follows one asset's builds, in order."""

    def __init__(
        self,
        taints: list[Taint],
        definition: Definition,
        taints_of: TaintsOf,
        was_built: Callable[[str, datetime], bool],
        backfills: Mapping[str, str],
    ) -> None:
        self._backfills = backfills
        self._ended = [taint for taint in taints if not taint.is_open]
        self._open = [taint for taint in taints if taint.is_open]
        self._definition, self._taints_of, self._was_built = definition, taints_of, was_built

    def taints(self) -> list[Taint]:
        return self._ended + self._open

    def add(self, reading: Reading) -> None:
        if reading.restated:
            self._confirm(reading)
            return
        if reading.kind == "view":
            new: list[Taint] = []
        elif reading.wrote or reading.half_written:
            new = condensed(self._copied(reading))
        else:
            new = condensed(self._attempted(reading))
        kept = {_likeness(taint): taint for taint in new}
        rewrite, standing = Rewrite(reading.keys if reading.wrote else (), reading.finished), []
        for taint in self._open:
            twin = kept.get(_likeness(taint))
            if twin and taint.cleared.keys() <= twin.cleared.keys():
                # It goes on, so that a failure of many nights is one taint.
                del kept[_likeness(taint)]
                standing.append(replace(taint, cleared=twin.cleared | taint.cleared))
            elif reading.kind == "unknown" and taint.unconfirmed:
                standing.append(taint)
            else:
                after = rewrite.applied_to(taint)
                (standing if after.is_open else self._ended).append(after)
                if reading.kind == "unknown" and after is not taint and _may_remain(taint):
                    kept |= {_likeness(doubt): doubt for doubt in _unconfirmed(taint, rewrite)}
        known = {_likeness(taint) for taint in standing if not taint.cleared}
        self._open = standing + [taint for likeness, taint in kept.items() if likeness not in known]

    def _confirm(self, reading: Reading) -> None:
        """A changed fingerprint ends the doubt whether old rows were kept, unless a parent still has them."""
        still_read = {taint.failure for taint, _ in self._read(reading)}
        rewrite, standing = Rewrite(reading.keys, reading.finished), list[Taint]()
        for taint in self._open:
            is_doubt = (taint.unconfirmed or taint.outdated) and taint.since <= reading.started
            after = rewrite.applied_to(taint) if is_doubt and taint.failure not in still_read else taint
            (standing if after.is_open else self._ended).append(after)
        self._open = standing

    def _copied(self, reading: Reading) -> Iterator[Taint]:
        at, rows = reading.finished, []
        for taint, lookback in self._read(reading):
            copy = replace(
                taint, since=at, until=NEVER, distance=taint.distance + 1, copied=True, spared=None
            )
            if taint.outdated:
                yield from self._outdated(copy, reading)
            elif taint.scope == "run":
                yield from (replace(copy, key=key, cleared={}) for key in _runs_reached(taint, reading))
            else:
                copy.cleared = {key: at for key, moment in taint.cleared.items() if moment <= reading.started}
                rows += _as_read(copy, lookback, self._definition.divided, _grain(reading))
        if reading.keys == EVERY_PARTITION:
            yield from rows
        elif rows:
            index = TaintIndex(rows)
            for key in reading.keys:
                yield from (
                    replace(taint, key=key, onwards=False, cleared={}) for taint in index.reaching(key)
                )

    def _outdated(self, taint: Taint, reading: Reading) -> Iterator[Taint]:
        """Only the same partition is outdated. Otherwise a dimension's new row would mark all of history."""
        definition, taint = self._definition, replace(taint, cleared={})
        if taint.key == WHOLE:
            if not (reading.labels and definition.dataset.partitioned):
                yield taint
        elif definition.divided and reading.keys == EVERY_PARTITION and taint.scope == "rows":
            yield taint
        elif definition.dataset.partitioned:
            for key in reading.labels:
                if partitions.overlap(key, taint.key):
                    yield replace(taint, key=key, scope="rows" if definition.divided else "run")

    def _attempted(self, reading: Reading) -> Iterator[Taint]:
        """dbt skipped it, or it errored. If a partition then has no rows, its readers lack them too."""
        keys = reading.labels or EVERY_PARTITION if reading.keys == EVERY_PARTITION else reading.keys
        for taint in self._copied(reading._replace(keys=keys)):
            if not (taint.unconfirmed or taint.outdated):
                was_built = self._was_built(self._definition.stored_key(taint.key), reading.finished)
                yield replace(taint, scope="attempt" if was_built else "run")

    def _read(self, reading: Reading) -> Iterator[tuple[Taint, Lookback]]:
        for parent, lookback in reading.reads.items():
            for taint in self._taints_of(parent):
                if (
                    taint.since <= reading.finished
                    and reading.started < taint.until
                    and not _is_spared(taint, reading, self._backfills.get(reading.finished.isoformat()))
                ):
                    yield taint, lookback


def _as_read(taint: Taint, lookback: Lookback, divided: bool, grain: Grain) -> list[Taint]:
    """The reader's partitions that hold the tainted rows."""
    if divided and not lookback:
        return [taint]
    taint = replace(taint, cleared={})
    if not divided or lookback == "all" or taint.key == WHOLE or not partitions.period_of(taint.key):
        return [replace(taint, key=WHOLE, onwards=False)]
    if not isinstance(lookback, int) or taint.onwards:
        return [replace(taint, onwards=True)]
    return [replace(taint, key=key) for key in shifted_keys(taint.key, range(lookback + 1), grain)]


def _runs_reached(taint: Taint, reading: Reading) -> list[str]:
    if not reading.labels:
        return [WHOLE] if taint.key == WHOLE or not taint.copied else []
    if taint.key in reading.labels:
        return [taint.key]
    return [key for key in reading.labels if may_share_rows(taint.key, key)]


def _is_spared(taint: Taint, reading: Reading, furthest_key: str | None) -> bool:
    """A backfill runs when later partitions, up to `furthest_key`, have been loaded already."""
    spared = taint.spared
    if spared is None or reading.finished > spared.until:
        return False
    if reading.labels:
        return is_before(furthest_key or reading.labels[-1], spared.key)
    period = partitions.period_of(spared.key)
    return period is not None and reading.finished < utc(period.start)


def _may_remain(taint: Taint) -> bool:
    """A whole parent is outdated by every night's load, which is no reason for a full refresh."""
    return taint.scope == "rows" and not (taint.outdated and taint.key == WHOLE)


def _unconfirmed(taint: Taint, rewrite: Rewrite) -> list[Taint]:
    doubt = replace(taint, since=rewrite.at, unconfirmed=True, grants=(), cleared={})
    if rewrite.ends(taint):
        return [doubt]
    return [replace(doubt, key=key, onwards=False) for key in rewrite.parts_of(taint)]


def _grain(reading: Reading) -> Grain:
    period = partitions.period_of(reading.labels[0]) if reading.labels else None
    return period.grain if period else "day"


def _likeness(taint: Taint) -> Hashable:
    return taint.failure, taint.shape, taint.distance
