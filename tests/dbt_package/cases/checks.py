"""What each check measures, and where it passes, warns and fails."""

from tests.dbt_package.harness import Case
from tests.dbt_package.tables import AWKWARD

D1, D2, D3, D4, D5 = (f"2026-04-{day:02}" for day in range(1, 6))
DAYS = f"{D1}..{D4}"


def days(*verdicts):
    return {f"2026-04-{day:02}": verdict for day, verdict in enumerate(verdicts, 1)}


def rows(level, output):
    return level, {"output_rows": output}


def ratio(level, output, input_rows, value):
    return level, {"output_rows": output, "input_rows": input_rows, "ratio": value}


def keys(level, total, repeated, surplus):
    return level, {"rows": total, "repeated_keys": repeated, "surplus_rows": surplus}


def nulls(level, total, counts):
    rates = {name: count / total for name, count in counts.items() if total}
    return level, {"rows": total, "nulls": counts, "rates": rates}


def gaps(level, total, partitions=(), values=()):
    return level, {"rows": total, "missing_partitions": list(partitions), "missing_values": list(values)}


def loaded(level, entries, declared, actual, batches=(), totals=(), invalid=0):
    kinds = ("declared", "actual", "absent", "undeclared", "miscounted")
    counts = {"declared_rows": declared, "actual_rows": actual}
    counts |= {"manifest_entries": entries, "invalid_entries": invalid}
    counts |= {f"{kind}_batches": count for kind, count in zip(kinds, batches, strict=False)}
    return level, counts | dict(zip(("declared_total", "actual_total"), totals, strict=False))


MANIFEST = {
    "manifest": "ref('manifest')",
    "manifest_partition_column": "load_day",
    "manifest_count_column": "n",
}
BATCHES = {"batch_column": "batch", "manifest_batch_column": "load_id"}
TOTALS = {"total_column": "amount", "manifest_total_column": "control"}
REGIONS = {"expected_column": "region", "expected_values": ["emea", "amer"]}
NULL_RATE = "required_field_null_rate"

# fmt: off
ROW_COUNT = [
    Case("rows_pass", "row_count", D1, {D1: rows("pass", 4)}, marker={
        "partition_key": D1, "partition_column": "placed_on", "run_flags": {"empty": False, "sample": False},
        "thresholds": {"min_rows": 1, "allow_empty": False}}),
    Case("rows_empty", "row_count", D2, {D2: rows("fail", 0)}),
    Case("rows_empty_allowed", "row_count", f"{D1}..{D2}", days(rows("fail", 4), rows("pass", 0)),
         {"allow_empty": True, "min_rows": 5, "warn_min_rows": 6}),
    Case("rows_zero_is_in_bounds", "row_count", D2, {D2: rows("pass", 0)}, {"min_rows": 0}),
    Case("rows_bounds_are_inclusive", "row_count", DAYS,
         days(rows("pass", 4), rows("fail", 0), rows("fail", 6), rows("fail", 2)),
         {"min_rows": 4, "max_rows": 4}),
    Case("rows_warn", "row_count", f"{D3}..{D4}", {D3: rows("warn", 6), D4: rows("warn", 2)},
         {"warn_min_rows": 3, "warn_max_rows": "{{ 5 }}"}, marker={
         "thresholds": {"min_rows": 1, "warn_min_rows": 3, "warn_max_rows": 5, "allow_empty": False}}),
    Case("ratio_by_the_inputs_own_column", "row_count", DAYS,
         days(ratio("fail", 4, 0, None), ratio("fail", 0, 4, 0), ratio("fail", 6, 0, None),
         ratio("warn", 2, 5, 0.4)),
         {"input": "ref('shipments')", "min_ratio": 0.4, "warn_min_ratio": 0.5, "allow_empty": True}),
    Case("ratio_by_a_named_column", "row_count", f"{D1}..{D2}",
         days(ratio("pass", 4, 4, 1), ratio("pass", 0, 0, None)),
         {"input": "source('raw', 'shipped')", "input_partition_column": "placed_on", "min_ratio": 1,
          "max_ratio": 1, "allow_empty": True}),
    Case("ratio_too_high", "row_count", f"{D3}..{D4}",
         {D3: ratio("fail", 6, 3, 2), D4: ratio("warn", 2, 3, 2 / 3)},
         {"input": "ref('loads')", "warn_max_ratio": 0.5, "max_ratio": 1.5}),
    Case("ratio_is_exact", "row_count", None, {None: ratio("pass", 7, 100, 0.07)},
         {"input": "ref('hundred')", "min_ratio": 0.07}, on="hundred", config={"where": "n < 7"}),
]

DUPLICATES = [
    Case("keys_by_day", "duplicate_idempotency", DAYS,
         days(keys("pass", 4, 0, 0), keys("fail", 0, 0, 0), keys("fail", 6, 2, 3), keys("pass", 2, 0, 0)),
         {"key": "id"}, marker={
         "thresholds": {"across_partitions": False, "max_surplus_rows": 0, "allow_empty": False}}),
    Case("keys_empty_allowed", "duplicate_idempotency", D2, {D2: keys("pass", 0, 0, 0)},
         {"key": "id", "allow_empty": True}),
    Case("keys_composite", "duplicate_idempotency", D3, {D3: keys("fail", 6, 2, 2)},
         {"key": ["id", "store"]}),
    Case("keys_warn", "duplicate_idempotency", D3, {D3: keys("warn", 6, 2, 3)},
         {"key": "id", "max_surplus_rows": 3}),
    Case("keys_across", "duplicate_idempotency", D4, {D4: keys("fail", 2, 1, 1)},
         {"key": "id", "across_partitions": True}),
    Case("keys_across_a_range", "duplicate_idempotency", f"{D3}..{D4}",
         {D3: keys("fail", 6, 2, 3), D4: keys("fail", 2, 1, 1)}, {"key": "id", "across_partitions": True}),
    Case("keys_across_spare_other_days", "duplicate_idempotency", D4, {D4: keys("pass", 2, 0, 0)},
         {"key": ["id", "shipped_on"], "across_partitions": True}),
    Case("keys_under_a_column", "duplicate_idempotency", None, {None: keys("fail", 12, 3, 4)}, column="id"),
]

NULL_RATES = [
    Case("nulls_by_day", NULL_RATE, DAYS, days(
         nulls("pass", 4, {"id": 0, "customer": 0}), nulls("fail", 0, {"id": 0, "customer": 0}),
         nulls("warn", 6, {"id": 2, "customer": 1}), nulls("fail", 2, {"id": 0, "customer": 1})),
         {"columns": ["id", "customer"], "warn_rate": 0.2, "max_rate": 0.4}, marker={
         "thresholds": {"max_rate": 0.4, "warn_rate": 0.2, "blank_is_null": False, "allow_empty": False}}),
    Case("nulls_empty_allowed", NULL_RATE, D2, {D2: nulls("pass", 0, {"id": 0})},
         {"columns": "id", "allow_empty": True}),
    Case("nulls_blank", NULL_RATE, D3, {D3: nulls("fail", 6, {"customer": 3, "store": 0})},
         {"columns": ["customer", "store"], "blank_is_null": True, "max_rate": 0.4}),
    Case("nulls_rate_is_exact", NULL_RATE, None, {None: nulls("warn", 100, {"sparse": 29})},
         {"max_rate": 0.29, "warn_rate": 0.00001}, on="hundred", column="sparse"),
    # Three orders have not shipped. Each may belong to any day.
    Case("nulls_of_the_partition_column", NULL_RATE, f"{D2}..{D4}", {
         D2: ("fail", {"rows": 4, "nulls": {"SHIPPED_ON": 3}, "rates": {"SHIPPED_ON": 3 / 7}}),
         D3: nulls("fail", 0, {"SHIPPED_ON": 3}),
         D4: ("warn", {"rows": 5, "nulls": {"SHIPPED_ON": 3}, "rates": {"SHIPPED_ON": 3 / 8}})},
         {"columns": "SHIPPED_ON", "warn_rate": 0.1, "max_rate": 0.4, "allow_empty": True}, on="shipments",
         marker={"null_partition_rows": 3}),
    Case("nulls_of_a_full_partition_column", NULL_RATE, D1, {D1: nulls("pass", 4, {"placed_on": 0})},
         column="placed_on"),
    Case("nulls_odd_names", NULL_RATE, D1,
         {D1: nulls("fail", 2, {"MixedCase": 0, "mixedcase": 0, "select": 1, "slot": 0, "a*/b'\"c": 2})},
         {"columns": ["MixedCase", "mixedcase", '"select"', "slot", "a*/b'\"c"],
         "partition_column": "Placed On"},
         on="names", marker={"partition_column": "Placed On"}),
]

COMPLETENESS = [
    Case("complete_by_day", "partition_completeness", DAYS, days(
         gaps("pass", 4), gaps("fail", 0, [D2], ["emea", "amer"]), gaps("fail", 6, [], ["amer"]),
         gaps("pass", 2)),
         REGIONS, marker={"thresholds": {"lookback": 0, "allow_empty": False}}),
    Case("complete_lookback", "partition_completeness", f"{D3}..{D5}",
         {D3: gaps("fail", 6, [D2]), D4: gaps("pass", 2), D5: gaps("fail", 0, [D5])}, {"lookback": 1},
         marker={"partition_key": f"{D3}..{D5}"}),
    Case("complete_long_lookback", "partition_completeness", D4, {D4: gaps("fail", 2, ["2026-03-31", D2])},
         {"lookback": 4}),
    Case("complete_excepted", "partition_completeness", DAYS,
         days(gaps("pass", 4), gaps("pass", 0), gaps("pass", 6), gaps("pass", 2)),
         REGIONS | {"lookback": 3, "except_dates": ["2026-03", f"{D2}..{D3}"]}),
    Case("complete_allow_empty_leaves_the_lookback", "partition_completeness", f"{D2}..{D3}",
         {D2: gaps("pass", 0), D3: gaps("fail", 6, [D2], ["amer"])},
         REGIONS | {"lookback": 1, "allow_empty": True}),
    Case("complete_numbers", "partition_completeness", D1, {D1: gaps("fail", 4, [], ["3", "x"])},
         {"expected_values": [1, "2", 3, "x"]}, column="store"),
    Case("complete_awkward_values", "partition_completeness", f"{D3}..{D4}",
         {D3: gaps("pass", 6), D4: gaps("fail", 2, [], [AWKWARD])},
         {"expected_column": "region", "expected_values": [AWKWARD]}),
    Case("complete_without_a_key", "partition_completeness", None, {None: gaps("warn", 12)}, {"lookback": 2}),
    Case("complete_without_a_column", "partition_completeness", D1, {None: gaps("warn", 100)}, on="hundred"),
]

MANIFESTS = [
    Case("manifest_in_full", "manifest_consistency", f"{D1}..2026-04-13", days(
         loaded("pass", 2, 3, 3, (2, 2, 0, 0, 0), (3.3, 3.3)),
         loaded("fail", 0, 0, 0, (0, 0, 0, 0, 0), (0, 0)),
         loaded("fail", 0, 0, 3, (0, 2, 0, 2, 0), (0, 3.3)),
         loaded("fail", 2, 4, 3, (2, 2, 0, 0, 1), (3.3, 3.3)),
         loaded("fail", 2, 3, 3, (2, 2, 0, 0, 0), (3.31, 3.3)),
         loaded("fail", 2, 3, 3, (2, 2, 1, 1, 0), (3.3, 3.3)),
         loaded("fail", 2, 3, 3, (2, 2, 0, 0, 2), (3.3, 3.3)),
         loaded("fail", 1, 0, 0, (1, 0, 0, 0, 0), (0, 0)),
         loaded("fail", 1, 2, 0, (1, 0, 1, 0, 0), (2.2, 0)),
         loaded("fail", 3, 3, 3, (3, 2, 0, 0, 0), (3.3, 3.3), invalid=1),
         loaded("pass", 3, 3, 3, (3, 2, 0, 0, 0), (3.3, 3.3)),
         loaded("fail", 3, 5, 3, (2, 2, 0, 0, 1), (5.5, 3.3)),
         loaded("fail", 1, 1, 1, (1, 1, 1, 1, 0), (1.1, 1.1))),
         MANIFEST | BATCHES | TOTALS, on="loads",
         marker={"thresholds": {"total_tolerance": 0, "allow_empty": False}}),
    Case("manifest_counts_only", "manifest_consistency", f"{D1}..2026-04-09", days(
         loaded("pass", 2, 3, 3), loaded("pass", 0, 0, 0), loaded("fail", 0, 0, 3), loaded("fail", 2, 4, 3),
         loaded("pass", 2, 3, 3), loaded("pass", 2, 3, 3), loaded("pass", 2, 3, 3), loaded("pass", 1, 0, 0),
         loaded("fail", 1, 2, 0)), MANIFEST | {"allow_empty": True}, on="loads"),
    Case("manifest_tolerance", "manifest_consistency", D5, {D5: loaded("pass", 2, 3, 3, totals=(3.31, 3.3))},
         MANIFEST | TOTALS | {"total_tolerance": 0.01}, on="loads"),
    Case("manifest_whole_table", "manifest_consistency", None, {None: loaded("fail", 22, 30, 28, invalid=1)},
         MANIFEST, on="loads"),
]
# fmt: on

CASES = [*ROW_COUNT, *DUPLICATES, *NULL_RATES, *COMPLETENESS, *MANIFESTS]
