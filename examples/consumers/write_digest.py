"""The second link of the chain: a line of text from the day's export."""

import csv
import os
from pathlib import Path

export = Path("reports/exports") / f"{os.environ['EVIDENCE_PARTITION']}.csv"
with export.open(newline="", encoding="utf-8") as file:
    (row,) = csv.DictReader(file)

digest = f"{row['day']}: {row['orders']} orders, ${float(row['net_revenue']):,.2f} net\n"
export.with_suffix(".txt").write_text(digest, encoding="utf-8")
