"""An idle round of `dispatch --watch`, after a day and after a year. Run: python -m benchmarks.dispatch"""

import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from benchmarks.measure import within
from evidence_tool import Workspace, producing
from evidence_tool.consumers.dispatch import Dispatcher
from evidence_tool.consumers.needs import Needs
from evidence_tool.consumers.watching import keep_dispatching
from evidence_tool.store.transaction import transaction
from evidence_tool.store.triggers import Trigger, save_trigger
from tests.support.fixtures import configure


def served(folder, days):
    """A workspace whose consumer has had each hour up to the end of today. No command is really run."""
    folder.mkdir()
    workspace, today = Workspace(folder), datetime.now(UTC).date()
    configure(workspace, consumers={"export": {"needs": "web/clicks", "command": ["true"], "deadline": "2h"}})
    for back in reversed(range(days)):
        day = today - timedelta(back)
        with producing(workspace, "web/clicks", f"{day}T00..{day}T23"):
            pass
    with transaction(workspace) as ledger:
        needs = Needs(ledger, "export", workspace.config.consumers["export"])
        for key in needs.known_keys():
            done = Trigger(
                needs.idempotency_key(key), "consumer", "export", key, "done", needs.reliances(key)
            )
            save_trigger(ledger.db, done)
    return workspace


def seconds_of_next(rounds):
    began = time.process_time()
    assert not next(rounds).triggers
    return time.process_time() - began


@click.command()
@click.option("--days", default=365, show_default=True)
@click.option("--rounds", default=101, show_default=True)
def main(days, rounds):
    """Exits 1 if the target is missed."""
    with tempfile.TemporaryDirectory() as name:
        workspaces = {size: served(Path(name, str(size)), size) for size in (1, days)}
        watchers = [
            keep_dispatching(workspace, Dispatcher(workspace), timedelta())
            for workspace in workspaces.values()
        ]
        times = [[seconds_of_next(watcher) for watcher in watchers] for _ in range(1 + rounds)]
    idle = [statistics.median(column) for column in zip(*times[1:], strict=True)]
    print("A SQLite ledger")
    for size, first, later in zip(workspaces, times[0], idle, strict=True):
        print(f"  {size * 24:>6,} hours: a full round {first:.2f} s, an idle round {later * 1000:.2f} ms")
    sys.exit(0 if within("an idle round, against the first day's", idle[1] / idle[0], 1.2) else 1)


if __name__ == "__main__":
    main()
