"""Ranges long enough to be worked out by arithmetic. Python's own calendar gives the answers."""

from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from evidence_tool.common.partitions import expand
from tests.dbt_package.cases.checks import (
    BATCHES,
    D1,
    D3,
    D4,
    MANIFEST,
    NULL_RATE,
    gaps,
    keys,
    loaded,
    nulls,
    ratio,
    rows,
)
from tests.dbt_package.cases.scopes import NEW_YORK, TIMESTAMPS
from tests.dbt_package.harness import Case
from tests.dbt_package.tables import INSTANTS

SPRING = "2026-01-01..2026-04-30"
THREE_YEARS = "2024-01-01..2026-12-31"
CLOCK_CHANGE = "2026-03-03T21..2026-03-09T05"


def events_in(span, zone="UTC"):
    moments = (datetime.fromisoformat(at).replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) for at in INSTANTS)
    found = Counter(moment.isoformat()[: span.index("..")] for moment in moments)
    return {key: found[key] for key in expand(span)}


def counted(name, columns, span, zone="UTC"):
    expect = {key: rows("pass" if n else "fail", n) for key, n in events_in(span, zone).items()}
    return [
        Case(
            f"long_{name}_{column}",
            "row_count",
            span,
            expect,
            {"partition_column": column},
            "events",
            zone=zone,
        )
        for column in columns
    ]


def in_spring(usual, exceptions):
    return dict.fromkeys(expand(SPRING), usual) | exceptions


# fmt: off
CASES = [
    *counted("days", ["as_date", "as_iso_text", "as_day_integer"], THREE_YEARS),
    *counted("local_days", TIMESTAMPS, THREE_YEARS, NEW_YORK),
    *counted("hours", [*TIMESTAMPS, "as_spaced_text", "as_hour_integer"], "2026-04-13T05..2026-05-01T00"),
    *counted("repeated_hour", ["as_timestamptz"], "2026-10-27T00..2026-11-02T05", NEW_YORK),
    *counted("half_hour_zone", ["as_timestamptz"], "2026-04-13T00..2026-04-18T23", "Asia/Kolkata"),
    *counted("months", ["as_date", "as_month_text"], "2017-11..2027-01"),
    *counted("local_months", ["as_timestamptz"], "2017-11..2027-01", NEW_YORK),
    *counted("years", ["as_timestamp", "as_day_integer"], "1920..2027"),
    Case("long_skipped_hour", "partition_completeness", CLOCK_CHANGE,
         {key: gaps("pass", n) if n or key < "2026-03-07" or key == "2026-03-08T02"
          else gaps("fail", 0, [key]) for key, n in events_in(CLOCK_CHANGE, NEW_YORK).items()},
         {"partition_column": "as_timestamp", "except_dates": ["2026-03-01..2026-03-06"]}, "events",
         zone=NEW_YORK),
    Case("long_lookback", "partition_completeness", D4, {D4: gaps("fail", 2, ["2026-04-02"])},
         {"lookback": 120, "except_dates": ["2025-12..2026-03"]}),
    Case("long_ratio", "row_count", SPRING, in_spring(ratio("pass", 0, 0, None), {
         D1: ratio("fail", 4, 0, None), "2026-04-02": ratio("fail", 0, 4, 0), D3: ratio("fail", 6, 0, None),
         D4: ratio("pass", 2, 5, 0.4)}),
         {"input": "ref('shipments')", "min_ratio": 0.4, "allow_empty": True}),
    Case("long_keys_across", "duplicate_idempotency", f"2025-12-01..{D1}",
         dict.fromkeys(expand(f"2025-12-01..{D1}"), keys("pass", 0, 0, 0)) | {D1: keys("fail", 4, 1, 1)},
         {"key": "id", "across_partitions": True, "allow_empty": True}),
    Case("long_nulls_stored", NULL_RATE, SPRING, in_spring(nulls("fail", 0, {"id": 0}), {
         D1: nulls("pass", 4, {"id": 0}), D3: nulls("fail", 6, {"id": 2}), D4: nulls("pass", 2, {"id": 0})}),
         {"columns": "id"}, config={"store_failures": True}),
    Case("long_manifest", "manifest_consistency", f"2025-12-01..{D1}",
         dict.fromkeys(expand(f"2025-12-01..{D1}"), loaded("pass", 0, 0, 0, (0, 0, 0, 0, 0)))
         | {D1: loaded("pass", 2, 3, 3, (2, 2, 0, 0, 0))}, MANIFEST | BATCHES | {"allow_empty": True},
         "loads"),
    Case("ephemeral_long", "row_count", SPRING,
         {key: rows("fail" if n > 4 else "pass", n) for key, n in events_in(SPRING).items()},
         {"partition_column": "as_timestamptz", "min_rows": 0, "max_rows": 4}, "ephemeral_events",
         marker=None),
]
# fmt: on
