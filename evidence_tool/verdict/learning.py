"""Learned ranges as checks: a version's row count and null rates, against the asset's own past."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Literal

from evidence_tool.artifacts.model import NULL_RATES, VOLUME
from evidence_tool.common import partitions
from evidence_tool.ranges.counts import CountRange, RateRange
from evidence_tool.ranges.partitioned import HISTORY, null_rate_range, volume_range
from evidence_tool.ranges.whole import table_null_rate_range, table_volume_range
from evidence_tool.verdict.facts import Measured
from evidence_tool.verdict.reasons import RANGE_CODES
from evidence_tool.verdict.record import Check
from evidence_tool.verdict.table import TableState
from evidence_tool.verdict.taints import Taint, TaintIndex

Scope = Literal["partition", "table"]
ColumnsOf = Mapping[str, Collection[str]]  # the profiled columns, by recipe


class PartitionHistory:
    """The newest version of each partition, less those that are blocked or excepted."""

    def __init__(
        self,
        versions: Mapping[str, Measured],
        columns: ColumnsOf,
        table: TableState,
        excepted: Collection[str],
    ) -> None:
        self._versions, self._columns, self._excepted = versions, columns, excepted
        self._bad = TaintIndex([taint for taint in _bad_rows(table) if taint.is_open])
        self._first = min((key for key, version in versions.items() if version.rows), default=None)
        self._rows: dict[str, int] = {}
        self._nulls: dict[str, dict[str, int]] = {}
        self._read: set[str] = set()

    def checks(self, key: str, complete: bool, at: datetime) -> list[Check]:
        """With `complete`, a partition that has no version is known to be empty."""
        period, version = partitions.period_of(key), self._versions[key]
        if period is None:
            return []
        if self._is_excepted(key):
            return _unjudged(version, "excepted", "partition")
        history = HISTORY[period.grain]
        window = [period.shifted(-age * history.stride).key for age in range(1, history.most_steps + 1)]
        self._learn(window, complete)
        by_recipe: dict[str, dict[str, int]] = {}
        for past in window:
            if self._rows.get(past):
                by_recipe.setdefault(self._versions[past].recipe, {})[past] = self._rows[past]

        def rate_range(column: str) -> RateRange | None:
            having = [rows for recipe, rows in by_recipe.items() if column in self._columns.get(recipe, ())]
            rows = (
                having[0]
                if len(having) == 1
                else {past: n for counts in having for past, n in counts.items()}
            )
            return null_rate_range(rows, self._nulls.get(column, {}), key, version.rows)

        columns = self._columns[version.recipe]
        return _judged(version, volume_range(self._rows, key), columns, rate_range, "partition", at)

    def _learn(self, keys: list[str], complete: bool) -> None:
        for key in set(keys) - self._read:
            self._read.add(key)
            version = self._versions.get(key)
            # Days before the table's first row say nothing of its volume.
            is_known = self._first is not None and key >= self._first and (version or complete)
            if is_known and not self._is_excepted(key) and not self._bad.positions(key):
                self._rows[key] = version.rows if version else 0
                for column, nulls in version.nulls.items() if version else ():
                    self._nulls.setdefault(column, {})[key] = nulls

    def _is_excepted(self, key: str) -> bool:
        return any(period in self._excepted for period in (key, *partitions.enclosing(key)))


def table_checks(
    version: Measured,
    earlier: Sequence[tuple[datetime, Measured]],
    columns: ColumnsOf,
    table: TableState,
    excepted: Collection[str],
    at: datetime,
) -> list[Check]:
    """For a whole table, from its earlier profiles. An excepted date is the day of the run, in UTC."""
    if at.date().isoformat() in excepted:
        return _unjudged(version, "excepted", "table")
    bad = _bad_rows(table)
    past = [
        (time, old)
        for time, old in earlier
        if time.date().isoformat() not in excepted
        and not any(taint.since <= old.first_seen < taint.until for taint in bad)
    ]
    expected = table_volume_range([(time, old.rows) for time, old in past], at)
    rate_range = partial(_table_rate_range, past, columns, at, version.rows)
    return _judged(version, expected, columns[version.recipe], rate_range, "table", at)


def _table_rate_range(
    past: Sequence[tuple[datetime, Measured]], columns: ColumnsOf, at: datetime, rows: int, column: str
) -> RateRange | None:
    runs = [
        (time, old.rows, old.nulls.get(column, 0))
        for time, old in past
        if column in columns.get(old.recipe, ())
    ]
    return table_null_rate_range(runs, at, rows)


def _bad_rows(table: TableState) -> list[Taint]:
    """An unusual count stays in the history even where policy fails it, or no new level could be learned."""
    return [
        taint
        for taint in table.taints
        if taint.scope == "rows" and not (taint.outdated or taint.unconfirmed)
        if taint.failure.code not in RANGE_CODES
    ]


def _unjudged(version: Measured, reason: str, scope: Scope) -> list[Check]:
    rows = Check(VOLUME, "skipped", VOLUME, reason=reason, scope=scope)
    rows.measurements = {"profiled_rows": version.rows}
    return [rows, Check(NULL_RATES, "skipped", NULL_RATES, reason=reason, scope=scope)]


def _judged(
    version: Measured,
    expected: CountRange | None,
    columns: Collection[str],
    rate_range: Callable[[str], RateRange | None],
    scope: Scope,
    at: datetime,
) -> list[Check]:
    volume, nulls = checks = _unjudged(version, "learning", scope)
    if expected:
        volume.thresholds = {"min_rows": expected[0], "max_rows": expected[1]}
        _settle(volume, None if expected[0] <= version.rows <= expected[1] else "unusual_volume", at)
    if not version.rows:
        nulls.reason = "no_rows"
    elif ranges := {column: found for column in columns if (found := rate_range(column))}:
        rates = {column: version.nulls.get(column, 0) / version.rows for column in ranges}
        unusual = [column for column, (low, high) in ranges.items() if not low <= rates[column] <= high]
        shown = [column for column in ranges if rates[column] or column in unusual]
        nulls.measurements = {"rates": {column: rates[column] for column in shown}}
        nulls.thresholds = {
            "min_rates": {column: ranges[column][0] for column in shown},
            "max_rates": {column: ranges[column][1] for column in shown},
        }
        nulls.columns = tuple(sorted(column.lower() for column in unusual))
        _settle(nulls, "unusual_null_rate" if unusual else None, at)
    return checks


def _settle(check: Check, code: str | None, at: datetime) -> None:
    check.status, check.reason, check.finished_at = "warning" if code else "passed", code, at
