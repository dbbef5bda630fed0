"""Stands in for a dashboard: it reads the promoted schema, and never asks the gate."""

import duckdb

with duckdb.connect("rides.duckdb", read_only=True) as warehouse:
    for day, fares in warehouse.sql(
        "select ride_date, fares from analytics.daily_fares order by 1"
    ).fetchall():
        print(day, fares)
