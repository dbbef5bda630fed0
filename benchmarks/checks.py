"""The five checks on one day of a large DuckDB table, beside dbt's own tests on all of it.

python -m benchmarks.checks [--rows N]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import click
import duckdb

from benchmarks.measure import within
from tests.support.dbt import user_project

DAYS = 100
DAY = "2026-02-20"
REPEATS = 3

ORDERS = """
create table orders as
select
    n as order_id,
    cast(hash(n) % 1000000 as integer) as customer_id,
    cast(hash(n + 1) % 20000 / 100 as decimal(12, 2)) as amount,
    ['amer', 'apac', 'emea'][n % 3 + 1] as region,
    cast(n * $days * 24 // $rows as integer) as batch_id,
    timestamp '2026-01-01' + to_seconds(n * $days * 86400 // $rows) as ordered_at
from range($rows) as numbers (n)
"""
MANIFEST = """
create table manifest as
select batch_id, cast(min(ordered_at) as date) as day, count(*) as order_count, sum(amount) as amount
from orders
group by batch_id
"""
SCHEMA = """
sources:
  - name: main
    tables:
      - name: manifest
        columns: [{name: day, data_type: date}]
      - name: orders
        config: {event_time: ordered_at}
        data_tests:
          - run_evidence.manifest_consistency:
              name: check_manifest_consistency
              arguments:
                manifest: source('main', 'manifest')
                manifest_partition_column: day
                manifest_count_column: order_count
                batch_column: batch_id
                total_column: amount
          - run_evidence.row_count: {name: check_row_count}
          - run_evidence.duplicate_idempotency:
              name: check_duplicate_idempotency
              arguments: {key: order_id}
          - run_evidence.required_field_null_rate:
              name: check_required_field_null_rate
              arguments: {columns: [order_id, customer_id, amount]}
          - run_evidence.partition_completeness:
              name: check_partition_completeness
              arguments: {expected_column: region, expected_values: [amer, apac, emea]}
        columns:
          - {name: ordered_at, data_type: timestamp}
          - name: order_id
            data_tests: [unique: {name: dbt_unique_order_id}, not_null: {name: dbt_not_null_order_id}]
          - {name: customer_id, data_tests: [not_null: {name: dbt_not_null_customer_id}]}
          - {name: amount, data_tests: [not_null: {name: dbt_not_null_amount}]}
"""


def median_seconds(database, sql):
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        faults = database.execute(sql).fetchall()
        times.append(time.perf_counter() - start)
        if faults:
            sys.exit(f"The data is clean, yet this query found {faults[:3]}:\n{sql}")
    return statistics.median(times)


def measure(rows):
    """Seconds per test. A compiled check is the same query that it runs under `dbt build`."""
    with tempfile.TemporaryDirectory() as folder:
        project = user_project(Path(folder), vars={"partition_key": DAY})
        project.write("models/schema.yml", SCHEMA)
        compiled = project.dbt("compile")
        if compiled.code:
            sys.exit(compiled.output)
        with duckdb.connect(project.folder / "user.duckdb") as database:
            database.execute(ORDERS, {"rows": rows, "days": DAYS})
            database.execute(MANIFEST)
            database.execute("checkpoint")
            return {
                name: median_seconds(database, test.sql) for name, test in sorted(compiled.results.items())
            }


@click.command()
@click.option("--rows", default=100_000_000, show_default=True)
def main(rows):
    """Exits 1 if the target is missed."""
    seconds = measure(rows)
    checks, generic = (
        sum(value for name, value in seconds.items() if name.startswith(side)) for side in ("check_", "dbt_")
    )

    print(f"{rows:,} rows over {DAYS} days, DuckDB {duckdb.__version__}, median of {REPEATS}")
    totals = {"five checks, one day": checks, "unique and not_null, whole table": generic}
    for name, value in (seconds | totals).items():
        print(f"  {name:<34}{value * 1000:>10,.1f} ms")
    sys.exit(0 if within("query time, against dbt's tests", checks / generic, 0.2) else 1)


if __name__ == "__main__":
    main()
