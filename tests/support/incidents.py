"""A week of a small shop in which much goes wrong, for the report's tests."""

import json
import sys

import evidence_tool as tool
from evidence_tool.common import partitions
from tests.datasets.test_promoted import Shop as PromotingShop
from tests.lineage.models import dataset, graph_of, metric
from tests.support.fixtures import configure
from tests.support.profiles import ProfiledShop


def revenue_graph(table="main.total", name="revenue"):
    model = {"name": name, "datasets": [dataset("o", ["n"], table)], "metrics": [metric(name, "SUM(o.n)")]}
    return graph_of(model).data


class Shop:
    """Each step takes an hour, on dbt's clock and on the ledger's."""

    def __init__(self, workspace, artifacts):
        self.workspace, self.artifacts = workspace, artifacts
        self.exposures = {}  # what each reads
        self.moments = []  # one after each step

    def build(self, partition, statuses=(), only=None):
        passing = self.artifacts.passing("model", "seed", "test")
        chosen = {name: status for name, status in passing.items() if not only or name.split(":")[0] in only}
        start = self.workspace.clock.now()
        folder = self.artifacts.invoke(chosen | dict(statuses), partition=partition, at=start)
        self._add_exposures(folder / "manifest.json")
        self.workspace.clock.advance(minutes=2)
        run = tool.generate(self.workspace, [folder])
        self._end_step(minutes=58)
        return run

    def do(self, action, *arguments, **options):
        action(self.workspace, *arguments, **options)
        self._end_step(hours=1)

    def _end_step(self, **length):
        self.moments.append(self.workspace.clock.now())
        self.workspace.clock.advance(**length)

    def _add_exposures(self, path):
        manifest = json.loads(path.read_text())
        manifest["exposures"] = {
            f"exposure.shop.{name}": {"name": name, "depends_on": {"nodes": [self.artifacts.id(parent)]}}
            for name, parent in self.exposures.items()
        }
        path.write_text(json.dumps(manifest))


def bad_week(workspace, artifacts):
    """`total` reads `orders`. On the days from 04-10:

    10: failed, and fixed with its descendant.  11: consumed, recalled, fixed; `total` is not rebuilt.
    12: failed, and waived.  13: no run.  14: a waiver ran out.  15: a recall was lifted.  16: a warning.
    """
    artifacts.daily("orders", tests=["row_count"], meta={"owner": "ana"})
    artifacts.daily("total", ["orders"], ["row_count"])
    artifacts.model("people", meta={"partitioned": False, "namespace": "crm"})
    configure(workspace, consumers={"export": {"needs": "total", "command": [sys.executable, "-c", ""]}})
    shop, failed = Shop(workspace, artifacts), {"orders:row_count": "fail"}
    shop.exposures = {"board": "total", "roster": "people"}
    shop.build("2026-04-10", failed)
    shop.build("2026-04-11")
    shop.build("2026-04-10")
    shop.do(tool.dispatch, partition="2026-04-11")
    shop.do(tool.recall, "orders", "2026-04-11", by="bo", reason="prices were in cents")
    shop.build("2026-04-11", only=["orders"])
    shop.build("2026-04-12", failed)
    shop.do(tool.waive, "orders", "2026-04-12", by="ana", reason="a holiday")
    shop.build("2026-04-14", failed)
    until = workspace.clock.now().replace(minute=30)
    shop.do(tool.waive, "orders", "2026-04-14", by="ana", reason="half an hour", until=until)
    shop.build("2026-04-15")
    shop.do(tool.recall, "orders", "2026-04-15", by="bo", reason="it looks odd")
    shop.do(tool.recall, "orders", "2026-04-15", by="cy", reason="it was right", lift=True)
    shop.build("2026-04-16", {"orders:row_count": "warn"})
    return shop


def learned_shop(workspace, artifacts):
    """After many days of 100 rows, 04-16 is restated and 04-17 has few."""
    artifacts.model("orders", event_time="at")
    shop = ProfiledShop(workspace, artifacts)
    days = partitions.expand("2026-02-15..2026-04-16")
    shop.rows["orders"] = {day: [None] * 10 + [1] * 90 for day in days}
    shop.build("2026-04-16")
    shop.rows["orders"] |= {"2026-04-16": [None] * 10 + [1] * 91, "2026-04-17": [None] * 18 + [1] * 2}
    shop.build("2026-04-17")
    shop.test("2026-04-16")
    return shop


def promoted_shop(workspace, artifacts):
    """04-14 is promoted, 04-15 was promoted and then failed, 04-16 is waiting, and 04-17 is held back."""
    artifacts.daily("orders", tests=["row_count"])
    shop = PromotingShop(workspace, artifacts)
    shop.policy({"promote_to": "live"})
    shop.rows["orders"] = {day: [1, 2] for day in partitions.expand("2026-04-14..2026-04-17")}
    shop.build("2026-04-14..2026-04-15")
    shop.promote("orders")
    shop.test("2026-04-15", {"orders:row_count": "fail"})
    shop.build("2026-04-16..2026-04-17", {"orders:row_count": {"2026-04-17": "fail"}})
    return shop
