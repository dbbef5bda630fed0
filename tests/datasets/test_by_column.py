"""A failure that is confined to columns, on fake artifacts whose SQL is really traced."""

import shutil

import pytest

import evidence_tool as tool
from evidence_tool import EvidenceError
from tests.support.ledger import ask, record
from tests.support.verdicts import DAY, edit_json

SQL = {
    "orders": "select 1 as id, 2 as amount, 'x' as note, current_date as day",
    "total": "select id, amount * 2 as doubled, upper(note) as loud from db.main.orders",
    "noted": "select id, amount from db.main.orders where note <> ''",
    "last": "select doubled, loud from db.main.total",
}
OLDER = SQL | {"total": "select id, length(note) as doubled, note as loud from db.main.orders"}


def build(workspace, artifacts, statuses, built_with=SQL):
    """The project's `target/` has SQL, whatever the tables were built with."""
    folder = artifacts.build(statuses, partition=DAY)

    def add_sql(nodes, sql):
        for node in nodes:
            node.update(
                {"compiled_code": sql[name]} if (name := node["unique_id"].split(".")[-1]) in sql else {}
            )

    edit_json(folder / "manifest.json", lambda manifest: add_sql(manifest["nodes"].values(), SQL))
    edit_json(folder / "run_results.json", lambda results: add_sql(results["results"], built_with))
    record(workspace, folder)
    shutil.rmtree(workspace.project_dir / "target", ignore_errors=True)
    folder.rename(workspace.project_dir / "target")


@pytest.fixture
def project(artifacts):
    artifacts.model("orders", tests=["unique", "not_null"]).model("total", ["orders"])
    artifacts.model("noted", ["orders"]).model("last", ["total"])
    artifacts.nodes["orders:not_null"]["test_metadata"]["kwargs"] = {"column_name": "note"}
    return artifacts


def verdicts(workspace, *questions):
    return [
        ask(workspace, *question.split()[:1], columns=question.split()[1]).verdict for question in questions
    ]


def test_only_the_columns_that_a_failed_one_reaches_are_blocked(local_workspace, project):
    build(local_workspace, project, {"orders:not_null": "fail"})
    assert verdicts(local_workspace, "orders ID,amount", "total doubled", "last doubled") == ["note"] * 3
    assert (
        verdicts(local_workspace, "orders note", "total id,loud", "last loud", "noted id") == ["blocked"] * 4
    )
    assert "orders.note failed" in ask(local_workspace, "last", columns=["doubled"]).reason
    assert not ask(local_workspace, "last").usable
    assert tool.explain(local_workspace, "last", DAY).failed_columns == ["orders.note"]
    with pytest.raises(EvidenceError, match="no column `notes`"):
        ask(local_workspace, "orders", columns="notes")


def test_any_other_failure_spoils_every_column(local_workspace, project):
    build(local_workspace, project, {"orders:not_null": "fail", "orders:unique": "fail"})
    assert verdicts(local_workspace, "orders id", "total doubled") == ["blocked"] * 2


def test_what_dbt_skipped_lacks_its_rows_in_every_column(local_workspace, project):
    build(
        local_workspace, project, {"orders:not_null": "fail", "total": "skipped", "total:unique": "skipped"}
    )
    assert verdicts(local_workspace, "total doubled", "orders id") == ["blocked", "note"]


def test_lineage_of_other_code_than_built_the_table_is_not_believed(local_workspace, project):
    build(local_workspace, project, {"orders:not_null": "fail"}, built_with=OLDER)
    assert verdicts(local_workspace, "orders id", "total doubled", "last doubled") == [
        "note",
        "blocked",
        "blocked",
    ]


def test_without_a_manifest_only_declared_columns_of_the_failed_table_are_spared(local_workspace, project):
    project.nodes["orders"]["columns"] = {"id": {}, "note": {}}
    record(local_workspace, project.build({"orders:not_null": "fail"}, partition=DAY))
    assert verdicts(local_workspace, "orders id", "orders notes", "total doubled") == [
        "note",
        "blocked",
        "blocked",
    ]


@pytest.mark.parametrize(("then", "expected"), [(OLDER, "blocked"), (SQL, "note")])
def test_a_table_is_judged_by_the_sql_that_a_view_had_when_it_was_read(
    local_workspace, project, then, expected
):
    project.nodes["total"]["config"]["materialized"] = "view"
    build(local_workspace, project, {"orders:not_null": "fail"}, built_with=then)
    only_the_view = {name: None for name in project.nodes if not name.startswith("total")}
    build(local_workspace, project, only_the_view)
    assert verdicts(local_workspace, "total doubled", "last doubled") == ["note", expected]
