"""The expected row count and null rates of a table with no partitions, from its earlier runs."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby, starmap
from math import ceil, floor, sqrt
from statistics import median
from typing import NamedTuple

from evidence_tool.common.times import utc
from evidence_tool.ranges.counts import CountRange, RateRange, nulls_range
from evidence_tool.ranges.forecast import Observation, Rhythm

# Of the runs of one day, the last counts.
RUNS_NEEDED, RUNS_USED = 7, 35

_LEVEL_RUNS = 5
_DEVIATIONS = 4
_LEAST_CHANGE = 0.05
# The spread is a high quantile, not the median: a table that is loaded weekly stands still on most days.
_QUANTILE, _QUANTILE_IN_DEVIATIONS = 0.75, 1.15


class _Run(NamedTuple):
    time: datetime
    rows: int
    nulls: int = 0

    @property
    def counts(self) -> tuple[int, int]:
        return self.rows, self.nulls


class _Point(NamedTuple):
    seconds: float  # from the judged moment, so negative
    rows: int


def table_volume_range(runs: Iterable[tuple[datetime, int]], at: datetime) -> CountRange | None:
    """The usual row count at that time, from the (time, rows) of earlier runs. None while learning."""
    past = [
        _Point((utc(run.time) - utc(at)).total_seconds(), run.rows)
        for run in _thinned(starmap(_Run, runs), at)
    ]
    if len(past) < RUNS_NEEDED:
        return None
    lag = min(7, len(past) // 3)
    growth = median(
        (rows - earlier_rows) / (time - earlier_time)
        for (time, rows), (earlier_time, earlier_rows) in zip(past, past[lag:], strict=False)
    )
    errors = sorted(
        abs(rows - _projected(past[position:], growth, time))
        for position, (time, rows) in enumerate(past[:-2], start=1)
    )
    deviation = errors[int(_QUANTILE * (len(errors) - 1))] / _QUANTILE_IN_DEVIATIONS
    # A rerun finds no new rows, so anything from no growth to twice the usual is expected.
    last_time = past[0].seconds
    last = max(_projected(past, growth, last_time), 0)
    ends = (last, last - 2 * growth * last_time)
    reach = max(_DEVIATIONS * (1 + 3 / len(errors)) * deviation, _LEAST_CHANGE * last, sqrt(last))
    fewest = int(all(rows for _, rows in past[:_LEVEL_RUNS]) or last > reach)
    return max(floor(min(ends) - reach), fewest), max(ceil(max(ends) + reach), 1)


def table_null_rate_range(
    runs: Iterable[tuple[datetime, int, int]], at: datetime, rows: int
) -> RateRange | None:
    """The usual null rate of a column among `rows` rows, from the (time, rows, nulls) of earlier runs."""
    filled = _thinned((run for run in starmap(_Run, runs) if run.rows), at)
    if not rows or len(filled) < RUNS_NEEDED:
        return None
    past = [Observation(age, run.nulls, run.rows) for age, run in enumerate(filled, start=1)]
    return nulls_range(past, Rhythm(season=1, level_steps=_LEVEL_RUNS), rows)


def _thinned(runs: Iterable[_Run], at: datetime) -> list[_Run]:
    """Newest first: each day's last run or, while there are too few days, each run that found a change.

    Reruns thus teach nothing, and cannot make a bad count the usual one.
    """
    by_time = {utc(run.time): run for run in sorted(runs, key=lambda run: run.counts)}
    end = utc(at)
    times = sorted((time for time in by_time if time < end), reverse=True)
    kept = [next(group) for _, group in groupby(times, key=datetime.date)]
    if len(kept) < RUNS_NEEDED:
        kept = [next(group) for _, group in groupby(times, key=lambda time: by_time[time].counts)]
    return [by_time[time] for time in kept[:RUNS_USED]]


def _projected(past: Sequence[_Point], growth: float, time: float) -> float:
    return median(rows + growth * (time - then) for then, rows in past[:_LEVEL_RUNS])
