"""`generate` on night 1 and night 365, and the ledger's growth. Run: python -m benchmarks.nights"""

import itertools
import json
import shutil
import sys
import tempfile
import uuid
from datetime import date, datetime, timedelta
from pathlib import Path

import click
from msgspec.structs import replace

from benchmarks.dbt_run import MIXED, real_build, write_run
from benchmarks.measure import EVIDENCE_TOOL, compare, in_a_process, within
from evidence_tool import Workspace
from evidence_tool.artifacts.run import read_run
from evidence_tool.runs.generate import record_run


def write_night(folder, days_ago):
    """The run as if it had been made that many days ago, for that day."""
    manifest, results = (
        json.loads((folder / "run" / name).read_bytes()) for name in ("manifest.json", "run_results.json")
    )
    timings = [timing for result in results["results"] for timing in result["timing"]]
    for times in (results["metadata"], *timings):
        for name in times.keys() & {"generated_at", "invocation_started_at", "started_at", "completed_at"}:
            times[name] = (datetime.fromisoformat(times[name]) - timedelta(days_ago)).isoformat()
    manifest["metadata"]["invocation_id"] = results["metadata"]["invocation_id"] = str(uuid.uuid4())
    results["args"]["vars"] = {"partition_key": _key(days_ago)}
    (target := folder / f"night-{days_ago}").mkdir()
    (target / "manifest.json").write_text(json.dumps(manifest))
    (target / "run_results.json").write_text(json.dumps(results))


def record_nights(folder, days_ago):
    """As `generate` does, but with the artifacts read only once, and no run's folder kept."""
    workspace, run = Workspace(folder, store=folder / "year"), read_run([folder / "run"])
    (original,) = run.invocations
    for days in days_ago:
        back, keys = timedelta(days), [_key(days)]

        def earlier(timed, back=back, **changes):
            return replace(timed, started=timed.started - back, finished=timed.finished - back, **changes)

        results = {node: earlier(result) for node, result in original.results.items()}
        run.invocations = [earlier(original, id=str(uuid.uuid4()), keys=keys, results=results)]
        shutil.rmtree(record_run(workspace, run, keys, False, None).folder)


def prepare(folder, models, nights, rounds):
    write_run(real_build(), models, folder / "run", configs=MIXED)
    for days_ago in (nights, *range(1, rounds + 1)):
        write_night(folder, days_ago)
    record_nights(folder, range(nights, rounds, -1))


def _key(days_ago):
    return str(date(2026, 4, 17) - timedelta(days_ago))


@click.command()
@click.option("--models", default=1000, show_default=True)
@click.option("--nights", default=365, show_default=True)
@click.option("--rounds", default=5, show_default=True, help="So many of the last nights are measured.")
def main(models, nights, rounds):
    """Exits 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as name:
        folder, stores, last_nights = Path(name), itertools.count(), iter(range(rounds, 0, -1))
        in_a_process(prepare, folder, models, nights, rounds)
        ledger = folder / "year" / "ledger.sqlite"
        size_before = ledger.stat().st_size

        def generate(days_ago, store):
            options = ("--project-dir", folder, "--target-dir", folder / f"night-{days_ago}")
            return (*EVIDENCE_TOOL, "generate", *options, "--store", folder / store)

        print(f"{models:,} models and {4 * models:,} tests each night")
        commands = {
            "generate, night 1": lambda: generate(nights, f"new{next(stores)}"),
            f"generate, the nights up to {nights}": lambda: generate(next(last_nights), "year"),
        }
        first, last = compare(commands, rounds).values()
        size = ledger.stat().st_size
    print(f"  {'the ledger':<44}{size / 1e6:7.0f} MB")
    growth = max((size - size_before) / rounds, size / nights) / 1e6 * 1000 / models
    met = [
        within("time, against night 1", last.seconds / first.seconds, 1.2),
        within("growth each night, for 1,000 models", growth, 2, unit="MB"),
    ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
