"""The same two nights of promotions on each engine."""

import re
from dataclasses import replace

import pytest

from tests.support.postgres import administer
from tests.support.tools import ROOT
from tests.warehouse.harness import Site
from tests.warehouse.nights import AWKWARD, D1, D2, D3, D4, play

pytestmark = pytest.mark.integration

REDSHIFT_FUNCTIONS = """
create function farmFingerprint64(text) returns bigint return hashtextextended($1, 0);
create function convert_timezone(text, text, timestamp) returns timestamp
    return timezone($2, timezone($1, $3));
"""
# fakesnow describes a temporary table as having no columns.
PLAIN_STAGE = """
{% macro snowflake__create_stage(work, name, sql) %}
    {% do run_query('use schema ' ~ work.promoted.without_identifier()) %}
    {% do run_query('create table ' ~ name ~ ' as ' ~ sql) %}
    {{ return(name) }}
{% endmacro %}
"""
# It also keeps tables' comments only in memory, unless this database is there already.
KEEP_COMMENTS = """
import duckdb
connect = duckdb.connect
duckdb.connect = lambda **options: connect(**options).execute("attach 'comments.db' as _fs_global")
"""


def act_as_redshift(folder, request):
    """Gives PostgreSQL Redshift's macros, but for the one that depends on its driver, and its functions."""
    url = f"postgresql://evidence@127.0.0.1:{request.getfixturevalue('postgres_port')}/postgres"
    administer(url, REDSHIFT_FUNCTIONS)
    # Later tests of PostgreSQL itself must not find them.
    request.addfinalizer(lambda: administer(url, "drop function farmFingerprint64, convert_timezone cascade"))
    sql = "".join(path.read_text() for path in ROOT.glob("macros/*/engines/redshift.sql"))
    (folder / "macros").mkdir()
    (folder / "macros/as_redshift.sql").write_text(
        "".join(
            f"{{% macro postgres__{call} %}}{{{{ return(run_evidence.redshift__{call}) }}}}{{% endmacro %}}"
            for call in re.findall(r"macro redshift__(?!exact_types)(.*?\))", sql)
        )
    )


@pytest.fixture(scope="module", params=["duckdb", "postgres", "spark", "trino", "snowflake", "redshift"])
def nights(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "redshift":
        act_as_redshift(folder, request)
    engine = request.getfixturevalue(f"{request.param.replace('redshift', 'postgres')}_engine")
    if request.param == "trino":
        engine = replace(engine, output=engine.output | {"database": "iceberg"})
    if request.param == "snowflake":
        (folder / "macros").mkdir()
        (folder / "macros/plain_stage.sql").write_text(PLAIN_STAGE)
        engine = replace(engine, prelude=KEEP_COMMENTS + engine.prelude)
    return play(engine, folder)


def outcomes(nights, night, name):
    return {key: part.outcome for key, part in nights.results[night][name].partitions.items()}


def test_just_the_partitions_asked_for_are_copied(nights):
    assert outcomes(nights, 0, "days") == {D1: "copied", D2: "copied", D4: "copied"}
    ids = nights.ids[0]
    assert (ids["days"], ids["hours"], ids["texts"], ids["regions"]) == ([0, 1, 2], [4, 5, 6], [1, 2], [1, 2])
    assert (nights.results[0]["days"].existed, nights.results[1]["days"].existed) == (False, True)


def test_the_copy_has_the_fingerprint_and_recipe_of_the_profile(nights):
    for night, name in ((0, "days"), (0, "hours"), (1, "whole"), (1, "grows")):
        profile = nights.profiles[night][name]
        key, held = next(iter(nights.results[night][name].partitions.items()))
        checked = profile.partitions[key]
        assert (held.rows, held.fingerprint, held.recipe) == (
            checked.rows,
            checked.fingerprint,
            profile.recipe,
        )


def test_rows_that_changed_since_they_were_checked_are_not_copied(nights):
    assert outcomes(nights, 1, "days") == {D1: "copied", D2: "already_there", D3: "changed"}
    assert nights.ids[1]["days"] == [2, 11]


def test_a_whole_table_is_replaced(nights):
    assert [ids["whole"] for ids in nights.ids] == [[1, 2], [2, 3]]


def test_asking_again_changes_nothing(nights):
    assert outcomes(nights, 1, "texts") == {"2026-04-30": "already_there"}
    assert nights.ids[1]["texts"] == [1, 2]


def test_a_partition_can_be_emptied_inspected_or_removed(nights):
    hours = nights.results[1]["hours"].partitions.values()
    assert [(part.outcome, part.rows) for part in hours] == [
        ("inspected", 1),
        ("copied", 0),
        ("inspected", 0),
    ]
    assert outcomes(nights, 1, "regions") == {"amer": "copied", "apac": "removed", AWKWARD: "removed"}
    assert (nights.ids[1]["hours"], nights.ids[1]["regions"]) == ([4], [1, 3])


def test_a_new_column_is_added(nights):
    assert nights.results[1]["grows"].added_columns in (["Select Me"], ["select me"])  # Trino folds case
    assert [(row[0], row[2]) for row in nights.extra["grown"]] == [("1", "None"), ("12", "8")]


def test_another_change_of_schema_is_refused_and_bad_rows_are_still_removed(nights):
    for name, column in (("shrinks", "n"), ("retyped", "id")):
        refusal = nights.results[1][name].refusal
        assert (refusal.cause, refusal.detail.lower().split()[0]) == ("schema_changed", column)
    assert outcomes(nights, 1, "shrinks") == {D1: "refused", D2: "removed"}
    assert (nights.ids[1]["shrinks"], nights.ids[1]["retyped"]) == ([1], [1, 2])


def test_a_copy_keeps_its_partitioning(nights):
    assert nights.results[1]["redivided"].cause == "partitioning_changed"
    assert nights.ids[1]["redivided"] == [1, 2]


def test_a_table_that_promotion_did_not_create_is_left_alone(nights):
    assert [results["taken"].cause for results in nights.results] == ["target_not_ours"] * 2
    assert nights.ids[1]["taken"] == [77]


def test_the_status_table_is_replaced_and_its_text_stays_text(nights):
    assert nights.status == [
        [["200"]],
        [
            ["model.user.days", "days", D1, "yes", "no", "pass", "None", "run"],
            ["model.user.days", "days", AWKWARD, "no", "yes", "None", f"{AWKWARD}  '), ('", "None"],
        ],
    ]


def test_trino_refuses_a_connector_with_no_atomic_replace(trino_engine, tmp_path):
    site = Site(trino_engine.project(tmp_path)).build({"whole": "select 1 as id"})
    profile = site.profile({"whole": site.request("whole")})["whole"]
    request = site.promotion("whole", profile, ["unpartitioned"], "live")
    assert site.promote({"whole": request})["whole"].cause == "no_atomic_replace"
