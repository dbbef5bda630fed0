"""The memory of `prune`, for a month of runs and for a year. Run: python -m benchmarks.prune"""

import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import click

from benchmarks.measure import EVIDENCE_TOOL, run, within

MODELS, MONTH = 1000, 30


def fill(folder, days):
    """One real run, whose records are then stored again as a run of each earlier day."""
    from evidence_tool import Workspace, generate
    from evidence_tool.common.times import stamp
    from evidence_tool.store import archive, folders
    from evidence_tool.store.bundle import Bundle
    from evidence_tool.store.transaction import transaction
    from evidence_tool.verdict.facts import RunRecorded
    from tests.support.artifacts import START, Artifacts

    project, workspace = Artifacts(Path(folder, "artifacts")), Workspace(folder)
    for number in range(MODELS):
        project.daily(f"orders_{number}", tests=["unique", "not_null", "row_count"])
    real = folders.read_folder(
        workspace.store, generate(workspace, [project.build(partition="2026-04-17")]).run_id
    )
    for back in range(1, days):
        finished = START - timedelta(back)
        run_id = f"{finished:%Y%m%dT%H%M%SZ}-{back:010}"
        bundle = Bundle(
            run_id, real.records, real.bodies, real.index.replace(real.run_id.encode(), run_id.encode())
        )
        with transaction(workspace) as ledger:
            chain = archive.append_run(
                ledger.db, bundle, archive.Judgement(run_id, "", False), None, stamp(finished)
            )
            ledger.append([RunRecorded(at=finished, run_id=run_id, run_chain=chain)])
            folders.write_folder(workspace.store, bundle)


@click.command()
@click.option("--days", default=365, show_default=True)
def main(days):
    """Exits 1 if the target is missed."""
    costs = []
    for size in (MONTH, days):
        with tempfile.TemporaryDirectory() as folder:
            # In a child, so that this process stays small.
            code = f"from benchmarks.prune import fill; fill({folder!r}, {size})"
            subprocess.run([sys.executable, "-c", code], check=True)
            files = size * (MODELS + 3)
            places = ("--archive", f"{folder}/old", "--project-dir", folder)
            costs.append(run((*EVIDENCE_TOOL, "prune", "--before", "2026-05-01", *places)))
            archives = [path.stat().st_size for path in Path(folder, "old").iterdir()]
            packed = f"{len(archives)} archives of {sum(archives) >> 20} MiB in all"
            print(f"  {f'prune, {files:,} files':<44}{costs[-1]}, {packed}")
    month, year = costs
    sys.exit(0 if within("memory, against a month's", year.mebibytes / month.mebibytes, 1.5) else 1)


if __name__ == "__main__":
    main()
