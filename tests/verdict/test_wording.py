import pytest

from evidence_tool.verdict.record import Check, report_path
from evidence_tool.verdict.wording import describe_check

DECLARED = {"manifest_entries": 2, "declared_rows": 25, "actual_rows": 22}


@pytest.mark.parametrize(
    ("kind", "measurements", "thresholds", "text"),
    [
        (
            "row_count",
            {"output_rows": 1200},
            {"min_rows": 1, "warn_max_rows": 1000},
            "1,200 rows (at least 1, warns over 1,000)",
        ),
        (
            "row_count",
            {"output_rows": 1, "input_rows": 4, "ratio": 0.25},
            {"min_ratio": 1, "max_ratio": 1},
            "1 row; 4 input rows, ratio 0.25 (must be 1)",
        ),
        (
            "manifest_consistency",
            DECLARED | {"absent_batches": 1},
            {},
            "22 rows against 25 declared; 1 batch absent",
        ),
        (
            "manifest_consistency",
            DECLARED | {"manifest_entries": 0},
            {},
            "22 rows, and no entry in the manifest",
        ),
        (
            "duplicate_idempotency",
            {"rows": 9, "repeated_keys": 2, "surplus_rows": 3},
            {},
            "3 surplus rows (at most 0) in 9 rows; 2 repeated keys",
        ),
        (
            "required_field_null_rate",
            {"rows": 8, "rates": {"a": 0, "b": 0.25}},
            {"max_rate": 0.05},
            "b 25% null in 8 rows (at most 5%)",
        ),
        ("required_field_null_rate", {"rows": 0, "rates": {"a": None}}, {}, "no rows"),
        ("partition_completeness", {"rows": 5, "missing_values": ["apac"]}, {}, "5 rows; none for apac"),
        ("freshness", {"age_seconds": 90_000}, {"max_age_seconds": 86_400}, "25 h old (at most 24 h)"),
        ("unique", {"failures": 3}, None, "3 failures"),
        ("row_count", {"novel": 3}, None, "novel 3"),
    ],
)
def test_a_measurement_stands_beside_its_threshold(kind, measurements, thresholds, text):
    assert (
        describe_check(Check("c", "failed", kind, measurements=measurements, thresholds=thresholds)) == text
    )


def test_file_names_are_safe_and_distinct_on_any_system():
    names = [
        "a",
        "A",
        "../a",
        "a/b",
        "a:b",
        "a_b",
        "a'\"b",
        "x" * 300,
        "x" * 301,
        "CON",
        "北京",
        "上海",
        "a.",
    ]
    files = [report_path("run", asset, key).removeprefix("run/") for asset in names for key in names]
    assert len({name.lower() for name in files}) == len(files)
    assert all(len(name) < 120 and name.isascii() and name.count(".") == 1 for name in files)
    assert not set("".join(files)) & set("/\\:*?\"'<>| ")
