"""`gate` on a small ledger and on a large one. Run: python -m benchmarks.gate"""

import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import click

from benchmarks.measure import EVIDENCE_TOOL, compare, within
from evidence_tool import Workspace, generate
from evidence_tool.store import tables
from tests.support.artifacts import Artifacts

ASSETS = 1000
DAY = date(2026, 4, 17)


def fill(folder, days):
    """One real run of 1,000 assets, whose records, states and events are then copied to earlier days."""
    project = Artifacts(folder / "artifacts")
    for number in range(ASSETS):
        project.model(f"orders_{number}")
    workspace = Workspace(folder)
    generate(workspace, [project.build(partition=str(DAY))])
    with workspace.ledger.write() as db:
        for table in (tables.records, tables.states, tables.events):
            columns = [column for column in table.columns if column.name != "id"]
            db.exec_driver_sql(
                f"CREATE TEMP TABLE one_day AS SELECT * FROM {table.name} WHERE partition = '{DAY}'"
            )
            copied = ", ".join("?" if column.name == "partition" else column.name for column in columns)
            names = ", ".join(column.name for column in columns)
            for back in range(1, days):
                db.exec_driver_sql(
                    f"INSERT INTO {table.name} ({names}) SELECT {copied} FROM one_day",
                    (str(DAY - timedelta(back)),),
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
            fill(folder, size // ASSETS)
            asked = ("orders_500", "--partition", str(DAY), "--project-dir", folder)
            commands[f"gate, {size:,} records"] = (*EVIDENCE_TOOL, "gate", *asked)
        print("A SQLite ledger")
        small, large = compare(commands, rounds).values()
    sys.exit(0 if within("time, against the small ledger", large.seconds / small.seconds, 1.2) else 1)


if __name__ == "__main__":
    main()
