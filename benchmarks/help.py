"""`--help` against `--version`. Run: python -m benchmarks.help"""

import sys

import click

from benchmarks.measure import EVIDENCE_TOOL, compare, within


@click.command()
@click.option("--rounds", default=15, show_default=True)
def main(rounds):
    """Exits 1 if the target is missed."""
    print("Start-up")
    helped, bare = compare(
        {flag: (*EVIDENCE_TOOL, flag) for flag in ("--help", "--version")}, rounds
    ).values()
    sys.exit(0 if within("time, against --version", helped.seconds / bare.seconds, 2) else 1)


if __name__ == "__main__":
    main()
