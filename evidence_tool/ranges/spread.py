"""How far a count may lie from its forecast, going by how far the past ones did."""

from itertools import groupby
from math import asinh, sinh, sqrt
from statistics import fmean, median

from evidence_tool.ranges.forecast import Forecast

# A range aims to end at this ratio from the forecast, but is kept within these numbers of standard
# deviations. So a noisy series still shows a halving, and a steady one raises no false alarms.
# If the series has twice gone past the larger number, the range widens to match, up to that ratio.
_WANTED_RATIO = 1.7
_FEWEST_DEVIATIONS, _MOST_DEVIATIONS = 2.4, 4
# With this many separate misses, the misses are normal, as when batches come on some days only.
_HABITUAL_MISSES = 6
_MEDIAN_TO_DEVIATION = 1.4826
_OUTLIER_DEVIATIONS = 3
_LEAST_VARIATION = 0.02
# The spread of all slots counts as this many values of the judged slot.
_POOLED_WEIGHT = 8
_ANSCOMBE = 3 / 8


class _Scale:
    """Anscombe's transform for a count whose variance is `mean + (variation * mean) ** 2`.

    It is a square root for small counts and a logarithm for large ones. On it, noise is about 1 at any size.
    """

    def __init__(self, variation: float) -> None:
        self._variation = variation

    def of(self, count: float) -> float:
        return 2 / self._variation * asinh(self._variation * sqrt(count + _ANSCOMBE))

    def count_at(self, position: float) -> float:
        # The cap keeps a wild series from overflowing.
        angle = min(max(position, 0) * self._variation / 2, 100)
        return max((sinh(angle) / self._variation) ** 2 - _ANSCOMBE, 0)


def bounds(forecast: Forecast, exposure: float, least_ratio: float) -> tuple[float, float]:
    """The lowest and highest usual count. They are at least `least_ratio` from the expected one."""
    expected = forecast.expected * exposure
    scale = _Scale(_variation(forecast))
    centre = scale.of(expected)
    errors = [abs(scale.of(test.actual) - scale.of(test.expected)) for test in forecast.backtests]
    deviation, samples = _deviation(forecast, errors)
    narrowest, widest = (deviation * _student(z, samples) for z in (_FEWEST_DEVIATIONS, _MOST_DEVIATIONS))
    wanted = centre - scale.of(expected / _WANTED_RATIO)
    misses = _misses(errors, widest)
    reach = max(narrowest, min(wanted, max([widest, *misses[1:]])))
    if len(misses) >= _HABITUAL_MISSES:
        reach = misses[1]
    low = min(scale.count_at(centre - reach), expected / least_ratio)
    high = max(scale.count_at(centre + reach), expected * least_ratio)
    if expected < 1:
        # Rare events: the median is 0, so their share of the past stands in for a Poisson mean.
        rate = fmean([test.actual > 0 for test in forecast.backtests if test.expected < 1] or [0])
        high = max(high, 1 + rate + _FEWEST_DEVIATIONS * sqrt(rate))
    return low, high


def _variation(forecast: Forecast) -> float:
    """The noise that grows in proportion to the count: what is left once chance is taken out."""
    tests = [test for test in forecast.backtests if test.expected >= 1]
    if not tests:
        return _LEAST_VARIATION
    relative = _MEDIAN_TO_DEVIATION * median(abs(test.actual / test.expected - 1) for test in tests)
    chance = median(1 / test.expected for test in tests)
    return sqrt(max(relative**2 - chance, _LEAST_VARIATION**2))


def _deviation(forecast: Forecast, errors: list[float]) -> tuple[float, int]:
    """The standard deviation of the errors, leaving out outliers, and how many errors it is based on."""
    # A zero that was expected, as on a closed Sunday, says nothing about the noise of other days.
    relevant = [
        (error, test.same_slot)
        for error, test in zip(errors, forecast.backtests, strict=True)
        if test.expected or (test.same_slot and not forecast.expected)
    ]
    rough = _MEDIAN_TO_DEVIATION * median([error for error, _ in relevant] or [0])
    limit = _OUTLIER_DEVIATIONS * max(rough, 1)
    usual = [(error**2, same_slot) for error, same_slot in relevant if error <= limit]
    variance = fmean([square for square, _ in usual] or [1])
    if forecast.cycles:
        own = [square for square, same_slot in usual if same_slot]
        variance = (_POOLED_WEIGHT * variance + sum(own)) / (_POOLED_WEIGHT + len(own))
        # The factors were fitted to these very values, so the backtests' errors are too small.
        variance *= (forecast.cycles + 1) / (forecast.cycles - 1)
    return sqrt(variance), len(usual)


def _student(deviations: float, samples: int) -> float:
    """Widen a spread that is based on few values, by the first term of Student's t."""
    return deviations * (1 + (deviations**2 + 1) / (4 * max(samples, 3)))


def _misses(errors: list[float], reach: float) -> list[float]:
    """How far the series strayed each time that it went beyond `reach`, furthest first.

    An outage of many days is one miss.
    """
    runs = groupby(errors, lambda error: error > max(reach, 1))
    return sorted((max(run) for is_miss, run in runs if is_miss), reverse=True)
