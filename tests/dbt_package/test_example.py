"""The example shop on DuckDB."""

import json

import duckdb
import pytest

from evidence_tool import expected_range
from evidence_tool.common.partitions import expand
from tests.dbt_package.shop import ALL_DAYS, verify_fortnight
from tests.support.dbt import example_project


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return example_project(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def default_day(shop):
    return shop.dbt("build", "--warn-error")


@pytest.fixture(scope="module")
def manifest(shop, default_day):
    return json.loads((shop.folder / "target" / "manifest.json").read_bytes())


def test_the_default_day_passes_with_no_warning(default_day):
    assert default_day.code == 0, default_day.output
    assert "WARNING" not in default_day.output
    on_orders = {
        result.marker["kind"]: result.levels
        for name, result in default_day.results.items()
        if name.startswith("fct_orders") and result.marker
    }
    assert list(on_orders.values()) == [{"2026-04-17": "pass"}] * 5


def test_each_asset_has_an_owner_and_a_check_at_its_grain(default_day, manifest):
    nodes = manifest["nodes"].values()
    for asset in (node for node in nodes if node["resource_type"] in ("model", "seed")):
        meta = asset["config"]["meta"]
        tests = [node["name"] for node in nodes if node.get("attached_node") == asset["unique_id"]]
        assert meta["owner"] and asset["description"] and tests, asset["name"]
        if asset["resource_type"] == "model" and meta.get("partitioned", True):
            markers = [default_day.results[name].marker for name in tests]
            assert any(marker and marker["scope"] == "partition" for marker in markers), asset["name"]


def test_there_is_a_metric_of_each_type(manifest):
    types = {metric["type"] for metric in manifest["metrics"].values()}
    assert types == {"simple", "ratio", "derived", "cumulative", "conversion"}


def daily_counts(shop, table, column):
    with duckdb.connect(shop.folder / "shop.duckdb") as database:
        return dict(database.execute(f"select {column}::text, count(*) from {table} group by 1").fetchall())


def unusual_days(counts):
    ranges = {day: usual for day in counts if (usual := expected_range(counts, day))}
    assert set(expand(ALL_DAYS)[14:]) == set(ranges)
    return {day: (low, high) for day, (low, high) in ranges.items() if not low <= counts[day] <= high}


def test_learned_ranges_flag_the_drop_and_no_ordinary_day(shop, default_day):
    unusual = unusual_days(daily_counts(shop, "fct_orders", "order_date"))
    # The second fails a check as well.
    assert set(unusual) == {"2026-04-02", "2026-04-18"}
    assert unusual["2026-04-02"] == (19, 32)
    assert not unusual_days(daily_counts(shop, "fct_refunds", "refund_date"))
    assert not unusual_days(daily_counts(shop, "daily_revenue", "revenue_date"))


def test_the_late_batch_restates_one_day_and_fails_no_check(shop, default_day):
    before = daily_counts(shop, "fct_orders", "order_date")
    late = "{partition_key: 2026-04-15, late_batch: true}"
    run = shop.dbt("build", "--warn-error", "--select", "stg_orders+", "stg_load_manifest", "--vars", late)
    assert run.code == 0, run.output
    after = daily_counts(shop, "fct_orders", "order_date")
    assert before["2026-04-15"] == 25 and after == before | {"2026-04-15": 28}
    assert "2026-04-15" not in unusual_days(after)


def test_a_rerun_of_all_days_finds_exactly_the_faults_of_the_fortnight(shop, default_day):
    days = ("--vars", f"partition_key: {ALL_DAYS}")
    assert shop.dbt("build", "--exclude-resource-type", "test", *days).code == 0
    verify_fortnight(shop.dbt("test", *days))


def test_a_bad_day_reloads_only_itself_and_stops_the_mart(shop, default_day):
    def query(sql):
        with duckdb.connect(shop.folder / "shop.duckdb") as database:
            return database.execute(sql).fetchall()

    query("update fct_orders set channel = 'stale'")
    # Unquoted, the key reaches the macros as a date.
    run = shop.dbt("build", "--select", "fct_orders+", "--vars", "partition_key: 2026-04-07")
    assert run.named("fail") == {"fct_orders_matches_manifest"}
    assert run.results["daily_revenue"].status == "skipped"
    fresh = "select cast(order_date as text), count(*) from fct_orders where channel <> 'stale' group by 1"
    assert query(fresh) == [("2026-04-07", 22)]
