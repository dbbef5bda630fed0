"""The memory of `generate` for a backfill of many models and days. Run: python -m benchmarks.long_range"""

import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import click

from benchmarks.measure import EVIDENCE_TOOL, run, within
from tests.support.artifacts import Artifacts

LAST_DAY = date(2026, 4, 17)
LAYERS = 8


def backfill(folder, models, days):
    """The command that records incremental models, each with a test of the table and a count for each day."""
    project, width = Artifacts(folder / "artifacts"), -(-models // LAYERS)
    for number in range(models):
        parents = [f"orders_{number - width}"] * (number >= width)
        project.daily(f"orders_{number}", parents, tests=["unique", "row_count"])
    target = project.build(partition=f"{LAST_DAY - timedelta(days - 1)}..{LAST_DAY}")
    return (*EVIDENCE_TOOL, "generate", "--project-dir", folder, "--target-dir", target)


@click.command()
@click.option("--models", default=1000, show_default=True)
@click.option("--days", default=365, show_default=True)
def main(models, days):
    """Exits 1 if the target is missed."""
    costs = []
    for length in (1, days):
        with tempfile.TemporaryDirectory() as name:
            costs.append(run(backfill(Path(name), models, length)))
        print(f"  {f'generate, {models * length:,} records':<44}{costs[-1]}")
    kibibytes = (costs[1].mebibytes - costs[0].mebibytes) * 1024 / (models * (days - 1))
    sys.exit(0 if within("memory for each further record, against 1 KiB", kibibytes, 3) else 1)


if __name__ == "__main__":
    main()
