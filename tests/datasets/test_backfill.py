import shlex

import evidence_tool as tool
from evidence_tool.render.datasets import plan_text
from tests.support.fixtures import configure, files_in
from tests.support.ledger import record


def commands(plan):
    return [
        shlex.join(command).partition(" --project-dir")[0]
        + " ".join(["", *command[command.index("--") :]] if "--" in command else [])
        for command in plan.commands
    ]


def test_a_plan(workspace, artifacts):
    export = {"needs": "total", "produces": "file", "command": ["true"]}
    consumers = {
        "export": export,
        "mail": {"needs": "file", "command": ["true"]},
        "other": {"needs": "people", "command": ["true"]},
    }
    configure(workspace, policy=[{"match": {"name": "total"}, "ttl": "22.5h"}], consumers=consumers)
    artifacts.source("raw", []).daily("orders", ["raw"], ["row_count"]).daily("total", ["orders"])
    artifacts.model("people", meta={"partitioned": False})
    record(workspace, artifacts.build(partition="2026-04-01"))
    record(
        workspace,
        artifacts.build({"orders:row_count": {"2026-04-03": "fail"}}, partition="2026-04-02..2026-04-03"),
    )
    before = files_in(workspace.store), tool.list_datasets(workspace)

    plan = tool.backfill(workspace, "2026-04-01..2026-04-04")

    assert [(gap.partition[-2:], gap.asset.rpartition(".")[2], gap.problem) for gap in plan.gaps] == [
        ("01", "total", "expired"),
        ("03", "orders", "failed"),
        ("03", "total", "skipped"),
        ("04", "orders", "missing"),
        ("04", "total", "missing"),
    ]
    assert commands(plan) == [
        "evidence_tool build --partition 2026-04-01 -- --select total",
        "evidence_tool build --partition 2026-04-03..2026-04-04 -- --select orders total",
        "evidence_tool dispatch --retry-failed --partition 2026-04-01..2026-04-04",
    ]
    assert plan.consumers == dict.fromkeys(["export", "mail"], ["2026-04-01", "2026-04-03", "2026-04-04"])  # noqa: RUF024
    assert "4 rows (at least 10, warns under 15)" in plan_text(plan)
    assert (files_in(workspace.store), tool.list_datasets(workspace)) == before
    assert {gap.asset for gap in tool.backfill(workspace, "2026-04-04", ["orders"]).gaps} == {
        "model.shop.orders"
    }
    assert plan_text(tool.backfill(workspace, "2026-04-02")) == "Nothing to fix in 2026-04-02."


def test_an_empty_ledger_lacks_everything(workspace):
    plan = tool.backfill(workspace, "2026-04-01..2026-04-02")
    assert ([gap.problem for gap in plan.gaps], commands(plan)) == (
        ["missing", "missing"],
        ["evidence_tool build --partition 2026-04-01..2026-04-02"],
    )


def test_an_outside_producer_is_asked_to_report(workspace):
    tool.begin(workspace, "web/clicks", "2026-04-01")
    tool.fail(workspace, "clicks", "2026-04-01")
    assert commands(tool.backfill(workspace, "2026-04-01")) == [
        f"evidence_tool dataset {step} web/clicks --partition 2026-04-01" for step in ("begin", "ready")
    ]


def test_freshness_comes_first_and_a_whole_table_after_the_days_that_it_reads(workspace, artifacts):
    artifacts.source("raw", []).model("orders", ["raw"]).model(
        "people", ["orders"], meta={"partitioned": False}
    )
    record(workspace, artifacts.build(partition="2026-04-01"), sources=artifacts.freshness({"raw": "error"}))
    assert commands(tool.backfill(workspace, "2026-04-01")) == [
        "dbt source freshness",
        "evidence_tool build --sources target/sources.json --partition 2026-04-01 -- --select orders "
        "source:raw.raw",
        "evidence_tool build --sources target/sources.json -- --select people",
    ]
