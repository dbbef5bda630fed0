"""Promoting one day of a table of 100 days, beside one day of a table of 10."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb
import psycopg

from benchmarks.measure import within
from benchmarks.warehouse import logged, site_with_sources
from evidence_tool.warehouse.places import Partitioning
from evidence_tool.warehouse.promotion import promote
from tests.support.engines import Engine, _postgres, duckdb_engine_in
from tests.support.postgres import _programs, running_postgres

DAY = "2026-01-05"
SIZES = {"days_10": 10, "days_100": 100}
TABLE = """
create table {name} as
select n as id, date '2026-01-01' + cast(floor(n / {rows}) as integer) as day,
    'customer ' || n % 1000 as name, 0 as version
from generate_series(0, {rows} * {days} - 1) as t (n)
"""


def measure(engine: Engine, folder: Path, schema: str, execute: Callable[[str], None], rows: int) -> bool:
    print(f"{engine.adapter}, {rows:,} rows a day: wall time of all the queries that replace one day")
    for name, days in SIZES.items():
        execute(TABLE.format(name=name, rows=rows, days=days))
        if engine.adapter == "postgres":
            execute(f"create index on {name} (day); analyze {name}")
    site = site_with_sources(engine, folder, list(SIZES), schema)
    sources = [f"raw.{name}" for name in SIZES]

    def requests(keys: list[str]) -> dict:
        profiles = site.profile(
            {name: site.request(name, Partitioning("day"), keys, not keys) for name in sources}
        )
        return {
            name: site.promotion(name, found, found.partitions, "live") for name, found in profiles.items()
        }

    site.promote(requests([]))
    execute("analyze")
    seconds: dict[str, list[float]] = {name: [] for name in sources}
    for version in (1, 2, 3):
        for name in SIZES:
            execute(f"update {name} set version = {version} where day = date '{DAY}'")
        for name, request in requests([DAY]).items():
            connection, queries = logged(site)
            assert promote(connection, [request])[0].partitions[DAY].outcome == "copied"
            seconds[name].append(sum(query.seconds for query in queries))
    medians = [statistics.median(times) for times in seconds.values()]
    for days, median in zip(SIZES.values(), medians, strict=True):
        print(f"  {f'from {days} days':<44}{median:7.2f} s")
    return within("100 days / 10 days", medians[1] / medians[0], 1.5)


def on_duckdb(folder: Path, rows: int) -> bool:
    def execute(sql: str) -> None:
        with duckdb.connect(folder / "user.duckdb") as connection:
            connection.execute(sql)

    return measure(duckdb_engine_in(folder), folder, "main", execute, rows)


def on_postgres(folder: Path, rows: int) -> bool:
    with (
        running_postgres(_programs()) as port,
        psycopg.connect(f"postgresql://evidence@127.0.0.1:{port}/postgres", autocommit=True) as connection,
    ):
        return measure(_postgres(port), folder, "public", connection.execute, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="in a day")
    parser.add_argument("--postgres", action="store_true", help="in place of DuckDB; needs .envs/engines")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not (on_postgres if options.postgres else on_duckdb)(Path(scratch), options.rows))
