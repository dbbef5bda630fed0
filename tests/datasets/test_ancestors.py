"""How a failure reaches what was built from it, and no further."""

import pytest

import evidence_tool as tool
from tests.datasets.jobs import MON, THU, TUE, WED, WEEK
from tests.support.fixtures import configure

BLOCKED = "blocked upstream_failed"


def test_a_failure_found_after_the_release_blocks_until_the_child_is_rebuilt_too(days):
    days.build(WEEK)
    days.test(TUE, "orders", {"orders:row_count": "fail"})
    assert days.verdicts("total") == "release blocked release"
    assert "orders" in tool.gate(days.workspace, "total", TUE)[0].reason
    days.build(TUE, "orders")
    assert (days.says("orders", TUE), days.says("total", TUE)) == ("release", BLOCKED)
    days.build(TUE, "total")
    assert days.says("total", TUE) == "release"


def test_a_later_bad_version_blocks_a_view_and_not_a_table(days):
    days.project.model("shown", ["orders"], [], materialized="view")
    days.build(MON)
    days.build(MON, "orders", {"orders:row_count": "fail"})
    assert (days.verdicts("total", MON), days.verdicts("shown", MON)) == ("release", "blocked")
    days.build(MON, "orders")
    assert days.says("shown", MON) == "note no_checks_defined"


@pytest.mark.parametrize("between", ["view", "ephemeral", "function"])
def test_a_failure_passes_through_what_holds_no_rows(jobs, between):
    project = jobs.project.model("rates").model("between", ["rates"], [], materialized=between)
    project.model("priced", ["between"])
    if between == "function":
        function = project.nodes.pop("between")
        project.nodes["priced"]["depends_on"]["nodes"] = ["function.shop.convert"]
        jobs.edit_manifest = lambda manifest: manifest.update(functions={"function.shop.convert": function})
    jobs.build(None, "rates", {"rates:unique": "fail"})
    jobs.build(None, "between priced")
    assert jobs.says("priced") == BLOCKED
    assert "rates" in tool.gate(jobs.workspace, "priced")[0].reason


def test_a_failure_reaches_what_a_consumer_made_and_a_fix_runs_it_again(days):
    export = {"needs": "orders", "produces": "lake/export", "command": ["true"]}
    configure(days.workspace, consumers={"export": export})
    days.build(f"{MON}..{TUE}")
    tool.dispatch(days.workspace)
    days.test(TUE, "orders", {"orders:row_count": "fail"})
    assert days.verdicts("lake/export", f"{MON}..{TUE}") == "note blocked"
    days.build(TUE, "orders")
    assert [trigger.partition for trigger in tool.dispatch(days.workspace).triggers] == [TUE]
    assert days.verdicts("lake/export", TUE) == "note"


def test_one_bad_night_of_a_source_blocks_only_what_read_it_since_its_last_pass(jobs):
    jobs.project.source("raw", []).model("staged", ["raw"], materialized="view").daily("orders", ["staged"])
    jobs.build(MON)
    jobs.run(TUE, "orders")
    jobs.test(TUE, statuses={"staged:unique": "fail"})
    assert jobs.verdicts("orders", f"{MON}..{TUE}") == "release blocked"
    jobs.build(WED)
    assert (jobs.says("staged", WED), jobs.verdicts("orders")) == ("release", "release blocked release")


@pytest.mark.parametrize(
    ("reads_back", "verdicts"),
    [
        (0, "release blocked release release"),
        (1, "release blocked blocked release"),
        ("all", "release blocked blocked blocked"),
    ],
)
def test_a_model_that_reads_back_is_blocked_on_later_days(days, reads_back, verdicts):
    days.project.daily("rolling", ["orders"], meta={"reads_back": reads_back})
    days.build(f"{MON}..{THU}", statuses={"orders:row_count": {TUE: "fail"}})
    assert days.verdicts("rolling", f"{MON}..{THU}") == verdicts


@pytest.mark.parametrize("ending", ["full refresh", "waiver"])
def test_an_incremental_model_may_have_kept_the_bad_rows(jobs, ending):
    jobs.project.model("orders").model("events", ["orders"], materialized="incremental")
    jobs.project.model("total", ["events"])
    jobs.build(statuses={"orders:unique": "fail"})
    jobs.build()
    jobs.build()
    assert {jobs.says("events"), jobs.says("total")} == {"note rebuild_unconfirmed"}
    if ending == "waiver":
        jobs.waive("events", "unpartitioned")
    else:
        jobs.follow(tool.explain(jobs.workspace, "total").commands)
    assert {jobs.says("events"), jobs.says("total")} == {"release"}


@pytest.mark.parametrize(("effect", "verdict"), [("note", "waived"), ("none", "release")])
def test_a_waiver_is_inherited_and_names_who_gave_it(days, effect, verdict):
    configure(days.workspace, policy=[{"match": {"name": "total"}, "effects": {"upstream_waived": effect}}])
    days.build(MON, statuses={"orders:row_count": "fail"})
    days.waive("orders", MON)
    (plain,), (strict,) = (tool.gate(days.workspace, "total", MON, strict=strict) for strict in (False, True))
    assert (plain.verdict, plain.usable, strict.usable) == (verdict, True, effect == "none")
    assert effect == "none" or "ana" in plain.reason


def test_a_parents_waiver_is_kept_though_the_child_has_one_in_the_same_words(days):
    days.build(MON, statuses={"orders:row_count": "fail"})
    days.waive("total", MON)
    days.waive("orders", MON)
    assert days.says("total", MON) == "waived upstream_waived"


def test_a_waiver_of_one_failed_load_does_not_cover_the_next(days):
    days.build(MON)
    tool.fail(days.workspace, "raw", MON)
    days.test(MON, "raw")
    days.waive("raw", MON)
    assert days.verdicts("raw", MON) == "waived"
    days.clock.advance(hours=1)
    tool.fail(days.workspace, "raw", MON)
    assert days.verdicts("raw", MON) == "blocked"


@pytest.mark.parametrize("found_by", ["recall", "test"])
@pytest.mark.parametrize(("tested", "partitioned"), [(True, True), (False, True), (False, False)])
def test_a_whole_table_rebuilt_for_an_earlier_day_has_read_the_later_one(jobs, found_by, tested, partitioned):
    """Monday's own build ran before Tuesday's rows came, but a backfill of Monday runs after."""
    jobs.project.source("raw", ["row_count"]).model("people", ["raw"], meta={"partitioned": partitioned})
    jobs.project.daily("orders", ["people"])
    jobs.build(MON)
    jobs.build(TUE, "raw" if tested else "people")
    jobs.build(MON, "raw people")
    if found_by == "recall":
        jobs.recall("raw", TUE)
    else:
        jobs.test(TUE, "raw", {"raw:row_count": "fail"})
    assert (jobs.verdicts("people", MON), jobs.verdicts("orders", MON)) == ("blocked", "release")
