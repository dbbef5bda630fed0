"""What kind a test is and whose it is, from the manifest that real dbt writes."""

import pytest

from evidence_tool.artifacts.manifest import read_manifest
from tests.support.dbt import user_project
from tests.support.verdicts import judged

OWN_TESTS = """
{% test row_count(model) %} select 1 from {{ model }} where false {% endtest %}
{% test unit(model) %} select 1 from {{ model }} where false {% endtest %}
{% test no_twins(model) %} {{ twins_of(model) }} {% endtest %}
{% macro twins_of(model) %} {{ run_evidence.test_duplicate_idempotency(model, key='id') }} {% endmacro %}
"""
PACKAGE_TESTS = "{% test partition_completeness(model) %} select 1 from {{ model }} {% endtest %}"


def declared(name, test, **arguments):
    return {test: {"name": name, "arguments": arguments}}


def link(name, to):
    return declared(name, "relationships", column_name="id", to=to, field="id")


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    """The project and the package `crm` both have `accounts`, and the project replaces crm's `leads`."""
    folder = tmp_path_factory.mktemp("namesakes")
    project = user_project(folder, models={"crm": {"+schema": "crm", "leads": {"+enabled": False}}})
    project.write("macros/tests.sql", OWN_TESTS)
    project.write("dbt_packages/crm/dbt_project.yml", {"name": "crm"})
    project.write("dbt_packages/crm/macros/tests.sql", PACKAGE_TESTS)
    for model in ("accounts", "leads", "deals"):
        project.write(f"dbt_packages/crm/models/{model}.sql", "select 1 as id")
    for model in ("accounts", "leads", "stock_v1", "stock_v2"):
        project.write(f"models/{model}.sql", "select 1 as id")
    in_package = {
        "accounts": [
            declared("shadowed", "unique", column_name="id"),
            link("shadowed_link", "ref('deals')"),
            link("shadowed_link_to_itself", "ref('crm', 'accounts')"),
        ],
        "leads": [declared("replaced", "unique", column_name="id"), link("replaced_link", "ref('deals')")],
        "deals": [link("own_link", "ref('accounts')"), declared("packages_own", "partition_completeness")],
    }
    entries = [{"name": name, "data_tests": tests} for name, tests in in_package.items()]
    project.write("dbt_packages/crm/models/crm.yml", {"models": entries})
    tests = [
        declared("ours", "run_evidence.row_count"),
        {"name": "ours_by_test_name", "test_name": "run_evidence.partition_completeness"},
        declared("wrapped", "no_twins"),
        declared("projects_own", "row_count"),
        declared("projects_own_by_package", "user.row_count"),
        declared("another_packages", "crm.partition_completeness"),
        declared("named_unit", "unit"),
        link("link_to_namesake", "ref('crm', 'accounts')"),
    ]
    versions = [{"v": 1, "data_tests": [link("link_to_next_version", "ref('stock', v=2)")]}, {"v": 2}]
    entries = [{"name": "accounts", "data_tests": tests}, {"name": "stock", "versions": versions}]
    project.write("models/models.yml", {"models": entries})
    run = project.dbt("parse")
    assert run.code == 0, run.output
    return {check.name: check for check in read_manifest(folder / "target").project.checks.values()}


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("shadowed", "user.accounts"),
        ("shadowed_link", "user.accounts"),
        ("shadowed_link_to_itself", "user.accounts"),
        ("replaced", "user.leads"),
        ("replaced_link", "user.leads"),
        ("own_link", "crm.deals"),
        ("link_to_namesake", "user.accounts"),
        ("link_to_next_version", "user.stock.v1"),
    ],
)
def test_a_test_belongs_to_the_table_that_it_reads(checks, name, owner):
    assert checks[name].owners == (f"model.{owner}",)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("ours", "row_count"),
        ("ours_by_test_name", "partition_completeness"),
        ("wrapped", "duplicate_idempotency"),
        ("projects_own", "user.row_count"),
        ("projects_own_by_package", "user.row_count"),
        ("packages_own", "crm.partition_completeness"),
        ("another_packages", "crm.partition_completeness"),
        ("named_unit", "user.unit"),
        ("shadowed", "unique"),
    ],
)
def test_checks_are_told_apart_by_package(checks, name, kind):
    assert checks[name].kind == kind


@pytest.mark.parametrize(
    ("namespace", "required", "status"),
    [
        ("run_evidence", "row_count", "passed"),
        (None, "row_count", "skipped"),
        (None, "run_evidence.row_count", "skipped"),
        ("other", "row_count", "skipped"),
        (None, "shop.row_count", "passed"),
    ],
)
def test_a_namesake_is_not_a_required_check(artifacts, namespace, required, status):
    artifacts.model("orders", tests=["row_count"])
    artifacts.nodes["orders:row_count"]["test_metadata"]["namespace"] = namespace
    assert judged(artifacts.build(), policy=[{"require_checks": required}])["orders"].status == status
