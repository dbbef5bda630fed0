"""Learned ranges of partitions, on seeded series."""

import math
import random
from datetime import date
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence_tool import EvidenceError, expected_range
from evidence_tool.common.partitions import period_of
from evidence_tool.ranges.partitioned import HISTORY, null_rate_range, volume_range

WEEK = [1, 1.1, 1, 1, 0.9, 0.4, 0.3]
FIRST = {"hour": "2024-01-01T00", "day": "2024-01-01", "month": "2015-01", "year": "1990"}
SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def key(step, grain="day"):
    return period_of(FIRST[grain]).shifted(step).key


def poisson(chance, mean):
    if mean > 50:
        return round(chance.gauss(mean, math.sqrt(mean)))
    events, time = 0, chance.expovariate(1)
    while time < mean:
        events, time = events + 1, time + chance.expovariate(1)
    return events


def series(mean, length, grain="day"):
    """Counts around `mean(step)`, with chance and 5% of noise."""
    chance = random.Random(1)
    return {
        key(step, grain): poisson(chance, mean(step) * chance.lognormvariate(0, 0.05))
        for step in range(length)
    }


def flags(counts, start, factor=1):
    ranges = [(volume_range(counts, judged), rows) for judged, rows in list(counts.items())[start:]]
    return [not low <= round(rows * factor) <= high for (low, high), rows in ranges]


SHAPES = {
    "weekdays": (series(lambda day: 5000 * WEEK[day % 7], 200), 28),
    "growth": (series(lambda day: 300 * 1.03**day * WEEK[day % 7], 150), 28),
    "decline": (series(lambda day: 9000 - 50 * day, 150), 28),
    "gaps": (
        {k: n for k, n in series(lambda day: 5000 * WEEK[day % 7], 200).items() if k[-1] not in "37"},
        28,
    ),
    "hours": (
        series(
            lambda hour: 2000 * WEEK[hour // 24 % 7] * (1.2 + math.sin(hour * math.tau / 24)), 800, "hour"
        ),
        600,
    ),
    "months": (series(lambda month: 900 * 1.02**month * (3 if month % 12 == 11 else 1), 90, "month"), 24),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_usual_values_pass_and_faults_do_not(shape):
    counts, start = SHAPES[shape]
    assert fmean(flags(counts, start)) <= 0.02
    assert fmean(flags(counts, start, 0.4)) >= 0.97
    assert fmean(flags(counts, start, 2)) >= 0.95


@pytest.mark.parametrize("mean", [0.1, 0.5, 1, 3, 10])
def test_small_counts_have_room_for_chance(mean):
    counts = series(lambda day: mean, 400)
    assert fmean(flags(counts, 28)) <= 0.025
    assert volume_range(counts, key(400))[1] <= 3 * mean + 4


def test_batches_on_some_days_only_are_no_alarm():
    chance = random.Random(2)
    assert fmean(flags(series(lambda day: 500 * (chance.random() < 0.4), 300), 56)) <= 0.06


def test_a_closed_weekend_is_expected_to_be_empty():
    counts = series(lambda day: 900 * (day % 7 < 5), 70)
    assert not any(flags(counts, 14))
    assert volume_range(counts, key(70))[0] > 500 and volume_range(counts, key(75)) == (0, 2)


@pytest.mark.parametrize(("rows", "usual"), [(0, (0, 1)), (1, (1, 1)), (100, (77, 130))])
def test_a_count_that_never_varied(rows, usual):
    assert expected_range({key(day): rows for day in range(14)}, key(14)) == usual


@pytest.mark.parametrize("factor", [0.4, 3])
def test_a_lasting_change_is_accepted_and_a_short_one_is_not(factor):
    lasting = series(lambda day: 1000 * WEEK[day % 7] * (factor if day >= 60 else 1), 120)
    assert all(flags(lasting, 60)[:5]) and not any(flags(lasting, 68))
    assert fmean(flags(lasting, 68, 0.4)) >= 0.97
    short = series(lambda day: 1000 * WEEK[day % 7] * (factor if 60 <= day < 63 else 1), 80)
    assert flags(short, 60) == [True] * 3 + [False] * 17


def test_a_stopped_feed_is_flagged_until_it_is_back():
    counts = series(lambda day: 0 if 60 <= day < 80 else 1000, 100)
    assert flags(counts, 60) == [True] * 20 + [False] * 20


@pytest.mark.parametrize("grain", HISTORY)
def test_the_history_that_each_grain_needs_and_uses(grain):
    needs, uses = HISTORY[grain].needs, HISTORY[grain].uses
    counts = series(lambda step: 1000, uses + 30, grain)
    assert expected_range(counts, key(needs - 1, grain)) is None
    assert expected_range(counts, key(needs, grain)) is not None
    judged = key(uses + 30, grain)
    assert expected_range(dict(list(counts.items())[30:]), judged) == expected_range(counts, judged)


@pytest.mark.parametrize("judged", [key(61), "region=emea", "unpartitioned", "2024-03", "2030-01-01"])
def test_no_range_without_partitions_of_its_kind(judged):
    working_days = {key(day): 100 for day in range(60) if day % 7 < 5} | {"region=amer": 5}
    assert expected_range(working_days, judged) is None


@pytest.mark.parametrize(
    "format_key", [date.fromisoformat, "dt={}".format, lambda day: day.replace("-", "/")]
)
def test_keys_in_any_spelling(format_key):
    counts = series(lambda day: 500, 30)
    respelt = {format_key(day): rows for day, rows in counts.items()}
    assert expected_range(respelt, format_key(key(30))) == volume_range(counts, key(30))


@pytest.mark.parametrize(
    ("history", "message"),
    [
        *(({key(0): rows}, "Give a number") for rows in (-1, None, "12", math.nan, math.inf)),
        ({"2024-01-01": 1, "2024/1/1": 2}, "two row counts"),
        ({"2024-02-30": 1}, "no real date"),
    ],
)
def test_bad_history_is_refused(history, message):
    with pytest.raises(EvidenceError, match=message):
        expected_range(history, key(30))


COUNTS = st.sampled_from([0, 0, 1, 5, 100, 10**15]) | st.integers(0, 1000)


@SEEDED
@given(
    st.lists(st.none() | COUNTS, min_size=20, max_size=70), st.sampled_from(["day", "month", "year"]), COUNTS
)
def test_a_range_is_ordered_and_ignores_the_judged_value_the_future_and_order(values, grain, later):
    counts = {key(step, grain): rows for step, rows in enumerate(values) if rows is not None}
    judged = key(len(values), grain)
    usual = expected_range(counts, judged)
    assert usual is None or 0 <= usual[0] <= usual[1]
    more = counts | {judged: later, key(len(values) + 7, grain): later}
    assert expected_range(dict(reversed(more.items())), judged) == usual


@SEEDED
@given(st.lists(st.tuples(COUNTS, COUNTS), min_size=20, max_size=50), COUNTS)
def test_a_range_of_rates_lies_between_0_and_1(pairs, rows):
    totals = {key(day): max(pair) for day, pair in enumerate(pairs)}
    nulls = {key(day): pair[0] for day, pair in enumerate(pairs)}
    usual = null_rate_range(totals, nulls, key(len(pairs)), rows)
    assert usual is None or 0 <= usual[0] <= usual[1] <= 1


@pytest.mark.parametrize(("rows", "highest"), [(1, 0), (25, 0.04), (10**6, 0.01)])
def test_a_column_that_was_never_null(rows, highest):
    totals = {key(day): rows for day in range(14)}
    for nulls in ({}, dict.fromkeys(totals, 0)):
        assert null_rate_range(totals, nulls, key(14), rows) == (0, highest)
        assert null_rate_range(totals, nulls, key(13), rows) is None
        assert null_rate_range(totals, nulls, key(14), 0) is None


@pytest.mark.parametrize(
    ("rows", "rate", "fault"),
    [
        (25, lambda day: 0.02, 0.3),
        (2000, lambda day: 0.001, 0.03),
        (2000, lambda day: 0.3, 0),
        (2000, lambda day: 0.3, 0.6),
        (2000, lambda day: 0.95, 1),
        (2000, lambda day: 1, 0.9),
        (2000, lambda day: 0.4 if day % 7 >= 5 else 0.05, 0.15),
    ],
)
def test_null_rates(rows, rate, fault):
    chance = random.Random(3)
    totals = series(lambda day: rows * WEEK[day % 7], 120)
    nulls = {
        k: sum(chance.random() < rate(day) for _ in range(n)) for day, (k, n) in enumerate(totals.items())
    }
    alarms, caught = [], []
    for judged in list(totals)[28:]:
        low, high = null_rate_range(totals, nulls, judged, totals[judged])
        alarms.append(not low <= nulls[judged] / totals[judged] <= high)
        caught.append(not low <= fault <= high)
    assert fmean(alarms) <= 0.025 and fmean(caught) >= 0.7
