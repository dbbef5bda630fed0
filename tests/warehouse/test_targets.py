"""What promotion refuses to write."""

import duckdb
import pytest
from msgspec.structs import replace

from evidence_tool.common.errors import EvidenceError
from evidence_tool.warehouse.places import Partitioning
from evidence_tool.warehouse.promotion import PromotionRequest, plan_promotions
from evidence_tool.warehouse.status import StatusTable, write_status
from tests.warehouse.harness import Site

ODD_SCHEMA = "Live -- {{ 1 }} %s 北京"


@pytest.fixture(scope="module")
def site(duckdb_engine, tmp_path_factory):
    project = duckdb_engine.project(tmp_path_factory.mktemp("targets"))
    sources = [{"name": "raw", "tables": [{"name": "ORDERS"}, {"name": "evidence_status"}]}]
    project.write("models/raw.yml", {"sources": sources})
    return Site(project).build(
        {
            "orders": "select 1 as id",
            "namesake": "{{ config(schema='other', alias='orders') }} select 2 as id",
            "evidence_status": "select 1 as id",
        }
    )


def request(site, name, schema, **settings):
    return PromotionRequest(site.assets[name].id, site.assets[name].relation, schema, **settings)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ([("orders", "live"), ("namesake", "also_live")], ["user.live.orders", "user.also_live.orders"]),
        ([("orders", "live"), ("namesake", "LIVE")], ["target_shared"] * 2),
        ([("evidence_status", "live")], ["target_shared"]),
        *(([("orders", schema)], ["target_in_project"]) for schema in ("main", "Main_Other", "raw")),
        *(([("orders", schema)], ["unusable_name"]) for schema in ("", "a.b", 'a"b', "a'b", "a\nb", "a ")),
    ],
)
def test_a_dry_run_gives_each_target_or_its_refusal(site, wanted, expected):
    planned = plan_promotions(site.project.folder / "target", [request(site, *asked) for asked in wanted])
    assert [getattr(target, "cause", None) or target.relation for target in planned] == expected


@pytest.mark.parametrize(
    "keys",
    [{"remove": ["2026-04-01..2026-04-02"]}, {"remove": ["2026-04-01"], "copy": {"2026-04-01": "0" * 16}}],
)
def test_keys_must_be_single_and_for_one_purpose(site, keys):
    with pytest.raises(EvidenceError, match="single keys"):
        plan_promotions(
            site.project.folder / "target",
            [request(site, "orders", "live", partitioning=Partitioning("d"), **keys)],
        )


@pytest.mark.integration
def test_a_copy_belongs_to_the_asset_that_made_it_and_an_odd_schema_stays_a_name(site, duckdb_engine):
    profiles = site.profile({name: site.request(name) for name in ("orders", "namesake")})
    first, second = (site.promotion(name, profiles[name], ["unpartitioned"], ODD_SCHEMA) for name in profiles)
    site.promote({"first": first})
    results = site.promote({"second": second, "refused": replace(first, schema="main")})
    assert [result.cause for result in results.values()] == ["target_shared", "target_in_project"]
    statuses = write_status(site.connect(), [StatusTable("raw", []), StatusTable(ODD_SCHEMA, [])])
    assert (statuses[0].cause, statuses[1]) == ("target_in_project", None)

    with duckdb.connect(duckdb_engine.output["path"]) as database:
        assert database.sql(f'select id from "{ODD_SCHEMA}".orders').fetchall() == [(1,)]
        assert database.sql(f'select count(*) from "{ODD_SCHEMA}".evidence_status').fetchall() == [(0,)]
