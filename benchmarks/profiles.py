"""What a profile costs on DuckDB, and how 500 of them use dbt's threads."""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.measure import within
from benchmarks.warehouse import logged, site_with_sources
from evidence_tool.warehouse.places import Partitioning
from evidence_tool.warehouse.profiles import Profile, take_profiles
from tests.support.engines import duckdb_engine_in

ORDERS = """
create table orders as
select
    n as order_id,
    date '2026-01-01' + cast(n * 100 // {rows} as integer) as order_date,
    timestamp '2026-01-01' + to_seconds(n * 8640000 // {rows}) as placed_at,
    cast(hash(n) % 1000000 as integer) as customer_id,
    ['placed', 'shipped', 'returned'][1 + cast(hash(n + 1) % 3 as integer)] as status,
    case when n % 10 > 0 then 'customer' || hash(n) % 1000000 || '@example.com' end as email,
    cast(hash(n + 2) % 100000 / 100 as decimal(10, 2)) as amount,
    hash(n + 3) % 100000 / 7.0 as weight
from range({rows}) as t (n)
"""
LATENCY_MS = 500
SLOW = f"select date '2026-01-01' as day, 1 as n where sleep_ms({LATENCY_MS}) is null"


def _cpu(database: Path, sql: str) -> float:
    with duckdb.connect(database) as connection:
        started = time.process_time()
        connection.execute(sql).fetchall()
        seconds = time.process_time() - started
        connection.execute("drop table if exists copied")
    return seconds


def one_table(folder: Path, rows: int) -> bool:
    print(f"A table of {rows:,} rows, 8 columns and 100 days: CPU time of the query")
    database = folder / "user.duckdb"
    with duckdb.connect(database) as connection:
        connection.execute(ORDERS.format(rows=rows))
    site = site_with_sources(duckdb_engine_in(folder), folder, ["orders"])
    connection, queries = logged(site)
    request = site.request("raw.orders", Partitioning("order_date"), every_partition=True)
    assert take_profiles(connection, [request])[0].whole.rows == rows
    (profile,) = (query.sql for query in queries if "evidence_hashes" in query.sql)
    statements = {
        "the profile": profile,
        "a copy of the table": "create table copied as select * from orders",
    }
    rounds = [[_cpu(database, sql) for sql in statements.values()] for _ in range(3)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(statements, medians, strict=True):
        print(f"  {name:<44}{seconds:7.2f} s")
    return within("profile / copy", medians[0] / medians[1], 0.5)


def many_tables(folder: Path, count: int, threads: list[int]) -> bool:
    print(f"{count} views, each of which takes {LATENCY_MS} ms to read")
    names = [f"view_{number}" for number in range(count)]
    with duckdb.connect(folder / "user.duckdb") as connection:
        for name in names:
            connection.execute(f"create view {name} as {SLOW}")
    site = site_with_sources(duckdb_engine_in(folder), folder, names)
    requests = [site.request(f"raw.{name}", Partitioning("day"), every_partition=True) for name in names]
    met = True
    for number in threads:
        started, cpu = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        profiles = take_profiles(site.connect("--threads", str(number)), requests)
        wall, cpu = time.monotonic() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
        assert all(isinstance(profile, Profile) and profile.whole.rows for profile in profiles)
        at_once = max(
            sum(other.started <= profile.started < other.finished for other in profiles)
            for profile in profiles
        )
        print(f"  threads: {number:<3} wall {wall:6.1f} s, CPU {cpu:5.1f} s, at most {at_once} at once")
        met &= within("starts of dbt", len(site.dbt.commands), 1)
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--assets", type=int, default=500)
    parser.add_argument("--threads", type=int, nargs="*", default=[4, 16])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        met = [
            one_table(Path(first), options.rows),
            many_tables(Path(second), options.assets, options.threads),
        ]
    sys.exit(not all(met))
