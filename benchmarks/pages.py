"""How soon the two pages are usable in Chromium, at their stated sizes. Run: python -m benchmarks.pages"""

import random
import statistics
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import click

from benchmarks.lineage import model_lines
from benchmarks.measure import EVIDENCE_TOOL, compare
from evidence_tool import Workspace, generate
from tests.support.artifacts import Artifacts
from tests.support.browser import chromium

LINEAGE_SECONDS = 2
_TESTS = ("row_count", "unique", "not_null", "accepted_values")


def fill(folder, assets, days):
    """A run a day of models in chains of five, in which 1 row count in 100 warns and 1 in 200 fails."""
    project, workspace, chance = Artifacts(folder / "artifacts"), Workspace(folder), random.Random(0)
    names = [f"orders_{number:04}" for number in range(assets)]
    for number, name in enumerate(names):
        project.model(name, [names[number - 1]] if number % 5 else [], _TESTS, event_time="at")
    for day in range(days):
        levels = chance.choices(("pass", "warn", "fail"), (197, 2, 1), k=assets)
        statuses = {f"{name}:row_count": level for name, level in zip(names, levels, strict=True)}
        generate(workspace, [project.build(statuses, partition=str(date(2026, 1, 1) + timedelta(day)))])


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
@click.option("--days", default=90, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(metrics, assets, days, rounds):
    """Exits 1 if the lineage page misses its target."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, lineage, report = (folder / one for one in ("model.yaml", "lineage.html", "report.html"))
        model.write_text("".join(model_lines(metrics, derived=True)), encoding="utf-8")
        fill(folder, assets, days)
        print(f"{metrics:,} metrics; {assets:,} assets by {days} days")
        view = ("lineage", "view", "--model", model, "--no-open", "--out", lineage)
        compare(
            {
                "lineage view": (*EVIDENCE_TOOL, *view),
                "report": (*EVIDENCE_TOOL, "report", "--project-dir", folder, "--out", report),
            },
            rounds,
        )
        with chromium() as browser:
            seconds = seconds_to_use(browser, lineage, ".node", rounds)
            seconds_to_use(browser, report, "#assets .cell", rounds)
    sys.exit(0 if seconds <= LINEAGE_SECONDS else 1)


if __name__ == "__main__":
    main()
