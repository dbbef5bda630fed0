"""What profiles make of versions, with a warehouse in a dict."""

import pytest

import evidence_tool as tool
from evidence_tool.common import partitions
from evidence_tool.runs.retesting import plan_retests
from evidence_tool.store.view import reading
from tests.support.ledger import ask
from tests.support.profiles import ProfiledShop

FIRST, SECOND, THIRD = DAYS = ["2026-04-15", "2026-04-16", "2026-04-17"]
TWO, ALL = f"{FIRST}..{SECOND}", f"{FIRST}..{THIRD}"
CHECKED = ["unique", "row_count"]


@pytest.fixture
def shop(workspace, artifacts):
    shop = ProfiledShop(workspace, artifacts)
    shop.rows = {name: {day: [1, 2] for day in DAYS} for name in ("orders", "total", "shown")}
    yield shop
    assert tool.verify(workspace).problems == []


def ready_events(shop, name):
    return [event.partition for event in tool.list_events(shop.workspace, name) if event.type == "READY"]


def test_a_whole_rebuild_keeps_unchanged_days_and_shuts_changed_ones_until_they_are_checked(shop):
    shop.artifacts.model("orders", tests=CHECKED)
    shop.build(TWO)
    shop.rows["orders"][SECOND] = []
    shop.build(THIRD)
    assert [shop.says("orders", day) for day in DAYS] == [
        "release",
        "blocked changed_since_checked",
        "release",
    ]
    told = tool.explain(shop.workspace, "orders", SECOND)
    assert (told.restated.startswith("restated from 2 to 0 rows"), told.next_command[1]) == (True, "recheck")
    shop.test(SECOND)
    assert shop.says("orders", SECOND) == "release"
    assert sorted(ready_events(shop, "orders")) == [FIRST, SECOND, SECOND, THIRD]


@pytest.mark.parametrize("kind", ["daily", "model"])
@pytest.mark.parametrize("tests", [CHECKED, ["unique"]])
def test_the_same_rows_again_are_no_news_and_need_no_checks(shop, kind, tests):
    getattr(shop.artifacts, kind)("orders", tests=tests)
    shop.build(FIRST)
    shop.build(FIRST, command="run")
    assert (shop.says("orders", FIRST), ready_events(shop, "orders")) == ("release", [FIRST])
    shop.rows["orders"][FIRST] = [1, 3]
    shop.build(FIRST, command="run")
    assert not ask(shop.workspace, "orders", FIRST).usable
    shop.test(FIRST)
    assert (shop.says("orders", FIRST), ready_events(shop, "orders")) == ("release", [FIRST, FIRST])


def test_a_change_by_hand_shuts_the_day_and_its_views_and_marks_what_was_built_from_it(shop):
    shop.artifacts.daily("orders", tests=CHECKED).daily("total", ["orders"], tests=CHECKED)
    shop.artifacts.model("shown", ["orders"], tests=CHECKED, materialized="view")
    shop.policy({"match": {"name": "shown"}, "profile": False})
    shop.build(TWO)
    shop.rows["orders"][SECOND] = [2, 4]
    shop.look("orders")
    assert [shop.says(name, FIRST) for name in ("orders", "total", "shown")] == ["release"] * 3
    assert [shop.says(name, SECOND) for name in ("orders", "total", "shown")] == [
        "blocked changed_since_checked",
        "note upstream_changed",
        "blocked checks_not_run",
    ]
    shop.test(SECOND)
    assert tool.explain(shop.workspace, "total", SECOND).next_command[-1] == "total"
    shop.build(SECOND)
    assert [shop.says(name, SECOND) for name in ("orders", "total", "shown")] == ["release"] * 3


def test_rows_that_changed_unseen_and_then_fail_block_what_may_have_read_them(shop):
    shop.artifacts.daily("orders", tests=CHECKED).daily("total", ["orders"], tests=CHECKED)
    shop.build(FIRST)
    shop.rows["orders"][FIRST] = [1]
    shop.build(FIRST, dict.fromkeys(["orders", "orders:unique", "orders:row_count"]), profiled=False)
    shop.look("orders", FIRST)
    shop.test(FIRST, {"orders:row_count": "fail"})
    assert shop.says("total", FIRST) == "blocked upstream_failed"


def test_a_table_with_no_partitions_that_is_changed_by_hand_is_shut_for_every_key(shop):
    shop.artifacts.model("orders")
    shop.build(FIRST)
    shop.build(SECOND)
    shop.rows["orders"][FIRST] = [9]
    shop.look("orders")
    assert {shop.says("orders", key) for key in (FIRST, SECOND, None)} == {"blocked changed_since_checked"}
    shop.test(SECOND)
    assert {shop.says("orders", key) for key in (FIRST, SECOND, None)} == {"release"}


@pytest.mark.parametrize("keyed", [True, False])
def test_a_dimension_that_grows_each_night_marks_no_history_and_no_state_grows(shop, keyed):
    shop.artifacts.model("shown").model("orders", ["shown"], materialized="incremental")
    shop.artifacts.daily("total", ["shown"], tests=CHECKED)
    days = partitions.expand("2026-04-01..2026-04-06")
    for number, day in enumerate(days):
        shop.rows["shown"][day] = shop.rows["orders"][day] = [number]
        shop.build(day if keyed else None)
    keys = days if keyed else [None]
    assert {shop.says("orders", key) for key in keys} == {"release"}
    assert not keyed or {shop.says("total", key) for key in keys} == {"release"}
    with reading(shop.workspace) as view:
        assert len(view.evaluator.knowledge.state("model.shop.orders").taints) <= 2


def test_a_source_that_changed_counts_as_checked_only_by_checks_after_its_profile(shop):
    shop.artifacts.source("orders", tests=CHECKED)
    shop.build(FIRST)
    shop.rows["orders"][FIRST] = [1, 2, 3]
    shop.build(FIRST)
    assert shop.says("orders", FIRST) == "blocked changed_since_checked"
    shop.test(FIRST)
    assert shop.says("orders", FIRST) == "release"


def test_a_waiver_and_a_recall_are_of_the_rows_and_not_of_the_build(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    failing = {"orders:row_count": "fail"}
    shop.build(FIRST, failing)
    shop.build(SECOND)
    tool.waive(shop.workspace, "orders", FIRST, by="ops", reason="a holiday")
    tool.recall(shop.workspace, "orders", SECOND, reason="cents")
    shop.build(FIRST, failing)
    shop.build(SECOND)
    assert [ask(shop.workspace, "orders", day).verdict for day in (FIRST, SECOND)] == ["waived", "blocked"]
    shop.rows["orders"] |= {FIRST: [7], SECOND: [8]}
    shop.build(FIRST, failing)
    shop.build(SECOND)
    assert [ask(shop.workspace, "orders", day).verdict for day in (FIRST, SECOND)] == ["blocked", "release"]


def test_a_changed_fingerprint_confirms_the_rebuild_of_a_model_whose_changes_are_unknown(shop):
    shop.artifacts.daily("orders", tests=CHECKED).model(
        "total", ["orders"], CHECKED, materialized="incremental"
    )
    shop.build(TWO)
    tool.recall(shop.workspace, "orders", TWO, reason="cents")
    shop.rows["orders"] |= {FIRST: [7], SECOND: [8]}
    shop.rows["total"][FIRST] = [7]
    shop.build(TWO)
    assert [shop.says("total", day) for day in (FIRST, SECOND)] == ["release", "note rebuild_unconfirmed"]


def test_fingerprints_of_another_engine_version_show_no_change_but_row_counts_do(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.build(TWO)
    shop.engine_version = "2"
    shop.rows["orders"] |= {FIRST: [5, 6], SECOND: [5]}
    shop.look("orders")
    assert [shop.says("orders", day) for day in (FIRST, SECOND)] == [
        "release",
        "blocked changed_since_checked",
    ]


def test_a_failed_profile_is_a_note_on_that_asset_alone_until_one_succeeds(shop):
    shop.artifacts.daily("orders", tests=CHECKED).daily("total", tests=CHECKED)
    kept = shop.rows.pop("orders")
    shop.build(FIRST)
    assert [shop.says(name, FIRST) for name in ("orders", "total")] == ["note profile_failed", "release"]
    shop.rows["orders"] = kept
    shop.look("orders")
    assert [shop.says("orders", day) for day in (FIRST, SECOND)] == ["release", "unknown no evidence"]


def test_the_first_profile_reads_enough_to_learn_from_and_later_ones_the_lookback(shop):
    shop.artifacts.daily("orders", tests=CHECKED).model("total", ["orders"], CHECKED)
    shop.policy({"profile": {"lookback": 2, "exclude": "loaded_at"}})
    shop.build(SECOND)
    assert len(shop.requests["orders"].keys) == 113
    shop.build(THIRD)
    assert (sorted(shop.requests["orders"].keys), shop.requests["orders"].exclude) == (DAYS, ("loaded_at",))
    assert [shop.requests[name].every_partition for name in ("orders", "total")] == [False, True]


@pytest.mark.parametrize(
    ("rows", "rule", "expected"),
    [
        (list(range(100)), {}, "release"),
        (list(range(40)), {}, "note unusual_volume"),
        ([None] * 30 + list(range(70)), {}, "note unusual_null_rate"),
        (list(range(40)), {"effects": {"unusual_volume": "block"}}, "blocked unusual_volume"),
        (list(range(40)), {"profile": {"except_dates": ["2026/4/17"]}}, "note no_checks_defined"),
    ],
)
def test_learned_ranges_are_checks_with_no_yaml(shop, rows, rule, expected):
    shop.artifacts.model("orders", tests=[], event_time="day")
    shop.policy(rule)
    shop.rows["orders"] = {day: list(range(100)) for day in partitions.expand("2026-03-01..2026-04-16")}
    shop.rows["orders"][THIRD] = rows
    generated = shop.build(THIRD)
    assert (shop.says("orders", THIRD), generated.assets[0].output_row_count) == (expected, len(rows))
    assert all(found.valid for found in tool.validate([generated.folder]))
    if "volume" in expected:
        assert "40 rows (expected 77 to 130)" in ask(shop.workspace, "orders", THIRD).reason


def test_an_unusual_day_that_policy_fails_blocks_its_readers_until_it_is_excepted(shop):
    shop.artifacts.daily("orders", tests=CHECKED).daily("total", ["orders"], tests=CHECKED)
    shop.policy({"effects": {"unusual_volume": "fail"}})
    shop.rows["orders"] |= {day: list(range(100)) for day in partitions.expand("2026-03-01..2026-04-16")}
    shop.build(THIRD)
    assert shop.says("total", THIRD) == "blocked upstream_failed"
    shop.policy({"effects": {"unusual_volume": "fail"}, "profile": {"except_dates": THIRD}})
    shop.test(THIRD)
    shop.look("orders", THIRD)
    assert [shop.says(name, THIRD) for name in ("orders", "total")] == ["release", "release"]


def test_a_whole_table_is_judged_by_its_earlier_runs(shop):
    shop.artifacts.model("orders")
    for night in range(10):
        shop.rows["orders"] = {FIRST: list(range(1000 + 20 * night))}
        shop.workspace.clock.advance(hours=23)
        shop.build()
        assert shop.says("orders") == "release"
    shop.rows["orders"] = {FIRST: list(range(600))}
    shop.build()
    assert shop.says("orders") == "note unusual_volume"


def test_retests_share_a_start_of_dbt_only_across_partitions_that_have_evidence():
    due = {"a": [FIRST, THIRD], "b": [SECOND], "c": ["unpartitioned"]}
    assert plan_retests(due, {"a": DAYS, "b": DAYS, "c": []}) == [(DAYS, ["a", "b"]), ([], ["c"])]
    apart = plan_retests(due, {"a": [FIRST, THIRD], "b": [SECOND], "c": []})
    assert [retest.keys for retest in apart] == [[FIRST], [SECOND], [THIRD], []]


@pytest.mark.parametrize("found_by", ["recall", "row_count", "unique"])
@pytest.mark.parametrize("whole", [False, True])
def test_a_fault_found_after_a_rebuild_with_the_same_rows_reaches_who_read_them_before(shop, found_by, whole):
    (shop.artifacts.model if whole else shop.artifacts.daily)("orders", tests=CHECKED).daily(
        "total", ["orders"]
    )
    shop.build(FIRST)
    shop.build(FIRST, {"total": None}, command="run")
    if found_by == "recall":
        tool.recall(shop.workspace, "orders", FIRST, by="ana", reason="wrong prices")
    else:
        shop.test(FIRST, {f"orders:{found_by}": "fail"})
    assert shop.says("total", FIRST) == "blocked upstream_failed"


@pytest.mark.parametrize(("built", "asked"), [("2026-04", FIRST), ("2026-04-01..2026-04-30", "2026-04")])
def test_a_change_is_seen_whichever_grain_is_asked_about(shop, built, asked):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.build(built)
    shop.rows["orders"][FIRST] = [9, 9]
    shop.look("orders", asked)
    assert not ask(shop.workspace, "orders", asked).usable
    shop.test(built)
    assert shop.says("orders", asked) == "release"


def test_a_restated_day_shuts_the_month_that_was_checked_as_a_whole(shop):
    shop.artifacts.model("orders", tests=CHECKED)
    shop.build("2026-04")
    shop.build("2026-05-01")
    shop.rows["orders"][FIRST] = [9, 9]
    shop.look("orders", FIRST)
    assert [ask(shop.workspace, "orders", key).usable for key in (FIRST, SECOND, "2026-04")] == [
        False,
        True,
        False,
    ]


def test_a_later_profile_overtakes_only_the_partitions_that_it_read(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.build(TWO)
    shop.rows["orders"][FIRST] = [9, 9]
    slow = shop.take("orders", TWO)
    shop.rows["orders"][SECOND] = [8, 8]
    shop.look("orders", SECOND)
    shop.test(SECOND)
    shop.record(slow)
    assert [shop.says("orders", day) for day in (FIRST, SECOND)] == [
        "blocked changed_since_checked",
        "release",
    ]


def test_last_nights_tests_do_not_vouch_for_a_change_that_is_found_later(shop):
    shop.artifacts.model("orders", materialized="incremental", event_time="day")
    shop.policy({"profile": {"lookback": 0}})
    shop.build(FIRST)
    shop.build(SECOND)
    shop.rows["orders"][FIRST] = [9, 9]
    shop.look("orders", FIRST)
    assert shop.says("orders", FIRST) == "blocked changed_since_checked"


@pytest.mark.parametrize("tests", [CHECKED, ["unique"]])
def test_a_column_that_no_build_on_record_added_is_a_change_and_an_exclusion_is_none(shop, tests):
    shop.artifacts.model("orders", tests=tests)
    shop.columns |= {"loaded_at": "date"}
    shop.build(FIRST)
    shop.policy({"profile": {"exclude": "LOADED_AT"}})
    shop.test(FIRST)
    shop.columns, shop.rows["orders"][FIRST] = {"value": "int"}, [5, 6]
    shop.look("orders")
    assert shop.says("orders", FIRST) == "release"
    shop.columns, shop.rows["orders"][FIRST] = {"value": "int", "more": "int"}, [7, 8]
    shop.look("orders")
    assert shop.says("orders", FIRST) == "blocked changed_since_checked"


def test_a_column_that_tonights_build_adds_restates_no_earlier_day(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.policy({"profile": {"lookback": 1}})
    shop.build(TWO)
    shop.columns, shop.rows["orders"] = {"value": "int", "more": "int"}, {day: [7, 8] for day in DAYS}
    shop.build(THIRD)
    shop.look("orders")
    assert {shop.says("orders", day) for day in DAYS} == {"release"}


def test_a_new_partition_column_restates_nothing(shop):
    shop.artifacts.model("orders").daily("total", ["orders"], tests=CHECKED)
    shop.build(FIRST)
    shop.policy({"partition_column": "day"})
    shop.build(SECOND)
    assert (tool.explain(shop.workspace, "orders", FIRST).restated, shop.says("total", FIRST)) == (
        None,
        "release",
    )


def test_recalled_rows_that_come_back_are_recalled_again(shop):
    shop.artifacts.daily("orders", tests=CHECKED).model("total")
    shop.build(FIRST)
    for name in ("orders", "total"):
        tool.recall(shop.workspace, name, FIRST, reason="cents")
    for rows, expected in (([7], "release"), ([1, 2], "blocked recalled"), ([7], "release")):
        shop.rows["orders"][FIRST] = shop.rows["total"][FIRST] = rows
        shop.build(FIRST)
        assert [shop.says(name, FIRST) for name in ("orders", "total")] == [expected] * 2


def test_rows_that_failed_and_come_back_do_not_get_the_pass_of_those_in_between(shop):
    shop.artifacts.model("orders", tests=CHECKED)
    shop.build(FIRST, {"orders:row_count": "fail"})
    shop.build(FIRST, profiled=False)
    shop.build(SECOND)
    assert shop.says("orders", FIRST) == "blocked changed_since_checked"
    shop.test(FIRST)
    shop.build(THIRD)
    assert shop.says("orders", FIRST) == "release"


@pytest.mark.parametrize("next_night", ["pass", "fail"])
def test_what_read_waived_rows_stays_waived_when_those_are_replaced(shop, next_night):
    shop.artifacts.model("orders").daily("total", ["orders"], tests=CHECKED)
    shop.build(FIRST, {"orders:unique": "fail"})
    tool.waive(shop.workspace, "orders", FIRST, by="ops", reason="one twin")
    shop.rows["orders"][SECOND] = [7]
    shop.build(SECOND, {"orders:unique": next_night})
    later = "release" if next_night == "pass" else "blocked"
    asked = [("total", FIRST), ("total", SECOND), ("orders", SECOND)]
    assert [ask(shop.workspace, *slot).verdict for slot in asked] == ["waived", later, later]


def test_a_failed_profile_is_forgotten_when_policy_no_longer_asks_for_one(shop):
    shop.artifacts.model("missing")
    shop.build(FIRST)
    shop.policy({"profile": False})
    shop.build(SECOND)
    assert shop.says("missing", SECOND) == "release"


def test_a_failed_profile_of_a_model_with_no_partition_column_ends_with_the_next(shop):
    shop.artifacts.daily("late")
    shop.build(FIRST)
    shop.rows["late"] = {FIRST: [1]}
    shop.look("late", FIRST)
    assert shop.says("late", FIRST) == "release"


def test_a_source_that_is_no_longer_profiled_is_judged_by_its_new_runs(shop):
    shop.artifacts.source("orders")
    for rows in (*range(100, 108), 5):
        shop.rows["orders"] = {FIRST: list(range(rows))}
        shop.build()
        shop.test()
    assert shop.says("orders") == "note unusual_volume"
    shop.policy({"profile": False})
    shop.build()
    before = len(ready_events(shop, "orders"))
    shop.build()
    assert (shop.says("orders"), len(ready_events(shop, "orders"))) == ("release", before + 1)


def test_an_unusual_table_that_policy_fails_blocks_its_readers_in_a_run_with_no_partition(shop):
    shop.artifacts.model("orders", event_time="day").model("total", ["orders"])
    shop.policy({"effects": {"unusual_volume": "fail"}})
    for rows in (*range(100, 108), 5):
        shop.rows["orders"] = {FIRST: list(range(rows))}
        shop.build()
    assert shop.says("total") == "blocked upstream_failed"
    shop.policy({"effects": {"unusual_volume": "fail"}, "profile": False})
    shop.build()
    assert [shop.says(name) for name in ("orders", "total")] == ["release"] * 2


def test_a_second_backfill_by_month_does_not_restate_the_days_that_were_built_in_between(shop):
    shop.artifacts.daily("orders", tests=CHECKED).daily("total", ["orders"], tests=CHECKED)
    shop.build("2026-04")
    shop.rows["orders"][SECOND] = [9, 9]
    shop.build(SECOND)
    shop.build("2026-05")
    assert {shop.says(name, day) for name in ("orders", "total") for day in DAYS} == {"release"}
