"""Recalls, the metrics and exposures that they shut, and the answers of the past."""

import shutil
from datetime import timedelta

import pytest

import evidence_tool as tool
from tests.datasets.jobs import MON, THU, TUE, WED, WEEK, plain
from tests.support.fixtures import configure

TUESDAY_SHUT, ALL_OPEN = "release blocked release", "release release release"


def with_readers(manifest):
    """A metric on `total`, a dashboard on that metric, and a feed on `orders`."""
    manifest["semantic_models"] = {
        "semantic_model.shop.totals": {
            "name": "totals",
            "node_relation": {"database": "db", "schema_name": "main", "alias": "total"},
            "depends_on": {"nodes": ["model.shop.total"]},
            "dimensions": [{"name": "day", "type": "time"}],
            "measures": [{"name": "amount", "agg": "sum"}],
        }
    }
    revenue = {"name": "revenue", "type": "simple", "type_params": {"measure": {"name": "amount"}}}
    manifest["metrics"] = {"metric.shop.revenue": revenue}
    manifest["exposures"] = {
        f"exposure.shop.{name}": {"name": name, "depends_on": {"nodes": [parent]}}
        for name, parent in (("board", "metric.shop.revenue"), ("feed", "model.shop.orders"))
    }


@pytest.fixture
def week(days):
    days.edit_manifest = with_readers
    days.build(WEEK)
    shutil.rmtree(days.project.folder)  # no answer needs dbt's files
    return days


def test_a_recall_says_what_it_shuts_who_used_it_and_how_to_rebuild_it(week):
    configure(week.workspace, consumers={"invoices": {"needs": "total", "command": ["true"]}})
    tool.dispatch(week.workspace)
    recalled = week.recall("raw", TUE)
    assert recalled.descendants == {"model.shop.orders": [TUE], "model.shop.total": [TUE]}
    assert (recalled.metrics, recalled.exposures) == (["revenue"], ["board", "feed"])
    assert [(trigger.consumer, trigger.partition) for trigger in recalled.consumed_by] == [("invoices", TUE)]
    names = ("raw", "total", "metric:revenue", "exposure:board", "exposure:feed")
    assert {week.verdicts(name) for name in names} == {TUESDAY_SHUT}
    assert [told.usable for told in tool.trust(week.workspace, partition=WEEK)] == [True, False, True]
    week.follow(recalled.commands)
    assert {week.verdicts(name) for name in names} == {ALL_OPEN}
    assert [trigger.partition for trigger in tool.dispatch(week.workspace).triggers] == [TUE]


def test_only_a_build_for_the_day_ends_a_recall_and_descendants_need_their_own(week):
    week.recall("orders", TUE)
    week.test(TUE)
    week.build(THU)
    week.build(None, "orders")
    assert week.says("orders", TUE).startswith("blocked recalled")
    week.build(f"{TUE}..{WED}", "orders")
    assert (week.says("orders", TUE), week.says("total", TUE)) == ("release", "blocked upstream_failed")


def test_a_reload_ends_a_recall_of_a_source_and_frees_no_descendant(week):
    week.recall("raw", TUE)
    week.load("raw", TUE)
    assert (week.verdicts("raw", TUE), week.verdicts("orders")) == ("note", TUESDAY_SHUT)


def test_a_lift_frees_the_descendants_too(week):
    week.recall("raw", TUE)
    assert list(week.recall("raw", TUE, lift=True).descendants) == ["model.shop.orders", "model.shop.total"]
    assert week.verdicts("exposure:board") == ALL_OPEN
    with pytest.raises(tool.EvidenceError, match="no recall"):
        week.recall("raw", MON, lift=True)


@pytest.mark.parametrize("name", ["exposure:board", "metric:revenue"])
def test_explaining_a_reader_names_the_root_and_its_commands_open_it(week, name):
    week.test(TUE, "orders", {"orders:row_count": "fail"})
    told = tool.explain(week.workspace, name, TUE)
    assert [cause.asset for cause in told.upstream] == ["model.shop.orders"]
    assert plain(told.commands) == [f"build --partition {TUE} -- --select orders total"]
    week.follow(told.commands)
    assert week.verdicts(name) == ALL_OPEN


@pytest.mark.parametrize(("name", "hint"), [("exposure:bord", "board"), ("metric:revenu", "revenue")])
def test_a_misspelt_reader_is_a_no_with_a_hint(week, name, hint):
    (answer,) = tool.gate(week.workspace, name, MON)
    assert (answer.usable, answer.verdict, hint in answer.reason) == (False, "unknown", True)


def test_each_command_answers_as_of_a_time(week):
    workspace, before = week.workspace, week.clock.now()
    week.recall("raw", TUE)
    during = week.clock.now()
    week.recall("raw", TUE, lift=True)

    def verdicts(moment):
        report = tool.report(workspace, TUE, as_of=moment)
        return {
            week.verdicts("total", TUE, as_of=moment),
            week.verdicts("exposure:board", TUE, as_of=moment),
            tool.explain(workspace, "total", TUE, as_of=moment).answer.verdict,
            tool.trust(workspace, partition=TUE, as_of=moment)[0].verdict,
            next(row.cells[0].verdict for row in report.assets if row.name == "total"),
        }

    assert [verdicts(moment) for moment in (before, during, None)] == [{"release"}, {"blocked"}, {"release"}]
    assert week.verdicts("total", TUE, as_of=before - timedelta(minutes=1)) == "unknown"  # run, not recorded
    with pytest.raises(tool.EvidenceError, match="future"):
        verdicts(week.clock.now() + timedelta(hours=1))


def test_the_past_has_the_policy_of_its_time(jobs):
    jobs.project.model("orders", tests=[])
    jobs.build(MON)
    lenient = jobs.clock.now()
    configure(
        jobs.workspace, policy=[{"match": {"name": "orders"}, "effects": {"no_checks_defined": "block"}}]
    )
    jobs.build(TUE)
    assert (jobs.verdicts("orders", MON, as_of=lenient), jobs.verdicts("orders", MON)) == ("note", "blocked")
