"""`gate` on a small ledger and on a large one. Run: python -m benchmarks.gate"""

import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import click

from benchmarks.measure import EVIDENCE_TOOL, compare, in_a_process, within
from evidence_tool import Workspace, generate
from evidence_tool.store import tables
from tests.support.artifacts import Artifacts

ASSETS, ANCESTORS = 1000, 500
DAY = date(2026, 4, 17)

# For each table, which rows are one day's, and how a copy for the day `:day` differs.
_COPIED = {
    tables.facts: ("type = 'work'", {"position": "NULL", "first_key": ":day", "last_key": ":day || '~'"}),
    tables.record_blocks: ("1", {"run_id": ":day"}),
    tables.states: ("1", {"partition": ":day"}),
    tables.events: ("partition IS NOT NULL", {"id": "NULL", "partition": ":day"}),
}


def fill(folder, days):
    """One real run of 1,000 assets, whose facts, records, states and events are copied to earlier days."""
    project = Artifacts(folder / "artifacts")
    for number in range(ASSETS):
        project.daily(f"orders_{number}", [f"orders_{number - 1}"] if number else [], tests=["row_count"])
    workspace = Workspace(folder)
    generate(workspace, [project.build(partition=str(DAY))])
    with workspace.ledger.write() as db:
        db.exec_driver_sql("PRAGMA cache_size = -200000")
        for table, (rows, changes) in _COPIED.items():
            db.exec_driver_sql(f"CREATE TEMP TABLE one_day AS SELECT * FROM {table.name} WHERE {rows}")
            values = ", ".join(changes.get(column.name, column.name) for column in table.columns)
            for back in range(days - 1, 0, -1):
                db.exec_driver_sql(
                    f"INSERT INTO {table.name} SELECT {values} FROM one_day",
                    {"day": str(DAY - timedelta(back))},
                )
            db.exec_driver_sql("DROP TABLE one_day")


@click.command()
@click.option("--records", default=1_000_000, show_default=True)
@click.option("--rounds", default=15, show_default=True)
def main(records, rounds):
    """Exits 1 if the target is missed."""
    commands = {}
    with tempfile.TemporaryDirectory() as name:
        for size in (ASSETS, records):
            (folder := Path(name, str(size))).mkdir()
            in_a_process(fill, folder, size // ASSETS)
            asked = (f"orders_{ANCESTORS}", "--partition", str(DAY), "--project-dir", folder)
            commands[f"gate, {size:,} records"] = (*EVIDENCE_TOOL, "gate", *asked)
        print(f"A SQLite ledger, and an asset with {ANCESTORS} ancestors")
        small, large = compare(commands, rounds).values()
    sys.exit(0 if within("time, against the small ledger", large.seconds / small.seconds, 1.2) else 1)


if __name__ == "__main__":
    main()
