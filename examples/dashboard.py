"""What a dashboard sees: it reads the promoted schema, and never asks the gate."""

import os

import duckdb

QUERY = """
select status.partition_key, revenue.net_revenue, status.reason
from analytics.evidence_status as status
left join analytics.daily_revenue as revenue on cast(revenue.revenue_date as text) = status.partition_key
where status.name = 'daily_revenue' and status.partition_key between '2026-04-09' and '2026-04-12'
order by 1
"""

with duckdb.connect(os.environ.get("SHOP_DUCKDB_PATH", "shop.duckdb"), read_only=True) as shop:
    print("A dashboard on analytics.daily_revenue:")
    for day, revenue, reason in shop.execute(QUERY).fetchall():
        print(f"  {day}  {f'absent ({reason})' if revenue is None else f'{revenue:,.2f}'}")
