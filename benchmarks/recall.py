"""`recall` of a root, beside `generate` of its project. Run: python -m benchmarks.recall"""

import itertools
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.dbt_run import MIXED, real_build, write_run
from benchmarks.measure import EVIDENCE_TOOL, compare, in_a_process, within

DAY = "2026-04-17"


def prepare(folder, models):
    write_run(real_build(), models, folder / "run", configs=MIXED, roots=["first_parent"])


@click.command()
@click.option("--models", default=10_000, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(models, rounds):
    """Exits 1 if the target is missed."""
    with tempfile.TemporaryDirectory() as name:
        folder, to_fill, to_recall = Path(name), itertools.count(), itertools.count()
        in_a_process(prepare, folder, models)

        def command(stores, *words):
            options = ("--partition", DAY, "--project-dir", folder)
            return lambda: (*EVIDENCE_TOOL, *words, *options, "--store", folder / f"store{next(stores)}")

        print(f"A root with {models:,} descendants")
        commands = {
            "generate": command(to_fill, "generate", "--target-dir", folder / "run"),
            "recall": command(to_recall, "recall", "first_parent", "--by", "ana", "--reason", "wrong"),
        }
        generate, recall = compare(commands, rounds).values()
    sys.exit(0 if within("time, against generate", recall.seconds / generate.seconds, 1) else 1)


if __name__ == "__main__":
    main()
