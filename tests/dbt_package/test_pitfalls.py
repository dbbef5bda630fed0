"""Projects and data that mislead a check, from dbt through to the tool's words."""

import msgspec
import pytest

from evidence_tool import Workspace, generate
from evidence_tool.render.summary import run_summary
from evidence_tool.verdict.wording import describe_check
from tests.support.dbt import user_project

FIRST, LAST = "2026-03-01", "2026-03-02"
BY_DAY = {"partition_column": "d"}
DELIVERED = {"manifest": "ref('sent')", "manifest_partition_column": "d", "manifest_count_column": "n"}
TYPE_NAMES = {
    "date": ["DATE_TYPE", "DATE"],
    "timestamp": ["TIMESTAMP_TYPE", "DATETIME"],
    "string": ["STRING_TYPE", "VARCHAR_TYPE", "CHAR_TYPE", "STR"],
    "number": ["INT_TYPE", "BIGINT_TYPE", "SMALLINT_TYPE", "DECIMAL_TYPE", "INT", "DECIMAL"],
    "other": ["STRUCT_TYPE", "ARRAY_TYPE", "INTERVAL_DAY_TIME_TYPE", "BYTEARRAY", "STRUCT<D:DATE>"],
}


def check(name, kind, config=None, **arguments):
    return {f"run_evidence.{kind}": {"name": name, "arguments": arguments, "config": config or {}}}


TRIPS = f"""select d::date as d, kwh::double as kwh, {{'id': 1}} as car, 1 as "car.seats" from (values
    ('{FIRST}', 'nan'), ('{FIRST}', '1'), ('{LAST}', '2'), (null, '0')) as t (d, kwh)"""
SENT = (
    f"select * from (values (date '{FIRST}', 2, 3::double), (date '{LAST}', 1, 'inf'::double)) t (d, n, kwh)"
)
MODELS = {
    "trips": (
        TRIPS,
        [
            check("warns", "row_count", warn_min_rows=2, **BY_DAY),
            check("fails", "row_count", min_rows=2, warn_min_rows=3, **BY_DAY),
            check("lenient", "row_count", {"severity": "warn"}, warn_min_rows=2, **BY_DAY),
            check("hidden", "row_count", {"error_if": "> 5"}),
            check("totals", "manifest_consistency", total_column="kwh", **DELIVERED, **BY_DAY),
            check("field", "required_field_null_rate", columns="car.id"),
            check("dotted", "required_field_null_rate", columns="car.seats"),
        ],
    ),
    "sent": (SENT, []),
    "whole": ("select * from range(3)", [check("whole_rows", "row_count")]),
    "parted": (TRIPS, [check("parted_rows", "row_count", **BY_DAY)]),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = user_project(tmp_path_factory.mktemp("pitfalls"))
    project.write(
        "tests/generic/row_count.sql", "{% test row_count(model) %} select 1 where false {% endtest %}"
    )
    for name, (sql, _) in MODELS.items():
        project.write(f"models/{name}.sql", sql)
    models = [{"name": name, "data_tests": tests} for name, (_, tests) in MODELS.items()]
    project.write("models/schema.yml", {"models": models})
    names = [name for names in TYPE_NAMES.values() for name in names]
    project.write(
        "tests/families.sql",
        f"{{% for name in {names} if execute %}}"
        "-- {{ name }} is {{ run_evidence._type_family(name | lower) }}"
        "\n{% endfor %} select 1 where false",
    )
    return project


@pytest.fixture(scope="module")
def results(project):
    return project.dbt("build", "--vars", f"partition_key: {FIRST}..{LAST}").results


@pytest.fixture(scope="module")
def generated(project, results):
    return generate(Workspace(project.folder))


def recorded(generated, name):
    return [check for record in generated.records for check in record.checks if check.name == name]


def test_a_namesake_test_leaves_the_levels_as_they_are(results, generated):
    assert [results[name].status for name in ("whole_rows", "warns", "fails", "lenient")] == [
        *("pass", "pass", "fail", "warn")
    ]
    assert [check.status for check in recorded(generated, "warns")] == ["passed", "warning"]
    assert [check.status for check in recorded(generated, "fails")] == ["warning", "failed"]
    assert "the config `error_if` would hide failures" in results["hidden"].message


@pytest.mark.integration
@pytest.mark.parametrize("flags", [["--warn-error"], ["--warn-error-options", "{error: [LogTestResult]}"]])
def test_a_namesake_test_leaves_warn_error_in_force(project, generated, flags):
    run = project.dbt("test", "--select", "warns", "--vars", f"partition_key: {LAST}", *flags)
    assert run.results["warns"].status == "fail"


def test_a_total_that_is_no_number_is_not_called_zero(generated):
    first, last = recorded(generated, "totals")
    assert (first.status, last.status) == ("failed", "failed")
    assert "total NaN or infinity against 3" in describe_check(first)
    assert "total 2 against NaN or infinity" in describe_check(last)


def test_a_struct_field_is_refused_and_a_dotted_name_is_not(results):
    assert '"car.id", a field inside a column of trips. Select the field as' in results["field"].message
    assert results["dotted"].status == "pass"


def test_the_record_counts_rows_that_are_in_no_partition(generated):
    first, _ = recorded(generated, "parted_rows")
    assert first.measurements == {"output_rows": 2, "null_partition_rows": 1}
    assert describe_check(first) == "2 rows (at least 1); 1 row in no partition (NULL partition value)"


def test_the_summary_counts_each_row_once(generated):
    passed = [record for record in generated.records if record.asset_key.endswith(("whole", "parted"))]
    lines = run_summary(msgspec.structs.replace(generated, records=passed)).splitlines()
    assert {line.split()[0]: line.rsplit("  ", 1)[1] for line in lines[1:3]} == {
        "whole": "3 rows",
        "parted": "3 rows, and 1 row in no partition (NULL partition value)",
    }


def test_sparks_type_names_over_thrift_and_odbc(results):
    for family, names in TYPE_NAMES.items():
        assert all(f"-- {name} is {family}\n" in results["families"].sql for name in names), family
