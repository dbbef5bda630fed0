"""A consumer that produces: one day's revenue as a CSV file. Running it twice does no harm."""

import csv
import os
from pathlib import Path

import duckdb

day = os.environ["EVIDENCE_PARTITION"]
with duckdb.connect(os.environ.get("SHOP_DUCKDB_PATH", "shop.duckdb"), read_only=True) as shop:
    query = "select revenue_date, orders, net_revenue from daily_revenue where revenue_date = ?"
    rows = shop.execute(query, [day]).fetchall()

export = Path("reports/exports") / f"{day}.csv"
export.parent.mkdir(parents=True, exist_ok=True)
with export.open("w", newline="", encoding="utf-8") as file:
    csv.writer(file).writerows([("day", "orders", "net_revenue"), *rows])
