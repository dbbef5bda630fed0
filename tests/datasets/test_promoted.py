"""The verdict of a promoted copy, as the working table moves on. No warehouse is needed for that."""

import pytest

import evidence_tool as tool
from evidence_tool.datasets.promoted import PromotedCopies
from evidence_tool.runs.promotion_plan import plan_for
from evidence_tool.store.transaction import transaction
from evidence_tool.verdict.facts import Promoted
from tests.support.ledger import ask
from tests.support.profiles import ProfiledShop

FIRST, SECOND = DAYS = ["2026-04-15", "2026-04-16"]
BOTH = f"{FIRST}..{SECOND}"
CHECKED, FAILING = ["unique", "row_count"], {"orders:row_count": "fail"}
PROMOTED = {"promote_to": "live", "withdraw": True}


class Shop(ProfiledShop):
    def plan(self, name, strict=False):
        with transaction(self.workspace) as ledger:
            return plan_for(ledger, PromotedCopies(ledger), ledger.require(name), [], strict)

    def promote(self, *names, planned=False):
        for name in names:
            plan = self.plan(name)
            self.workspace.clock.advance(seconds=1)
            fact = Promoted(
                at=self.workspace.clock.now(),
                asset=plan.definition.id,
                schema="live",
                planned=planned,
                copies=plan.copy,
                removed=tuple(plan.remove),
            )
            with transaction(self.workspace) as ledger:
                ledger.append([fact])

    def copy(self, name, key=FIRST):
        return ask(self.workspace, name, key, promoted=True).verdict


@pytest.fixture
def shop(workspace, artifacts):
    shop = Shop(workspace, artifacts)
    shop.policy(PROMOTED)
    shop.rows = {name: {day: [1, 2] for day in DAYS} for name in ("orders", "total")}
    yield shop
    assert tool.verify(workspace).problems == []


@pytest.mark.parametrize("config", [{"meta": {"builds_by_partition": True}}, {}, {"materialized": "table"}])
def test_a_failed_rerun_leaves_the_copy_good_and_behind(shop, config):
    shop.artifacts.model("orders", tests=CHECKED, **({"materialized": "incremental"} | config))
    shop.build(BOTH)
    assert shop.copy("orders") == "unknown"
    shop.promote("orders")
    shop.rows["orders"][FIRST] = [1]
    shop.build(FIRST, FAILING | {"orders:unique": "fail"})
    assert [shop.copy("orders", day) for day in DAYS] == ["release", "release"]
    assert tool.explain(shop.workspace, "orders", FIRST).promoted.behind
    plan = shop.plan("orders")
    assert (plan.copy, plan.remove, FIRST in plan.waiting) == ({}, {}, True)


def test_rows_found_bad_later_are_marked_and_withdrawn_with_what_was_built_from_them(shop):
    shop.artifacts.daily("orders", tests=CHECKED).daily("total", ["orders"], tests=CHECKED)
    shop.build(BOTH)
    shop.promote("orders", "total")
    shop.test(FIRST, FAILING)
    assert [shop.copy(name, day) for name in ("orders", "total") for day in DAYS] == [
        "blocked",
        "release",
    ] * 2
    assert [list(shop.plan(name).remove) for name in ("orders", "total")] == [[FIRST], [FIRST]]
    tool.waive(shop.workspace, "orders", FIRST, by="ops", reason="a holiday")
    assert ([shop.copy(name) for name in ("orders", "total")], shop.plan("total").remove) == (
        ["waived"] * 2,
        {},
    )


def test_a_recalled_copy_stays_bad_until_the_good_rows_are_promoted(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.build(FIRST)
    shop.promote("orders")
    commands = tool.recall(shop.workspace, "orders", FIRST, reason="cents").commands
    assert [command[1] for command in commands] == ["promote", "build", "promote"]
    shop.rows["orders"][FIRST] = [7]
    shop.build(FIRST)
    assert (shop.says("orders", FIRST), shop.copy("orders")) == ("release", "blocked")
    shop.promote("orders")
    assert shop.copy("orders") == "release"


def test_rows_that_a_killed_promotion_may_have_copied_count_against_the_copy(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.build(FIRST)
    shop.promote("orders")
    shop.rows["orders"][FIRST] = [7]
    shop.build(FIRST)
    shop.promote("orders", planned=True)
    shop.test(FIRST, FAILING)
    assert (shop.copy("orders"), shop.plan("orders").inspect) == ("blocked", [FIRST])


def test_a_whole_copy_answers_only_for_the_days_that_it_was_built_for(shop):
    shop.artifacts.model("orders")
    shop.build(FIRST)
    shop.promote("orders")
    shop.rows["orders"][SECOND] = [7]
    shop.build(SECOND)
    assert [shop.copy("orders", key) for key in (FIRST, SECOND, None)] == ["release", "unknown", "release"]
    assert list(shop.plan("orders").copy) == ["unpartitioned"]


def test_only_rows_that_the_checks_are_known_to_have_seen_are_copied(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.build(FIRST, profiled=False)
    shop.build(SECOND, {"orders:row_count": "warn"})
    assert (shop.plan("orders").unattested, list(shop.plan("orders").copy)) == ([FIRST], [SECOND])
    shop.test(FIRST)
    assert (list(shop.plan("orders", strict=True).copy), list(shop.plan("orders", True).waiting)) == (
        [FIRST],
        [SECOND],
    )


def test_a_copy_expires_and_is_not_withdrawn_for_that(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.policy(PROMOTED | {"ttl": "1d"})
    shop.build(FIRST)
    shop.promote("orders")
    shop.workspace.clock.advance(days=2)
    assert (shop.copy("orders"), shop.plan("orders").remove) == ("unknown", {})


@pytest.mark.parametrize("keys", [DAYS, ["region=emea", "region=apac"]])
def test_a_whole_table_whose_rows_stay_the_same_is_promoted_for_each_new_key(shop, keys):
    shop.artifacts.model("orders")
    for key in keys:
        shop.build(key)
        assert shop.copy("orders", key) == "unknown"
        shop.promote("orders")
        assert shop.copy("orders", key) == "release"
    shop.build(keys[-1])
    assert (shop.copy("orders", keys[0]), shop.plan("orders").copy) == ("release", {})


def test_a_hold_on_one_day_shows_in_a_whole_copy(shop):
    shop.artifacts.model("orders")
    shop.build(BOTH)
    shop.promote("orders")
    tool.skip(shop.workspace, "orders", FIRST, reason="under review")
    assert [shop.copy("orders", day) for day in DAYS] == ["blocked", "release"]


def test_a_fingerprint_that_was_made_in_another_way_is_not_taken_for_checked(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.build(f"{FIRST}..2026-04-17")
    shop.engine_version, shop.rows["orders"][FIRST] = "2", [5, 6]
    shop.look("orders", BOTH)
    plan = shop.plan("orders")
    assert (plan.unattested, list(plan.copy)) == ([FIRST, "2026-04-17"], [SECOND])


def test_a_loader_may_have_written_between_the_checks_of_a_view_and_its_first_profile(shop):
    shop.artifacts.source("orders").model("total", ["orders"], CHECKED, materialized="view")
    shop.build(FIRST)
    assert shop.plan("total").unattested == [FIRST]
    shop.test(FIRST)
    assert list(shop.plan("total").copy) == [FIRST]


def test_the_days_of_a_backfill_by_month_are_promoted_too(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.build("2026-03")
    shop.build(FIRST)
    plan = shop.plan("orders")
    assert (list(plan.copy), len(plan.unattested), plan.unattested[0]) == ([FIRST], 31, "2026-03-01")


def test_a_day_is_not_copied_by_the_fingerprint_of_one_of_its_hours(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.rows["orders"] = {f"{FIRST}T00": [1], f"{FIRST}T01": [2]}
    shop.build(FIRST)
    shop.promote("orders")
    shop.build(f"{FIRST}T00")
    assert (shop.plan("orders").copy, shop.plan("orders").unattested) == ({}, [FIRST])


def test_one_run_with_a_partition_does_not_stop_the_promotion_of_runs_with_none(shop):
    shop.artifacts.model("orders", event_time="day")
    shop.build(FIRST)
    shop.build()
    assert list(shop.plan("orders").copy) == ["unpartitioned"]


def test_waived_rows_are_not_withdrawn_because_a_rerun_fails(shop):
    shop.artifacts.daily("orders", tests=CHECKED)
    shop.build(FIRST, FAILING)
    tool.waive(shop.workspace, "orders", FIRST, by="ops", reason="a holiday")
    shop.promote("orders")
    shop.rows["orders"][FIRST] = [7]
    shop.build(FIRST, FAILING)
    assert (shop.says("orders", FIRST), shop.copy("orders")) == ("blocked check_failed", "waived")
