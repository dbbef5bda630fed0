"""Ranges at the limit of 10,000 partitions, and how the tool reads them back."""

from evidence_tool.artifacts.run import read_target
from tests.dbt_package.cases.checks import nulls, rows
from tests.dbt_package.cases.ranges import events_in
from tests.dbt_package.cases.scopes import NEW_YORK
from tests.dbt_package.harness import Case

HOURS = "2026-01-01T00..2027-02-21T15"
DAYS = "2000-01-01..2027-05-18"
MONTHS = "1900-01..2733-04"


def _counted(name, span):
    expect = {key: rows("pass" if n else "fail", n) for key, n in events_in(span, NEW_YORK).items()}
    arguments = {"partition_column": "as_timestamptz"}
    return Case(name, "row_count", span, expect, arguments, "events", zone=NEW_YORK)


LONGEST = [
    _counted("most_days", DAYS),
    _counted("most_months", MONTHS),
    Case(
        "most_hours",
        "required_field_null_rate",
        HOURS,
        {key: nulls("pass" if n else "fail", n, {"as_date": 0}) for key, n in events_in(HOURS).items()},
        {"partition_column": "as_iso_text", "columns": "as_date"},
        "events",
    ),
]


def verify_longest(project, run, case):
    result = run.results[case.name]
    assert result.status == "fail", result.message
    assert len(case.expect) == 10_000 and len(result.sql) < 950_000
    (invocation,) = read_target(project.folder / "target").invocations
    (marker,) = (found.marker for node, found in invocation.results.items() if f".{case.name}." in node)
    assert {reading.key: (reading.level, reading.measurements) for reading in marker.partitions} == {
        key: (level, measured | {"null_partition_rows": 1}) for key, (level, measured) in case.expect.items()
    }
