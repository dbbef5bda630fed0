"""Partition keys, and the errors for bad keys, arguments and configs."""

import json

import pytest

from tests.dbt_package.cases.checks import D1, MANIFEST
from tests.dbt_package.harness import Case, case_project
from tests.support.engines import duckdb_engine_in
from tests.support.tools import ROOT

KEYS = json.loads((ROOT / "tests/data/partition_keys.json").read_bytes())
NULL_RATE = "required_field_null_rate"
COMPLETE = "partition_completeness"
BY_REGION = {"partition_column": "region"}

# fmt: off
# The check, its arguments, what the message must say, and more of the case.
REFUSED = [
    ("row_count", {"min_row": 5}, "no argument `min_row`. Use one of: min_rows, max_rows", {}),
    ("row_count", {"min_rows": -1}, '`min_rows` cannot be "-1". Set it to a whole number', {}),
    ("row_count", {"min_rows": None}, "`min_rows` is missing", {}),
    ("row_count", {"max_rows": 1.5}, "`max_rows` cannot be", {}),
    ("row_count", {"max_rows": True}, "`max_rows` cannot be", {}),
    ("row_count", {"max_rows": "1 or true"}, "`max_rows` cannot be", {}),
    ("row_count", {"min_rows": 5, "max_rows": 4}, "`min_rows` (5) is above `max_rows` (4). Set them so", {}),
    ("row_count", {"min_ratio": 0.5}, "`min_ratio` needs `input`. Set `input`, or remove", {}),
    ("row_count", {"input": "loads"}, "`input` cannot be \"loads\". Set it to ref('a_model')", {}),
    ("row_count", {"input": "ref('hundred')"}, '`input_partition_column` names the column "placed_on"', {}),
    ("row_count", {"input": "ref('loads')", "max_ratio": float("inf")}, "`max_ratio` cannot be", {}),
    ("row_count", {"allow_empty": "never"}, '`allow_empty` cannot be "never". Set it to true or false', {}),
    ("row_count", {"partition_column": "day"}, "which orders does not have. Use one of: placed_on, id", {}),
    ("row_count", {}, "the config `error_if` would hide failures", {"config": {"error_if": "> 100"}}),
    ("row_count", {}, '`partition_timezone` "Mars" is no time zone. Use an IANA name', {"zone": "Mars"}),
    ("row_count", {}, 'of type date, cannot hold the partition "2026-04-01T06"', {"key": "2026-04-01T06"}),
    ("row_count", {}, 'of type date, cannot hold the partition "region=emea"', {"key": "region=emea"}),
    ("row_count", {}, "is not 1 to 500 printable characters", {"key": ""}),
    ("duplicate_idempotency", {}, "`key` is missing. Set it to the name of a column, or a list", {}),
    ("duplicate_idempotency", {"key": []}, "`key` cannot be", {}),
    ("duplicate_idempotency", {"key": ["id", 7]}, "`key` cannot be", {}),
    ("duplicate_idempotency", {"key": "id, store"}, '`key` names the column "id, store"', {}),
    (NULL_RATE, {}, "`columns` is missing", {}),
    (NULL_RATE, {"columns": "id", "max_rate": 5}, "Set it to a number from 0 to 1, such as 0.05 for 5%", {}),
    (NULL_RATE, {"columns": "id", "warn_rate": 0.1}, "`warn_rate` (0.1) is above `max_rate` (0)", {}),
    (COMPLETE, {"lookback": -1}, "`lookback` cannot be", {}),
    (COMPLETE, {"lookback": 10_000}, "over the limit of 10000 partitions", {}),
    (COMPLETE, BY_REGION | {"lookback": 1}, "`lookback` needs a partition key that is a time",
     {"key": "emea"}),
    (COMPLETE, {"expected_values": ["emea"]}, "`expected_values` needs `expected_column`", {}),
    (COMPLETE, {"expected_column": "region"}, "`expected_column` needs `expected_values`", {}),
    (COMPLETE, {"expected_column": "region", "expected_values": []}, "`expected_values` cannot be", {}),
    (COMPLETE, {"expected_column": "region", "expected_values": [None]}, "`expected_values` cannot be", {}),
    (COMPLETE, {"except_dates": ["sundays"]}, '`except_dates` holds "sundays", which is no date', {}),
    (COMPLETE, {"except_dates": ["2026-02-30"]}, '`except_dates` "2026-02-30" is no real date', {}),
    ("manifest_consistency", {}, "`manifest` is missing", {}),
    ("manifest_consistency", MANIFEST | {"manifest_partition_column": None},
     "`manifest_partition_column` is", {}),
    ("manifest_consistency", MANIFEST | {"total_tolerance": 1}, "`total_tolerance` needs `total_column`", {}),
    ("manifest_consistency", MANIFEST | {"batch_column": "region"},
     '`manifest_batch_column` names the column', {}),
    *[("row_count", BY_REGION, "`partition_key`", {"key": key}) for key in KEYS["invalid"]],
]
# fmt: on
BAD = [
    (Case(f"bad_{n}", check, **{"key": D1} | more, expect={}, arguments=arguments), message)
    for n, (check, arguments, message, more) in enumerate(REFUSED)
]
GOOD = [Case(f"key_{n}", "row_count", key, {}, BY_REGION) for n, key in enumerate(KEYS["valid"])]
LONG = Case(
    "long", "row_count", "2026-03-01T00..2026-04-30T23", {}, {"partition_column": "as_timestamp"}, "events"
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("input")
    cases = [*(case for case, _ in BAD), *GOOD, LONG]
    return case_project(folder, cases, duckdb_engine_in(folder)).dbt("build").results


@pytest.mark.parametrize(("case", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_input_is_a_compiler_error_that_names_it(results, case, message):
    result = results[case.name]
    assert result.status == "error"
    assert result.message.startswith(f"Compilation Error in test {case.name}")
    assert f"run_evidence.{case.check} on orders: " in result.message
    assert message in result.message


@pytest.mark.parametrize("case", GOOD, ids=lambda case: case.key)
def test_keys_are_spelt_as_the_tool_spells_them(results, case):
    keys = KEYS["valid"][case.key]
    assert list(results[case.name].levels) == keys
    assert results[case.name].marker["partition_key"] == "..".join(dict.fromkeys([keys[0], keys[-1]]))


def test_a_long_range_places_each_row(results):
    partitions = results["long"].marker["partitions"]
    counts = {partition["key"]: partition["measurements"]["output_rows"] for partition in partitions}
    assert results["long"].status == "fail"
    assert (len(counts), sum(counts.values())) == (61 * 24, 15)
    assert [counts[key] for key in ("2026-04-17T05", "2026-04-17T06", "2026-04-30T23")] == [0, 2, 1]
