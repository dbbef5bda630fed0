"""All of `generate` on a large run, beside only loading its files. Run: python -m benchmarks.generate"""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import EVIDENCE_TOOL, compare, within

_LOAD = "import json, sys; files = [json.load(open(path, encoding='utf-8')) for path in sys.argv[1:]]"
_OPENLINEAGE = """
import sys
from openlineage.common.provider.dbt import DbtLocalArtifactProcessor
processor = DbtLocalArtifactProcessor(
    producer="urn:benchmark", job_namespace="dbt", project_dir=sys.argv[1], target_path=sys.argv[2],
    dbt_command_line=["build", "--profiles-dir", sys.argv[1]],
)
assert processor.parse().events()
"""
_PROFILE = "user: {target: test, outputs: {test: {type: duckdb, path: user.duckdb}}}"


@click.command()
@click.option("--models", default=10_000, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(models, rounds):
    """Exits 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as name:
        folder, stores = Path(name), itertools.count()
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", "benchmarks.dbt_run", folder, f"--models={models}"], check=True)
        (folder / "dbt_project.yml").write_text("{name: user, profile: user}")
        (folder / "profiles.yml").write_text(_PROFILE)
        files = sorted((folder / "large").iterdir())

        def generate(run):
            options = ("--project-dir", folder, "--target-dir", folder / run)
            return lambda: (*EVIDENCE_TOOL, "generate", *options, "--store", folder / f"store{next(stores)}")

        print(
            f"{models:,} models and {4 * models:,} tests, "
            f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB"
        )
        commands = {
            "json.load of both files": (sys.executable, "-c", _LOAD, *files),
            "DbtLocalArtifactProcessor.parse()": (
                sys.executable,
                "-c",
                _OPENLINEAGE,
                folder,
                folder / "large",
            ),
            "generate": generate("large"),
            "generate, a tenth of the run": generate("small"),
            f"generate, a chain of {models // 2:,} under a failure": generate("chain"),
            "generate, a tenth of the chain": generate("short_chain"),
        }
        load, peer, large, small, chain, short_chain = compare(commands, rounds).values()
    met = [
        within("CPU, against json.load", large.seconds / load.seconds, 0.7),
        within("memory, against json.load", large.mebibytes / load.mebibytes, 0.6),
        within("CPU, against OpenLineage", large.seconds / peer.seconds, 0.2),
        within("time, for ten times the run", large.seconds / small.seconds, 12),
        within("time, for ten times the chain", chain.seconds / short_chain.seconds, 12),
    ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
