import sys

import evidence_tool as tool
from evidence_tool.artifacts.model import Exposure
from evidence_tool.render.review import explanation_text
from tests.lineage.models import dataset, graph_of, metric
from tests.support.fixtures import configure
from tests.support.ledger import record
from tests.support.verdicts import DAY, NEXT_DAY


def test_one_screen(workspace, artifacts):
    configure(workspace, consumers={"export": {"needs": "staged", "command": [sys.executable, "-c", ""]}})
    artifacts.model("staged", tests=["row_count"]).model("orders", ["staged"]).model("people")
    record(workspace, artifacts.build(partition=DAY))
    tool.dispatch(workspace)
    record(
        workspace,
        artifacts.build({"staged:row_count": "fail"}, partition=DAY),
        provenance=tool.Provenance("abc123"),
    )
    datasets = [dataset(name, ["n"], f"main.{name}") for name in ("orders", "people")]
    metrics = [metric("revenue", "SUM(orders.n)"), metric("heads", "SUM(people.n)")]
    graph = graph_of({"name": "shop", "datasets": datasets, "metrics": metrics}).data
    exposures = [Exposure("board", ("metric.shop.revenue",)), Exposure("roster", ("model.shop.people",))]

    below = tool.explain(workspace, "orders", DAY)
    tool.waive(workspace, "staged", DAY, by="ana\x1b[2J", reason="a holiday")
    told = tool.explain(workspace, "staged", DAY, graph=graph, exposures=exposures)

    assert (told.metrics, told.exposures) == (["revenue"], ["board"])
    assert [attempt.decision for attempt in told.other_attempts] == ["release"]
    assert [use.consumer for use in told.relied_on_by] == ["export"]
    assert told.next_command[1:4] == ["build", "--partition", DAY]
    text = explanation_text(told)
    assert all(
        part in text
        for part in ("4 rows (at least 10", "commit abc123", "a holiday", "export", "revenue", "board")
    )
    assert len(text.splitlines()) < 40 and "\x1b[2J" not in text
    assert [(cause.asset, cause.verdict) for cause in below.upstream] == [("model.shop.staged", "blocked")]
    assert below.next_command[-3:] == ["--select", "orders", "staged"]
    assert "no evidence" in explanation_text(tool.explain(workspace, "orders", NEXT_DAY))
