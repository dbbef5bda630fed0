"""Which rows a check sees: column types, grains, time zones, kinds of asset, and dbt's configs."""

from tests.dbt_package.cases.checks import D1, D2, D3, D4, DAYS, days, gaps, keys, nulls, rows
from tests.dbt_package.harness import Case
from tests.dbt_package.tables import AWKWARD

NEW_YORK = "America/New_York"
TIMESTAMPS = ["as_timestamp", "as_timestamptz"]
WITH_HOURS = [*TIMESTAMPS, "as_iso_text", "as_spaced_text"]
WITH_DAYS = ["as_date", "as_day_text", "as_compact_text", "as_day_integer"]


def counted(name, columns, counts, zone="UTC"):
    """A case per column, in which the range of these keys has these numbers of events."""
    first, last = min(counts), max(counts)
    expect = {key: rows("pass" if count else "fail", count) for key, count in counts.items()}
    return [
        Case(
            f"{name}_{column}",
            "row_count",
            first if first == last else f"{first}..{last}",
            expect,
            {"partition_column": column},
            on="events",
            zone=zone,
        )
        for column in columns
    ]


def counted_unseen(name, columns, key, count, zone="UTC"):
    """An ephemeral model has no known types and no marker, so its bounds pin the count."""
    return [
        Case(
            f"ephemeral_{name}_{column}",
            "row_count",
            key,
            {key: rows("pass", count)},
            {"partition_column": column, "min_rows": count, "max_rows": count},
            on="ephemeral_events",
            zone=zone,
            marker=None,
        )
        for column in columns
    ]


# fmt: off
TIMES = [
    *counted("day", WITH_HOURS + WITH_DAYS, {"2026-04-17": 5}),
    *counted("days", WITH_HOURS + WITH_DAYS,
             {"2026-04-15": 0, "2026-04-16": 1, "2026-04-17": 5, "2026-04-18": 2}),
    *counted("hours", [*WITH_HOURS, "as_hour_integer"],
             {"2026-04-17T05": 0, "2026-04-17T06": 2, "2026-04-17T07": 1}),
    *counted("midnight", ["as_spaced_text"], {"2026-04-17T23": 1, "2026-04-18T00": 1}),
    *counted("months", ["as_timestamptz", *WITH_DAYS, "as_month_text", "as_month_integer"],
             {"2026-04": 9, "2026-05": 1}),
    *counted("years", ["as_timestamp", "as_day_text", "as_day_integer"], {"2026": 22, "2027": 1}),
    *counted("year_end", ["as_compact_text"], {"2026-12-31": 1}),
    *counted("short_day", TIMESTAMPS, {"2026-03-07": 1, "2026-03-08": 4, "2026-03-09": 1}, NEW_YORK),
    *counted("long_day", TIMESTAMPS, {"2026-10-31": 0, "2026-11-01": 4, "2026-11-02": 1}, NEW_YORK),
    *counted("repeated_hour", ["as_timestamptz"], {"2026-11-01T00": 1, "2026-11-01T01": 2}, NEW_YORK),
    *counted("half_hour_zone", ["as_timestamptz"], {"2026-04-17T11": 1, "2026-04-17T12": 2}, "Asia/Kolkata"),
    *counted("dates_ignore_the_zone", ["as_date", "as_day_text"], {"2026-04-17": 5}, NEW_YORK),
    Case("skipped_hour", "partition_completeness", "2026-03-08T01..2026-03-08T03",
         {"2026-03-08T01": gaps("pass", 1), "2026-03-08T02": gaps("pass", 0),
         "2026-03-08T03": gaps("pass", 1)},
         {"partition_column": "as_timestamptz", "lookback": 1}, on="events", zone=NEW_YORK),
    *counted_unseen("day", [*TIMESTAMPS, "as_date", "as_day_text", "as_day_integer"], "2026-04-17", 5),
    *counted_unseen("hour", TIMESTAMPS, "2026-04-17T06", 2),
    *counted_unseen("long_day", TIMESTAMPS, "2026-11-01", 4, NEW_YORK),
]

VALUES = [
    Case("equal_text", "row_count", "region=emea", {"region=emea": rows("pass", 7)},
         {"partition_column": "region"},
         marker={"partition_key": "region=emea"}),
    Case("equal_bare", "row_count", "amer", {"amer": rows("pass", 2)}, {"partition_column": "region"}),
    Case("equal_number", "row_count", "store=2026", {"store=2026": rows("pass", 1)},
         {"partition_column": "store"}),
    Case("equal_awkward", "row_count", AWKWARD, {AWKWARD: rows("warn", 1)},
         {"partition_column": "region", "warn_min_rows": 2}, marker={"partition_key": AWKWARD}),
    Case("equal_is_not_sql", "row_count", "x' or '1' = '1", {"x' or '1' = '1": rows("fail", 0)},
         {"partition_column": "region"}),
]

ASSETS = [
    Case("argument_before_meta", "row_count", D4, {D4: rows("pass", 5)}, {"partition_column": "shipped_on"}),
    Case("meta_before_event_time", "row_count", D4, {D4: rows("pass", 2)}),
    Case("event_time", "row_count", D4, {D4: rows("pass", 5)}, on="shipments",
         marker={"null_partition_rows": 3}),
    Case("no_key", "row_count", None, {None: rows("pass", 12)},
         marker={"partition_key": None, "partition_column": "placed_on"}),
    Case("no_column", "row_count", f"dt={DAYS}", {None: rows("pass", 100)}, on="hundred",
         marker={"partition_key": DAYS, "partition_column": None}),
    Case("not_partitioned", "row_count", D2, {None: rows("pass", 12)}, on="dimension",
         marker={"partition_key": D2, "partition_column": None}),
    Case("first_version", "row_count", D4, {D4: rows("pass", 2)}, on="versioned_v1"),
    Case("second_version", "row_count", D4, {D4: rows("pass", 5)}, on="versioned_v2"),
    Case("source_meta", "row_count", D4, {D4: rows("pass", 2)}, on="source_placed"),
    Case("source_beside_another", "row_count", D1,
         {D1: ("fail", {"output_rows": 0, "input_rows": 4, "ratio": 0})},
         {"input": "source('raw', 'placed')"}, on="source_shipped",
         marker={"partition_column": "shipped_on"}),
    Case("ephemeral_fails", "duplicate_idempotency", f"{D3}..{D4}",
         {D3: keys("fail", 6, 2, 3), D4: keys("pass", 2, 0, 0)}, {"key": "id"}, on="ephemeral_orders",
         marker=None),
    Case("ephemeral_warns", "required_field_null_rate", D3, {D3: nulls("warn", 6, {"customer": 3})},
         {"columns": "customer", "blank_is_null": True, "warn_rate": 0.4, "max_rate": 0.5},
         on="ephemeral_orders", marker=None, config={"where": "store > 0"}),
    Case("ephemeral_input", "row_count", D1, {D1: rows("pass", 4)},
         {"input": "ref('ephemeral_orders')", "min_ratio": 1, "max_ratio": 1}, marker=None),
]

CONFIGS = [
    Case("severity_warn", "row_count", D2, {D2: rows("fail", 0)}, config={"severity": "warn"}, status="warn"),
    Case("where", "row_count", D1, {D1: rows("pass", 2)}, config={"where": "region = 'emea'"}),
    Case("limit_keeps_the_failure", "row_count", f"{D1}..{D2}", days(rows("warn", 4), rows("fail", 0)),
         {"warn_min_rows": 5}, config={"limit": 1}),
    Case("stored_failures", "row_count", DAYS,
         days(rows("pass", 4), rows("fail", 0), rows("pass", 6), rows("warn", 2)),
         {"warn_min_rows": 3}, config={"store_failures": True}),
    Case("stored_pass", "row_count", None, {None: rows("pass", 12)}, config={"store_failures": True}),
]
# fmt: on

CASES = [*TIMES, *VALUES, *ASSETS, *CONFIGS]
