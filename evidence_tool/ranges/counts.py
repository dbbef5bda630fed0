"""Ranges of row counts and of null rates, from a series of past values."""

from collections.abc import Sequence
from itertools import groupby

from evidence_tool.ranges.forecast import Observation, Rhythm, forecast
from evidence_tool.ranges.spread import bounds

CountRange = tuple[int, int]  # both ends are usual values
RateRange = tuple[float, float]  # likewise, from 0 to 1

# However steady the past, a smaller change than these is not worth a note.
_LEAST_ROWS_RATIO = 1.3
_LEAST_NULLS_RATIO = 1.5
_LEAST_RATE_CHANGE = 0.01
# This many empty partitions in a row are an outage, and not just the days on which a shop is closed.
_OUTAGE_STEPS = 7


def rows_range(past: Sequence[Observation], rhythm: Rhythm) -> CountRange:
    low, high = bounds(forecast(_without_outages(past), rhythm), 1, _LEAST_ROWS_RATIO)
    return round(low), round(high)


def nulls_range(past: Sequence[Observation], rhythm: Rhythm, rows: int) -> RateRange:
    """The usual share of nulls among that many rows."""
    # In a column that is mostly null, the values are the rare events.
    if 2 * sum(nulls > total / 2 for _, nulls, total in past) > len(past):
        filled = [Observation(age, total - nulls, total) for age, nulls, total in past]
        low, high = _rare_range(filled, rhythm, rows)
        return (rows - high) / rows, (rows - low) / rows
    low, high = _rare_range(past, rhythm, rows)
    return low / rows, high / rows


def never_null_range(rows: int) -> RateRange:
    return 0.0, _allowed_nulls(rows) / rows


def _allowed_nulls(rows: int) -> int:
    """How many nulls are allowed in a column that never had any: one row or 1%, but not the only row."""
    return max(int(_LEAST_RATE_CHANGE * rows), min(1, rows - 1))


def _without_outages(past: Sequence[Observation]) -> Sequence[Observation]:
    """Leave out long stretches of zeros, unless they make up over half of the history."""
    kept: list[Observation] = []
    for is_empty, group in groupby(past, lambda observation: not observation.amount):
        run = list(group)
        if not is_empty or (kept and len(run) < _OUTAGE_STEPS):
            kept += run
    return kept if len(kept) >= max(len(past) / 2, 4) else past


def _rare_range(past: Sequence[Observation], rhythm: Rhythm, rows: int) -> CountRange:
    if not any(observation.amount for observation in past):
        return 0, _allowed_nulls(rows)
    predicted = forecast(past, rhythm)
    low, high = bounds(predicted, rows, _LEAST_NULLS_RATIO)
    rate = min(predicted.expected, 1)
    low = min(low, (rate - _LEAST_RATE_CHANGE) * rows)
    high = max(high, (rate + _LEAST_RATE_CHANGE) * rows)
    return max(round(low), 0), min(round(high), rows)
