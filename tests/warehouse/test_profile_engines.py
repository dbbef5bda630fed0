"""One table of cases for profiles, on each engine, in one start of dbt."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from evidence_tool.common.partitions import period_at
from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.places import Partitioning
from evidence_tool.warehouse.profiles import PartitionProfile, Profile, combine
from tests.dbt_package import tables
from tests.warehouse.harness import Site
from tests.warehouse.values import table_of_values, values_of

BASE = [(1, "a", 10), (2, None, 20), (3, "c", 30)]
CHANGES = {
    "added": [*BASE, (4, "d", 40)],
    "all_null_added": [*BASE, (None, None, None)],
    "repeated": [*BASE, BASE[0]],
    "repeated_twice": [*BASE, BASE[0], BASE[0]],
    "removed": BASE[1:],
    "emptied": [BASE[0], (2, "", 20), BASE[2]],
    "traded_first": [(3, "a", 10), BASE[1], (1, "c", 30)],
    "traded_text": [(1, "c", 10), BASE[1], (3, "a", 30)],
    "traded_last": [(1, "a", 30), BASE[1], (3, "c", 10)],
    "traded_in_a_row": [(10, "a", 1), *BASE[1:]],
}
VERSIONS = (
    {"version": "text", "a": "int", "b": "text", "c": "int"},
    [
        (name, *row)
        for name, rows in ({"base": BASE, "shuffled": BASE[::-1]} | CHANGES).items()
        for row in rows
    ],
)
ODD_DAYS = ({"day": "text"}, [["2026-04-17"], ["20260417"], ["2026-04-31"], ["soon"], [""], [None]])
WIDE = 1000
NEW_YORK = "America/New_York"
# A column of `events`, with the grain and zone by which it is split.
CLOCKS = [
    *(
        (column, grain, zone)
        for column in ("as_timestamp", "as_timestamptz")
        for grain, zone in (
            ("hour", "UTC"),
            ("day", "UTC"),
            ("hour", NEW_YORK),
            ("day", "CET"),
            ("year", NEW_YORK),
        )
    ),
    *((column, "day", "UTC") for column in ("as_date", "as_day_text", "as_compact_text", "as_day_integer")),
    *((column, "hour", "UTC") for column in ("as_iso_text", "as_spaced_text", "as_hour_integer")),
    *(
        (column, "month", "UTC")
        for column in ("as_date", "as_month_text", "as_month_integer", "as_day_integer")
    ),
]
RANGES = {
    "hour": ["2026-03-08T01..2026-03-08T03", "2026-04-17T06", "2026-11-01T01"],
    "day": ["2026-04-17..2026-04-19", "2026-05-01"],
    "month": ["2026-04", "2026-06"],
    "year": ["2026"],
}


def requests(site):
    ask = site.request
    by_version, by_day = Partitioning("version", None), Partitioning("placed_on")
    found = {
        "types": ask("types", Partitioning("n", None), every_partition=True, exclude=["N"]),
        "versions": ask("versions", by_version, every_partition=True, exclude=["version"]),
        "wide": ask("wide", Partitioning("n", None), every_partition=True, exclude=["n"]),
        "orders": ask("orders", by_day, ["2026-04-01..2026-04-03"]),
        "all_orders": ask("orders", by_day, every_partition=True),
        "whole": ask("orders"),
        "view": ask("orders_view"),
        "source": ask("raw.landed"),
        "renamed": ask("renamed"),
        "seed": ask("rates"),
        "regions": ask(
            "orders", Partitioning("REGION", None), ["region=emea", "emea", "region=x", tables.AWKWARD]
        ),
        "all_regions": ask("orders", Partitioning("region", None, prefix="region="), every_partition=True),
        "stores": ask("orders", Partitioning("store", None), ["store=02"]),
        "odd_days": ask("odd_days", Partitioning("day"), every_partition=True),
        "names": ask("names", Partitioning("Placed On"), ["2026-04-01"]),
        "empty": ask("nothing"),
        "no_columns": ask("odd_days", exclude=["day"]),
        "gone": ask("raw.gone"),
        "no_column": ask("orders", Partitioning("nowhere"), every_partition=True),
        "no_hours": ask("orders", Partitioning("placed_on", "hour"), every_partition=True),
    }
    for clock in CLOCKS:
        others = [name for name in tables.SPELLINGS if name != clock[0]]
        found[clock, "all"] = ask("events", Partitioning(*clock), every_partition=True, exclude=others)
        found[clock, "some"] = ask("events", Partitioning(*clock), RANGES[clock[1]], exclude=others)
    return found


@pytest.fixture(
    scope="module",
    params=[
        "duckdb",
        *(pytest.param(name, marks=pytest.mark.integration) for name in ("postgres", "spark", "trino")),
    ],
)
def taken(request, tmp_path_factory):
    adapter, engine = request.param, request.getfixturevalue(f"{request.param}_engine")
    project = engine.project(tmp_path_factory.mktemp(adapter), models={"+materialized": "table"})
    project.write("seeds/rates.csv", "currency,rate\nEUR,1.5\nUSD,\n")
    sources = [{"name": "landed", "identifier": "orders"}, {"name": "gone"}]
    project.write(
        "models/raw.yml", {"sources": [{"name": "raw", "schema": "{{ target.schema }}", "tables": sources}]}
    )
    view = "{{ config(materialized='view') }}"
    wide = ", ".join(f"case when n = {n} then 1 end as c{n}" for n in range(1, WIDE))
    data = {"versions": VERSIONS, "orders": tables.ORDERS, "events": tables.EVENTS, "odd_days": ODD_DAYS}
    site = Site(project).build(
        {name: tables.select(table, adapter) for name, table in (data | {"names": tables.NAMES}).items()}
        | {
            # Spark's files hold only some of its types.
            "types": (view if adapter == "spark" else "") + table_of_values(adapter),
            "wide": f"select n, {wide} from (values (0), (1), (500), ({WIDE - 1})) as t (n)",
            "orders_view": view
            + "select shipped_on, customer, store, region, id, placed_on from {{ ref('orders') }}",
            "renamed": view
            + "select placed_on, id, region, store, customer as client, shipped_on from {{ ref('orders') }}",
            "nothing": "select * from {{ ref('orders') }} where 1 = 0",
        }
    )
    results = site.profile(requests(site))
    assert site.dbt.commands == ["test"]
    failures = {name: result for name, result in results.items() if isinstance(result, Failure)}
    assert set(failures) == {"gone", "no_column", "no_hours"}, "\n".join(
        {f"{failure.detail[:600]}": 0 for failure in failures.values()}
    )
    return results | {"adapter": adapter}


def rows(profile):
    return {key: part.rows for key, part in profile.partitions.items()}


def test_values_of_every_type_share_a_fingerprint_only_where_they_are_equal(taken):
    values = values_of(taken["adapter"])
    parts = taken["types"].partitions
    expected, found = defaultdict(set), defaultdict(set)
    for row, (column, group, sql) in enumerate([*values, (None, "null", "null")]):
        expected[group].add(sql + group)
        found[parts[str(row)].fingerprint].add(sql + group)
        assert set(taken["types"].columns) - set(parts[str(row)].nulls) == {column} - {None}, sql
    assert sorted(map(sorted, found.values())) == sorted(map(sorted, expected.values()))


def test_a_fingerprint_ignores_row_order_and_sees_each_change(taken):
    prints = {key: part.fingerprint for key, part in taken["versions"].partitions.items()}
    assert prints.pop("shuffled") == prints["base"]
    assert len(set(prints.values())) == len(CHANGES) + 1


def test_each_of_a_thousand_columns_counts(taken):
    parts = taken["wide"].partitions
    assert len({part.fingerprint for part in parts.values()}) == 4
    assert set(taken["wide"].columns) - set(parts["999"].nulls) == {"c999"}
    assert len(parts["0"].nulls) == WIDE - 1


def test_a_range_gives_rows_and_nulls_and_its_empty_partitions(taken):
    profile = taken["orders"]
    assert rows(profile) == {"2026-04-01": 4, "2026-04-02": 0, "2026-04-03": 6}
    assert profile.partitions["2026-04-02"] == PartitionProfile()
    assert profile.partitions["2026-04-03"].nulls == {"customer": 1, "id": 2, "region": 1, "shipped_on": 3}
    assert list(profile.columns) == sorted(tables.ORDERS[0])
    assert profile.method.startswith(taken["adapter"]) and any(map(str.isdigit, profile.engine_version))
    assert profile.started <= profile.finished <= datetime.now(UTC)
    assert profile.whole is None


def test_partitions_add_up_to_the_table_which_a_view_and_a_source_of_it_equal(taken):
    whole = taken["whole"].partitions["unpartitioned"]
    assert whole.rows == 12
    for name in ("all_orders", "all_regions", "view", "source"):
        assert taken[name].whole == whole, name
    assert taken["view"].recipe == taken["whole"].recipe != taken["renamed"].recipe
    assert taken["renamed"].whole.fingerprint != whole.fingerprint


def test_seeds_empty_tables_and_odd_names(taken):
    assert (taken["seed"].whole.rows, taken["seed"].whole.nulls) == (2, {"rate": 1})
    assert taken["empty"].partitions == {"unpartitioned": PartitionProfile()}
    assert taken["no_columns"].whole.rows == 6
    nulls = taken["names"].partitions["2026-04-01"].nulls
    assert nulls == {"select": 1, "a*/b'\"c": 2}


def test_keys_that_are_no_times(taken):
    assert rows(taken["regions"]) == {"region=emea": 7, "emea": 7, "region=x": 0, tables.AWKWARD: 1}
    assert taken["regions"].null_partition.rows == 1
    assert rows(taken["all_regions"]) == {
        f"region={name}": count
        for name, count in {"emea": 7, "amer": 2, "apac": 1, tables.AWKWARD: 1}.items()
    }
    assert rows(taken["stores"]) == {"store=02": 6}


def test_rows_of_no_partition_are_kept_apart(taken):
    profile = taken["odd_days"]
    assert (rows(profile), profile.unreadable.rows, profile.null_partition.rows) == ({"2026-04-17": 2}, 3, 1)


@pytest.mark.parametrize("clock", CLOCKS, ids="-".join)
def test_rows_fall_in_the_partitions_that_python_names(taken, clock):
    _, grain, zone = clock
    moments = [datetime.fromisoformat(at + "Z").astimezone(ZoneInfo(zone)) for at in tables.INSTANTS]
    everything, some = taken[clock, "all"], taken[clock, "some"]
    assert rows(everything) == Counter(period_at(moment, grain).key for moment in moments)
    # A range is selected by the checks' own filter, so this holds the two to the same rows.
    assert some.partitions == {
        key: everything.partitions.get(key, PartitionProfile()) for key in some.partitions
    }
    assert combine(some.partitions.values()).rows > 0
    assert (everything.null_partition.rows, some.null_partition.rows, everything.unreadable.rows) == (1, 1, 0)


def test_a_failure_has_a_cause_and_keeps_dbts_words_out_of_its_reason(taken):
    assert [taken[name].cause for name in ("gone", "no_column", "no_hours")] == [
        "query_failed",
        "no_partition_column",
        "partition_column_type",
    ]
    assert "gone" in taken["gone"].detail and "gone" not in taken["gone"].reason
    assert isinstance(taken["whole"], Profile)
