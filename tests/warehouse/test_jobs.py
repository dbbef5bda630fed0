"""How dbt is started for jobs: with what of the user's, and with nothing of theirs touched."""

import re
import shutil

import pytest

from evidence_tool.common.errors import EvidenceError
from evidence_tool.warehouse.places import Partitioning, checked_keys, key_of
from evidence_tool.warehouse.profiles import ProfileRequest, take_profiles
from tests.support.dbt import user_project
from tests.support.tools import ROOT
from tests.warehouse.harness import Site

OVERRIDE = "{% macro duckdb__row_hash(terms) %}{{ return('0 * length(version())') }}{% endmacro %}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A project without the package, whose default target leads nowhere."""
    folder = tmp_path_factory.mktemp("jobs")
    zone = {"user": {"partition_timezone": "{{ env_var('NO_SUCH_VARIABLE', 'Asia/Tokyo') }}"}}
    hook = {"on-run-start": "create table hooked as select 1 as n"}  # fails the second time
    project = user_project(folder, vars=zone, flags={"fail_fast": True}, **hook)
    shutil.rmtree(folder / "dbt_packages")
    (folder / "packages.yml").unlink()
    outputs = {"dev": {"type": "duckdb"}, "prod": {"type": "duckdb", "path": "{{ var('file') }}.duckdb"}}
    project.write("profiles.yml", {"user": {"target": "dev", "outputs": outputs}})
    project.write("macros/own.sql", OVERRIDE)
    project.write("events.csv", "n\n1\n2\n")
    source = {"name": "file", "config": {"meta": {"external_location": "events.csv"}}}
    project.write("models/raw.yml", {"sources": [{"name": "raw", "tables": [{"name": "gone"}, source]}]})
    models = {
        "events": "select timestamp '2026-04-17 20:00:00' as seen_at",
        "passing": "{{ config(materialized='ephemeral') }} select 1 as n",
    }
    return Site(project).build(models, *PROD)


PROD = ("--target", "prod", "--vars", "{file: prod}")


def files(folder):
    kept = [*folder.glob("target/**/*"), *folder.glob("logs/*"), *folder.glob("*")]
    return {path: path.is_file() and path.stem != "prod" and path.read_bytes() for path in kept}


@pytest.mark.integration
def test_the_users_options_are_honoured_and_their_files_and_hooks_left_alone(site, monkeypatch):
    for name, value in {"DBT_FAIL_FAST": "1", "DBT_DEFER": "1", "DBT_EXCLUDE_RESOURCE_TYPES": "test"}.items():
        monkeypatch.setenv(name, value)
    site.connect()
    before = files(site.project.folder)
    requests = {name: site.request(name) for name in ("raw.gone", "raw.file", "passing")}
    requests["events"] = site.request("events", Partitioning("seen_at"), every_partition=True)
    results = site.profile(requests, *PROD, "--select", "nothing", "--full-refresh")

    assert site.dbt.commands == ["test"]
    assert files(site.project.folder) == before
    assert (results["raw.gone"].cause, results["passing"].cause) == ("query_failed", "no_relation")
    assert list(results["events"].partitions) == ["2026-04-18"]
    assert results["events"].partitioning.zone == "Asia/Tokyo"
    # With the project's own `row_hash`, only the constant of each row is left, and it ends in 1.
    assert (results["raw.file"].whole.rows, results["raw.file"].whole.fingerprint[-1]) == (2, "2")


@pytest.mark.integration
def test_without_a_manifest_dbt_parses_and_no_other_table_is_taken_for_the_recorded_one(site):
    requests = {
        "events": site.request("events"),
        "moved": ProfileRequest("source.user.raw.gone", "prod.elsewhere.gone"),
        "unknown": ProfileRequest("model.user.unknown", "prod.main.unknown"),
    }
    results = site.profile(requests, *PROD, "--target-path", "nowhere")
    assert site.dbt.commands == ["parse", "test"]
    assert not (site.project.folder / "nowhere").exists()
    assert results["events"].whole.rows == 1
    assert (results["moved"].cause, results["unknown"].cause) == ("other_relation", "unknown_asset")


def test_a_dbt_that_cannot_start_fails_each_asset(site):
    result = site.profile({"events": site.request("events")}, "--target", "typo")["events"]
    assert result.cause == "dbt_failed" and "typo" in result.detail


def test_nothing_to_do_starts_no_dbt(site):
    assert take_profiles(site.connect(), []) == []
    assert site.dbt.commands == []


def test_each_dispatch_has_a_default_or_no_project_on_another_engine_would_parse():
    sql = "".join(path.read_text() for path in ROOT.glob("macros/**/*.sql"))
    dispatched = set(re.findall(r"dispatch\('(\w+)'", sql))
    assert "row_hash" in dispatched
    assert dispatched <= set(re.findall(r"macro default__(\w+)", sql))


@pytest.mark.parametrize(
    ("grain", "place", "key"),
    [
        ("hour", "2026041706", "2026-04-17T06"),
        ("day", "20260417.0", "2026-04-17"),
        ("year", "2026", "2026"),
        ("day", "202604", None),
        ("day", "99991231", None),
        ("year", "Infinity", None),
        (None, "emea", "emea"),
        *((None, place, None) for place in ("", " emea", "a=b", "2026-04-17", "today", "a\nb", "x" * 501)),
    ],
)
def test_a_place_has_a_key_only_if_that_key_would_select_it(grain, place, key):
    assert key_of(Partitioning("column", grain), place) == key


@pytest.mark.parametrize("key", ["2026-04", "emea", "unpartitioned"])
def test_a_key_of_another_grain_is_refused(key):
    with pytest.raises(EvidenceError, match="no partition of a table that is divided by day"):
        checked_keys(Partitioning("day"), [key])
