"""The table of cases on DuckDB."""

import duckdb
import pytest

from tests.dbt_package.cases import CASES
from tests.dbt_package.harness import LEVELS, case_project
from tests.support.engines import SESSION_ZONE, duckdb_engine_in

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    return case_project(folder, CASES, duckdb_engine_in(folder))


@pytest.fixture(scope="module")
def built(project):
    return project.dbt("build")


@pytest.fixture(scope="module")
def compiled(project, built):
    return project.dbt("compile")


@pytest.fixture(scope="module")
def database(project, compiled):
    with duckdb.connect(project.folder / "user.duckdb", read_only=True) as connection:
        connection.execute(f"set TimeZone = '{SESSION_ZONE}'")
        yield connection


@each_case
def test_build_measures_and_grades(built, case):
    case.verify(built.results[case.name])


@each_case
def test_compile_gives_a_plain_query_with_the_same_verdicts(compiled, database, case):
    result = compiled.results[case.name]
    assert result.marker is None
    faults = {key: LEVELS[level] for key, level, *_ in database.execute(result.sql).fetchall()}
    assert faults == {key: level for key, (level, _) in case.expect.items() if level != "pass"}


@pytest.mark.parametrize(
    ("column", "condition"),
    [
        ("as_date", """"as_date" >= date '2026-04-17' and "as_date" < date '2026-04-18'"""),
        ("as_day_text", """"as_day_text" >= '2026-04-17' and "as_day_text" < '2026-04-18'"""),
        ("as_day_integer", '"as_day_integer" >= 20260417 and "as_day_integer" < 20260418'),
        ("as_timestamptz", """"as_timestamptz" < '2026-04-18 00:00:00+00:00'"""),
    ],
)
def test_the_filter_is_a_half_open_range_on_the_bare_column(compiled, column, condition):
    assert condition in compiled.results[f"day_{column}"].sql


def test_a_long_ranges_query_does_not_grow_with_it(compiled):
    assert (
        max(len(compiled.results[case.name].sql) for case in CASES if case.name.startswith("long_")) < 9_000
    )


def test_a_range_reads_the_table_once(compiled):
    assert compiled.results["nulls_by_day"].sql.count('"orders"') == 1


def test_store_failures_keeps_the_partitions_at_fault(built, database):
    def stored(name):
        return database.execute(f"select * from {built.results[name].relation} order by 1").fetchall()

    assert stored("stored_failures") == [("2026-04-02", 2, 0), ("2026-04-04", 1, 2)]
    assert stored("stored_pass") == []
    assert len(stored("long_nulls_stored")) == 118


@pytest.mark.parametrize("name", ["equal_awkward", "complete_awkward_values", "nulls_odd_names"])
def test_users_text_cannot_leave_the_marker(built, name):
    line = built.results[name].sql.strip().splitlines()[0]
    body = line.removeprefix("/* run_evidence:v1 ").removesuffix(" */")
    assert not set(body) & set("*/'`;$%")
    assert '\\"' not in body
    assert body.isascii()


def test_the_log_says_what_was_measured(built):
    assert 'rows_empty at 2026-04-02: {"output_rows": 0}' in built.output
    assert "manifest_in_full: and 8 more at fault" in built.output
