"""What Dagster is told, against a stand-in."""

import pytest

from evidence_tool.datasets import producers
from tests.publish.shop import DAY


@pytest.fixture(autouse=True)
def _target(shop, server):
    shop.target("dagster", server.url)


def reports(server):
    """Each check's name, result and severity, and the kind of each other event."""
    return [
        (
            request.json["check_name"].removeprefix("orders:"),
            request.json["passed"] or request.json["severity"],
        )
        if "check_name" in request.json
        else request.path.strip("/").removeprefix("report_asset_")
        for request in server.accepted
    ]


@pytest.mark.parametrize(
    ("statuses", "release", "unique", "row_count"),
    [
        ({}, True, True, True),
        ({"orders:unique": "warn"}, "WARN", "WARN", True),
        ({"orders:unique": None}, "WARN", "WARN", True),
        ({"orders:unique": "fail"}, "ERROR", "ERROR", True),
        (
            {"orders": "error", "orders:unique": "skipped", "orders:row_count": "skipped"},
            "ERROR",
            "WARN",
            "WARN",
        ),
        ({"orders:unique": None, "orders:row_count": None}, "ERROR", "WARN", "WARN"),
    ],
)
def test_only_what_passed_looks_passed(shop, server, statuses, release, unique, row_count):
    shop.build(DAY, statuses)
    shop.publish()
    checks = {("evidence_release", release), ("unique", unique), ("row_count", row_count)}
    assert set(reports(server)[:3]) == checks
    assert reports(server)[3:] == ([] if release == "ERROR" else ["materialization"])
    assert {request.json["partition"] for request in server.accepted} == {DAY}


def test_an_unverified_report_is_no_release_and_a_skip_takes_it_back(shop, server):
    shop.produce("crm/feed")
    shop.publish()
    producers.skip(shop.workspace, "feed", DAY)
    shop.publish()
    assert reports(server) == [("evidence_release", "WARN"), "materialization", ("evidence_release", "ERROR")]
    materialization = server.accepted[1].json
    assert (materialization["asset_key"], materialization["metadata"]["basis"]) == (
        ["crm", "feed"],
        "producer",
    )


def test_a_source_is_observed_and_not_materialized(shop, server):
    shop.artifacts.source("payments")
    shop.target("dagster", server.url, datasets="payments")
    shop.build()
    shop.publish()
    assert reports(server)[2:] == ["observation"]
    assert server.accepted[-1].json["asset_key"] == ["raw", "payments"]


@pytest.mark.parametrize(
    ("key", "spelt"),
    [
        ("2026-04-17T06", "2026-04-17-06:00"),
        ("2026-04", "2026-04-01"),
        ("region=a/b?c", "region=a/b?c"),
        (None, None),
    ],
)
def test_partitions_are_spelt_as_dagster_spells_them(shop, server, key, spelt):
    shop.build(key)
    shop.publish()
    assert {request.json["partition"] for request in server.accepted} == {spelt}


def test_a_deployments_path_token_and_names(shop, server, monkeypatch):
    monkeypatch.setenv("DAGSTER_TOKEN", "t0ken")
    shop.target("dagster", f"{server.url}/prod/", token_env="DAGSTER_TOKEN", names={"orders": "mart/orders?"})
    shop.build()
    shop.publish()
    last = server.accepted[-1]
    assert (last.path, last.json["asset_key"]) == ("/prod/report_asset_materialization/", ["mart", "orders?"])
    assert last.headers["Dagster-Cloud-Api-Token"] == "t0ken"
