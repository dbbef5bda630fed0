"""What the two pages cost to write, and how soon they are usable. Run: python -m benchmarks.pages"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from benchmarks.lineage import model_lines
from benchmarks.measure import EVIDENCE_TOOL, compare, in_a_process, within
from evidence_tool import Workspace, generate
from tests.support.artifacts import Artifacts
from tests.support.browser import chromium

LINEAGE_SECONDS = 2
_FIRST_DAY = datetime(2025, 1, 1, tzinfo=UTC)
_TESTS = ("row_count", "unique", "not_null", "accepted_values")


def day_of(night):
    return str(_FIRST_DAY.date() + timedelta(night))


def fill(folder, assets, days):
    """A run a night of models in chains of five, in which 1 row count in 100 warns and 1 in 200 fails.

    Every other chain is rebuilt whole, and 1 model in 50 has no partitions. No failure is ever fixed.
    """
    project, workspace, chance = Artifacts(folder / "artifacts"), Workspace(folder), random.Random(0)
    names = [f"orders_{number:04}" for number in range(assets)]
    for number, name in enumerate(names):
        add, meta = project.daily if number % 10 < 5 else project.model, {"partitioned": number % 50 != 49}
        add(name, [names[number - 1]] if number % 5 else [], _TESTS, event_time="at", meta=meta)
    for night in range(days):
        levels = chance.choices(("pass", "warn", "fail"), (197, 2, 1), k=assets)
        statuses = {f"{name}:row_count": level for name, level in zip(names, levels, strict=True)}
        target = project.build(statuses, partition=day_of(night), at=_FIRST_DAY + timedelta(night + 1))
        generate(workspace, [target])
        shutil.rmtree(target)


def seconds_to_use(browser, file, selector, rounds):
    """The median time from opening the file until a click on the selector has shown the detail panel."""
    times = []
    for _ in range(rounds):
        with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
            start = time.perf_counter()
            page.goto(file.as_uri())
            page.locator(selector).first.click()
            page.locator("#panel h2").wait_for()
            times.append(time.perf_counter() - start)
    seconds = statistics.median(times)
    print(f"  {f'{file.name}, {file.stat().st_size / 1e6:.0f} MB, open and click':<44}{seconds:7.2f} s")
    return seconds


@click.command()
@click.option("--metrics", default=10_000, show_default=True)
@click.option("--assets", default=1000, show_default=True)
@click.option("--days", default=365, show_default=True)
@click.option("--rounds", default=3, show_default=True)
@click.option("--keep", type=Path, help="A folder for the stores, which are made only if it lacks them.")
def main(metrics, assets, days, rounds, keep):
    """Exits 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as name:
        folder = keep or Path(name)
        model, lineage, page = (folder / file for file in ("model.yaml", "lineage.html", "report.html"))
        for nights in (1, days):
            if not (folder / str(nights)).exists():
                (folder / str(nights)).mkdir(parents=True)
                in_a_process(fill, folder / str(nights), assets, nights)
        model.write_text("".join(model_lines(metrics, derived=True)), encoding="utf-8")

        def report(nights, partition):
            options = ("--project-dir", folder / str(nights), "--partition", partition, "--out", page)
            return (*EVIDENCE_TOOL, "report", *options)

        print(f"{metrics:,} metrics; {assets:,} assets by {days} days")
        one_day = {
            "report of one day, on night 1": report(1, day_of(0)),
            f"report of the last day, on night {days}": report(days, day_of(days - 1)),
            f"report of the first day, on night {days}": report(days, day_of(0)),
        }
        first, *later = compare(one_day, rounds).values()
        met = within("the slower, against night 1", max(later).seconds / first.seconds, 1.5)
        view = (*EVIDENCE_TOOL, "lineage", "view", "--model", model, "--no-open", "--out", lineage)
        every_day = report(days, f"{day_of(0)}..{day_of(days - 1)}")
        compare({"lineage view": view, "report of every day": every_day}, rounds=1)
        with chromium() as browser:
            seconds = seconds_to_use(browser, lineage, ".node", rounds)
            seconds_to_use(browser, page, "#assets .cell[tabindex='0']", rounds)
    sys.exit(0 if met and seconds <= LINEAGE_SECONDS else 1)


if __name__ == "__main__":
    main()
