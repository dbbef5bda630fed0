"""`build` for one day of the example, against a plain `dbt build`. Run: python -m benchmarks.build"""

import os
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import EVIDENCE_TOOL, compare, run, within
from tests.support.dbt import example_project
from tests.support.tools import BIN

DAY = "2026-04-17"


@click.command()
@click.option("--rounds", default=5, show_default=True)
def main(rounds):
    """Exits 1 if the target is missed."""
    commands = {
        "build": (*EVIDENCE_TOOL, "build", "--partition", DAY, "--dbt", BIN / "dbt"),
        "dbt build": (BIN / "dbt", "build", "--vars", f"partition_key: '{DAY}'"),
    }
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(example_project(Path(folder)).env, DO_NOT_TRACK="1")
        os.chdir(folder)
        run(commands["build"])  # so that both find the tables and dbt's parse cache
        print("One day of the example, on DuckDB")
        ours, plain = compare(commands, rounds).values()
    sys.exit(0 if within("time, against dbt build", ours.seconds / plain.seconds, 1.25) else 1)


if __name__ == "__main__":
    main()
