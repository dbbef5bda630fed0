"""Times the learned ranges, and scores them on series: CSV files of a partition key and a row count."""

import argparse
import csv
import random
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from evidence_tool.common.partitions import expand
from evidence_tool.ranges.partitioned import null_rate_range, volume_range

FACTORS = {"real": 1, "cut by 60%": 0.4, "doubled": 2}


def microseconds(call: Callable[[], object], rounds: int = 1000) -> float:
    start = time.process_time()
    for _ in range(rounds):
        call()
    return (time.process_time() - start) / rounds * 1e6


def flagged_shares(path: Path) -> list[float]:
    """Each partition from the 29th on is judged from those before it. No range means no flag."""
    with path.open(encoding="utf-8") as file:
        counts = {key: int(rows) for key, rows in list(csv.reader(file))[1:]}
    judged = [(volume_range(counts, key), counts[key]) for key in sorted(counts)[28:]]
    return [
        fmean(bool(usual and not usual[0] <= round(rows * factor) <= usual[1]) for usual, rows in judged)
        for factor in FACTORS.values()
    ]


def print_shares(name: str, shares: list[float]) -> None:
    print(f"  {name:<24}", *(f"{share:6.1%} {label}" for label, share in zip(FACTORS, shares, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="*", type=Path)
    paths = parser.parse_args().series

    chance = random.Random(0)
    rows = {key: chance.randint(900, 1100) for key in expand("2016-01-01..2025-12-31")}
    nulls = {key: chance.randint(40, 60) for key in rows}
    for name, call in {
        "a row count": lambda: volume_range(rows, "2026-01-01"),
        "a column with nulls": lambda: null_rate_range(rows, nulls, "2026-01-01", 1000),
        "a column with none": lambda: null_rate_range(rows, {}, "2026-01-01", 1000),
    }.items():
        print(f"  {name:<24}{microseconds(call):7.0f} µs")

    scores = [flagged_shares(path) for path in paths]
    for path, shares in zip(paths, scores, strict=True):
        print_shares(path.stem, shares)
    if scores:
        print_shares("mean", list(map(fmean, zip(*scores, strict=True))))


if __name__ == "__main__":
    main()
