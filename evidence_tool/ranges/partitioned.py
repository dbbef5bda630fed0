"""The expected row count and null rates of a partition, from the partitions before it."""

from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import NamedTuple

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import Grain, period_of, single
from evidence_tool.ranges.counts import CountRange, RateRange, never_null_range, nulls_range, rows_range
from evidence_tool.ranges.forecast import Observation, Rhythm


class History(NamedTuple):
    """How much of the past a grain learns from. A *step* is `stride` partitions."""

    fewest_steps: int
    most_steps: int
    rhythm: Rhythm
    stride: int = 1

    @property
    def needs(self) -> int:
        """How many consecutive partitions it takes to learn a range."""
        return self.fewest_steps * self.stride

    @property
    def uses(self) -> int:
        """No partition further back than this is read."""
        return self.most_steps * self.stride


HISTORY: dict[Grain, History] = {
    # An hour is compared with the same hour of earlier days.
    "hour": History(14, 56, Rhythm(season=7, level_steps=11), stride=24),
    "day": History(14, 112, Rhythm(season=7, level_steps=11)),
    "month": History(6, 60, Rhythm(season=12, level_steps=5)),
    "year": History(6, 20, Rhythm(season=1, level_steps=3)),
}


def expected_range(history: Mapping[str, int], partition: str) -> CountRange | None:
    """The lowest and highest usual row count of the partition, or None while there is too little history.

    `history` holds row counts by partition key, in any order and spelling. Only earlier partitions count.
    """
    counts: dict[str, int] = {}
    for key, rows in history.items():
        try:
            is_count = 0 <= rows < inf
        except TypeError:
            is_count = False
        if not is_count:
            raise EvidenceError(f"The row count of {key!r} is {rows!r}. Give a number, 0 or more.")
        period = period_of(str(key).strip())
        if period and counts.setdefault(period.key, rows) != rows:
            raise EvidenceError(f"The history has two row counts for {period.key}. Keep one.")
    return volume_range(counts, single(str(partition)))


def volume_range(row_counts: Mapping[str, int], partition: str) -> CountRange | None:
    """`expected_range` for keys in their stored spelling. A longer history costs it no more."""
    history, window = _window(partition)
    past = [Observation(age, float(row_counts[key])) for age, key in window if key in row_counts]
    return rows_range(past, history.rhythm) if _is_enough(past, history) else None


def null_rate_range(
    row_counts: Mapping[str, int], null_counts: Mapping[str, int], partition: str, rows: int
) -> RateRange | None:
    """The usual null rate of a column in a partition of `rows` rows. None while learning, or with no rows.

    Keys are in their stored spelling. `null_counts` may leave out zeros, and is quickest when empty.
    `row_counts` must hold only partitions in which the column was profiled.
    """
    history, window = _window(partition)
    if not rows:
        return None
    if not null_counts:
        seen = 0
        for _, key in window:
            seen += bool(row_counts.get(key))
            if seen == history.fewest_steps:
                return never_null_range(rows)
        return None
    past = [
        Observation(age, null_counts.get(key, 0), total)
        for age, key in window
        if (total := row_counts.get(key))
    ]
    return nulls_range(past, history.rhythm, rows) if len(past) >= history.fewest_steps else None


def _is_enough(past: list[Observation], history: History) -> bool:
    # Weekdays differ too much to be judged by each other, so two of the same weekday are needed.
    has_weekday = history.rhythm.season != 7 or sum(observation.age % 7 == 0 for observation in past) >= 2
    return len(past) >= history.fewest_steps and has_weekday


@lru_cache(maxsize=512)
def _window(partition: str) -> tuple[History, tuple[tuple[int, str], ...]]:
    """The ages and keys that the partition is compared with, newest first. None if its key is not a time."""
    period = period_of(partition)
    if period is None:
        return HISTORY["day"], ()
    history = HISTORY[period.grain]
    ages = range(1, history.most_steps + 1)
    return history, tuple((age, period.shifted(-age * history.stride).key) for age in ages)
