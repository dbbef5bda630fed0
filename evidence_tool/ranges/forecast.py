"""The value that a series should have next: its recent level, carried along its trend, times its season.

Each part is a median, so a few bad values in the past move none of them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

_TREND_PAIRS = 56
_BACKTESTS = 56
_FEWEST_FOR_LEVEL = 3
_STEADY_TIMES_LONGER = 3
# Counts below this are mostly chance, and show no season or trend.
_SMALL_COUNT = 5
# A slot with less than this share of the busiest one, such as a closed Sunday, says little about the level.
_QUIET_SHARE = 0.1


class Observation(NamedTuple):
    age: int  # steps before the judged value, from 1
    amount: float  # rows, or nulls
    exposure: float = 1  # for nulls, the rows that they are among


class Rhythm(NamedTuple):
    season: int  # steps in a cycle, or 1 for none. A *slot* is a place in the cycle, such as Monday
    level_steps: int  # the level is the median of this many, so a change is accepted after half of them


class Backtest(NamedTuple):
    """A past count, beside what would have been expected of it."""

    actual: float
    expected: float
    same_slot: bool  # it is in the same slot as the judged value


class Forecast(NamedTuple):
    expected: float  # for each unit of exposure
    backtests: list[Backtest]
    cycles: int | None  # how many past values share the judged value's slot; None with no season


def forecast(past: Sequence[Observation], rhythm: Rhythm) -> Forecast:
    """Try a forecast that follows changes and one that averages out noise. Keep the one that fits better.

    `past` is newest first, and has more than three values.
    """
    season = rhythm.season if _shows_season(past, rhythm.season) else 1
    growth = _growth(past, season)
    factors = [1.0] if season == 1 else _factors(past, season, growth)
    moving = _backtested(past, factors, growth, rhythm.level_steps)
    steady = _backtested(past, factors, 1, _STEADY_TIMES_LONGER * rhythm.level_steps)
    return min(moving, steady, key=_total_error)


def _backtested(past: Sequence[Observation], factors: list[float], growth: float, steps: int) -> Forecast:
    season, busy = len(factors), _busy(factors)
    levels = [
        amount / exposure * growth**age / busy[age % season]
        for age, amount, exposure in past
        if age % season in busy
    ]
    # With one busy day a week, the usual number of steps would reach back for months.
    steps = max(_FEWEST_FOR_LEVEL, steps * len(busy) // season) | 1
    backtests = []
    newer = 0
    for age, amount, exposure in past[:_BACKTESTS]:
        slot = age % season
        newer += slot in busy
        earlier = levels[newer : newer + steps]
        if len(earlier) < min(_FEWEST_FOR_LEVEL, max(len(levels) - 1, 1)):
            break
        expected = median(earlier) * factors[slot] * exposure / growth**age
        backtests.append(Backtest(amount, expected, slot == 0))
    cycles = sum(observation.age % season == 0 for observation in past) if season > 1 else None
    return Forecast(median(levels[:steps]) * factors[0], backtests, cycles)


def _total_error(candidate: Forecast) -> float:
    return sum(abs(actual - expected) for actual, expected, _ in candidate.backtests)


def _shows_season(past: Sequence[Observation], season: int) -> bool:
    amounts = _by_slot(((age, amount) for age, amount, _ in past), season)
    return len(amounts[0]) >= 2 and max(median(group) for group in amounts if group) >= _SMALL_COUNT


def _growth(past: Sequence[Observation], season: int) -> float:
    """The growth factor per step. It compares values a cycle apart, so a single jump barely moves it."""
    values = {age: amount / exposure for age, amount, exposure in past if amount >= _SMALL_COUNT}
    ratios = [value / values[age + season] for age, value in values.items() if age + season in values]
    # With fewer, one change of level could make up half of them.
    if len(ratios) <= max(4, season // 2):
        return 1
    return float(median(ratios[:_TREND_PAIRS]) ** (1 / season))


def _factors(past: Sequence[Observation], season: int, growth: float) -> list[float]:
    """Each slot's usual ratio to the level of its own cycle: a sweep of Tukey's median polish."""
    values = [(age, amount / exposure * growth**age) for age, amount, exposure in past]
    rough = [median(slot_values or [0]) for slot_values in _by_slot(values, season)]
    busy = _busy(rough)
    cycles: dict[int, list[float]] = defaultdict(list)
    for age, value in values:
        if age % season in busy:
            cycles[(age - 1) // season].append(value / busy[age % season])
    levels = {cycle: median(cycle_values) for cycle, cycle_values in cycles.items()}
    ratios = [(age, value / level) for age, value in values if (level := levels.get((age - 1) // season))]
    polished = [
        _midmean(slot_ratios) if slot_ratios else rough[slot]
        for slot, slot_ratios in enumerate(_by_slot(ratios, season))
    ]
    return polished if any(polished) else rough


def _busy(factors: list[float]) -> dict[int, float]:
    least = _QUIET_SHARE * max(factors)
    return {slot: factor for slot, factor in enumerate(factors) if factor > least}


def _by_slot(values: Iterable[tuple[int, float]], season: int) -> list[list[float]]:
    slots: list[list[float]] = [[] for _ in range(season)]
    for age, value in values:
        slots[age % season].append(value)
    return slots


def _midmean(values: list[float]) -> float:
    """The mean of the middle half: steadier than the median, and still unmoved by a few outliers."""
    cut = (len(values) + 1) // 4
    middle = sorted(values)[cut : len(values) - cut]
    return sum(middle) / len(middle)
