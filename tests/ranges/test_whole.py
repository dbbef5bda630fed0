"""Learned ranges of tables with no partitions, on seeded runs."""

import random
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence_tool.ranges.whole import RUNS_NEEDED, table_null_rate_range, table_volume_range

START = datetime(2026, 1, 5, 2, tzinfo=UTC)


def nightly(first, added, days=90):
    chance = random.Random(1)
    counts = accumulate((round(added(day) * chance.uniform(0.7, 1.3)) for day in range(days)), initial=first)
    return [(START + timedelta(day, minutes=chance.randrange(90)), rows) for day, rows in enumerate(counts)]


def flags(runs, start, factor=1):
    ranges = [(table_volume_range(runs, time), rows) for time, rows in runs[start:]]
    return [not low <= rows * factor <= high for (low, high), rows in ranges]


@pytest.mark.parametrize(
    "runs",
    [
        nightly(200, lambda day: 0),
        nightly(10**6, lambda day: 1000),
        nightly(0, lambda day: 1000 * (day % 7 < 5)),
        nightly(1000, lambda day: 30 * 1.03**day),
        nightly(50_000, lambda day: 4000 * (day % 7 == 0)),
        nightly(50_000, lambda day: -200),
    ],
    ids=["still", "growing", "new", "compounding", "loaded weekly", "shrinking"],
)
def test_usual_growth_passes_and_faults_do_not(runs):
    assert fmean(flags(runs, 21)) <= 0.02
    assert fmean(flags(runs, 21, 0.6)) >= 0.95 and all(flags(runs, 21, 2))


def test_a_rerun_and_a_run_after_a_pause_pass():
    runs = nightly(1000, lambda day: 1000, 30)
    time, rows = runs[-1]
    for later, expected in ((timedelta(minutes=5), rows), (timedelta(20), rows + 20_000)):
        low, high = table_volume_range(runs, time + later)
        assert low <= expected <= high


def test_a_change_is_accepted_after_three_days_and_not_after_reruns():
    runs = [
        (time, rows // (2 if day >= 40 else 1)) for day, (time, rows) in enumerate(nightly(9000, lambda _: 9))
    ]
    assert flags(runs, 40) == [True] * 3 + [False] * 48
    time, rows = runs[40]
    reruns = [(time + timedelta(minutes=minute), rows) for minute in range(1, 20)]
    assert all(flags(runs[:41] + reruns, 40))


def test_it_learns_from_days_or_from_runs_that_found_a_change():
    times = [START + timedelta(minutes=10 * run) for run in range(RUNS_NEEDED + 1)]
    growing = [(time, 1000 + 10 * run) for run, time in enumerate(times)]
    assert table_volume_range([(time, 1000) for time in times], times[-1]) is None
    assert table_volume_range(growing, times[-2]) is None
    assert flags(growing, RUNS_NEEDED) == [False] and flags(growing, RUNS_NEEDED, 0.5) == [True]


def test_null_rates():
    runs = [(time, rows, rows // 10) for time, rows in nightly(1000, lambda day: 100, 20)]
    low, high = table_null_rate_range(runs, runs[-1][0], 3000)
    assert 0.05 < low < 0.1 < high < 0.2
    assert table_null_rate_range(runs, runs[RUNS_NEEDED - 1][0], 3000) is None


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 500), st.integers(0, 10**12)), min_size=8, max_size=40))
def test_a_range_is_ordered_and_ignores_the_order_of_runs(pairs):
    runs = [(START + timedelta(hours=hour), rows) for hour, rows in pairs]
    usual = table_volume_range(runs, START + timedelta(30))
    assert usual is None or 0 <= usual[0] <= usual[1]
    assert table_volume_range(reversed(runs), START + timedelta(30)) == usual
