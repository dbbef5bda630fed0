"""A project with owners, tags, a metric and an exposure: raw.feed -> orders -> revenue, and people."""

from functools import cache

from evidence_tool.artifacts.model import Exposure
from evidence_tool.runs.generate import generate
from evidence_tool.store.transaction import transaction
from evidence_tool.verdict.facts import ProjectDescribed
from tests.lineage.models import dataset, graph_of, metric
from tests.support.fixtures import HandClock


@cache
def _graph():
    datasets = [dataset("revenue", ["day", "amount"], "db.main.revenue")]
    return graph_of(
        {"name": "shop", "datasets": datasets, "metrics": [metric("net", "SUM(revenue.amount)")]}
    ).data


class Team:
    def __init__(self, workspace, artifacts):
        self.workspace, self.artifacts = workspace, artifacts
        artifacts.source("feed")
        artifacts.daily("orders", ["feed"], ["unique", "row_count"], meta={"owner": "sales"})
        artifacts.daily("revenue", ["orders"], ["row_count"], meta={"owner": "finance"})
        artifacts.daily("people", (), ["row_count"], tags=["hr"])

    def build(self, partition, statuses=(), how="build"):
        """It is dated now, so that it follows a recall."""
        now = self.workspace.clock.now()
        folder = getattr(self.artifacts, how)(statuses, partition=partition, at=now)
        clock = self.workspace.clock
        clock.sleep(120 if isinstance(clock, HandClock) else 0.05)  # a skipped node is dated a minute on
        generate(self.workspace, [folder])
        exposures = [Exposure("board", ("metric.shop.net",))]
        with transaction(self.workspace) as ledger:
            ledger.append(
                [ProjectDescribed(at=ledger.now, project="shop", exposures=exposures, graph=_graph())]
            )
