import json

import pytest
from click.testing import CliRunner

from evidence_tool.cli.main import main
from evidence_tool.lineage.diff.compare import compare
from tests.lineage.projects import shop
from tests.support.dbt import user_project

STG = "select id, day, cents / 100.0 as amount, clerk from raw.orders where status <> 'void'"
ALL = {"revenue": "changed", "clerks": "changed", "order_count": "changed"}


@pytest.fixture
def old(tmp_path):
    return shop(tmp_path / "old")


@pytest.fixture
def new(tmp_path):
    return shop(tmp_path / "new")


def kinds(changes):
    return {change.name: change.change for change in changes}


def diff(old, new):
    return compare(old.write(), new.write())


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id,day,\r\n  (CENTS/100.0) AS amount, -- EUR\n clerk FROM raw.orders WHERE status != 'void'",
        "select clerk, o.id, o.day, o.cents / 100.0 amount from raw.orders o where o.status <> 'void'",
        f"with rows_kept as ({STG}) select * from rows_kept",
    ],
)
def test_reformatting_is_no_change(old, new, sql):
    assert diff(old, new.model("stg", sql)).sections() == {}


def test_another_target_and_a_missing_catalog_are_no_change(old, new):
    for node in new.manifest["nodes"].values():
        node |= {"schema": "pr", "compiled_code": node["compiled_code"].replace("main.", "pr.")}
    for model in new.manifest["semantic_models"].values():
        model["node_relation"]["schema_name"] = "pr"
    new.catalog.clear()
    assert diff(old, new).sections() == {}


@pytest.mark.parametrize(
    ("before", "after", "metrics", "exposures"),
    [
        ("100.0", "10.0", {"revenue": "changed"}, {"board": "changed"}),
        ("clerk from", "upper(clerk) as clerk from", {"clerks": "changed"}, {"staffing": "changed"}),
        ("'void'", "'VOID'", ALL, {"board": "changed", "staffing": "changed"}),
        ("select", "select distinct", ALL, {"board": "changed", "staffing": "changed"}),
        ("id,", "id, 1 as extra,", {}, {}),
        ("id,", "", {}, {}),
        (", clerk", "", {"clerks": "broken"}, {"staffing": "broken"}),
        ("as amount", "as euros", {"revenue": "broken"}, {"board": "broken"}),
    ],
)
def test_an_edit_reaches_only_what_reads_it(old, new, before, after, metrics, exposures):
    found = diff(old, new.model("stg", STG.replace(before, after)))
    assert (kinds(found.metrics), kinds(found.exposures)) == (metrics, exposures)
    assert found.meets("breaking") == ("broken" in metrics.values())


def test_columns_are_listed_from_the_edit_on(old, tmp_path):
    found = diff(old, shop(tmp_path / "new", "cents"))
    assert [(change.name, change.is_direct) for change in found.columns] == [
        ("stg.amount", True),
        ("daily.total", False),
        ("fct.amount", False),
    ]


def test_a_metrics_own_definition(old, new):
    new.metric("revenue", "fct", "amount", "average").metric(
        "clerks", "fct", " CLERK", "count_distinct", label="C"
    )
    del new.manifest["metrics"]["metric.p.order_count"]
    found = diff(old, new.metric("more", "fct", "id"))
    assert kinds(found.metrics) == {"revenue": "changed", "order_count": "removed", "more": "added"}


@pytest.mark.parametrize(("after", "metrics"), [("day >  {{ start }}", {}), ("day >= {{ start }}", ALL)])
@pytest.mark.parametrize("compiled", [STG, None])
def test_code_that_was_not_compiled_is_compared_as_text(old, new, compiled, after, metrics):
    for project, condition in ((old, "day > {{start}}"), (new, after)):
        code = f"{STG} {{% if is_incremental() %}} and {condition} {{% endif %}}"
        project.model("stg", STG, raw_code=code, compiled_code=compiled)
    assert kinds(diff(old, new).metrics) == metrics


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ({"max_rate": 0.1}, {"max_rate": 0.2}, "loosened"),
        ({"max_rate": 0.1}, {}, None),
        ({}, {"max_rate": 0.1}, "loosened"),
        ({}, {"min_rows": 0}, "loosened"),
        ({"max_rows": 9}, {}, "loosened"),
        ({}, {"max_rows": 9}, None),
        ({"columns": ["a", "b"]}, {"columns": ["a"]}, "loosened"),
        ({"columns": ["a", "b"]}, {"columns": ["c", "b", "a"]}, None),
        ({"values": [1]}, {"values": [1, 2]}, "loosened"),
        ({}, {"allow_empty": True}, "loosened"),
        ({"severity": "ERROR"}, {"severity": "warn"}, "loosened"),
        ({"severity": "warn"}, {}, None),
        ({}, {"error_if": ">10"}, "loosened"),
        ({}, {"where": "a > 1"}, "loosened"),
        ({"where": "a > 1"}, {"where": "A>1"}, None),
        ({"where": "a > 1"}, {"where": "a > 2"}, "changed"),
        ({}, {"enabled": False}, "removed"),
    ],
)
def test_checks(old, new, before, after, change):
    for number, (project, settings) in enumerate([(old, before), (new, after)]):
        config = {
            key: settings[key] for key in settings.keys() & {"severity", "where", "error_if", "enabled"}
        }
        arguments = {key: value for key, value in settings.items() if key not in config}
        generic = {"name": "check", "namespace": "run_evidence", "kwargs": arguments}
        test = {"name": "t", "attached_node": "model.p.fct", "config": config, "test_metadata": generic}
        project.manifest["nodes"][f"test.p.check.{number}"] = test
    assert kinds(diff(old, new).checks) == ({"check on fct": change} if change else {})


def test_the_command(old, new, tmp_path):
    new.model("stg", STG.replace("100.0", "10.0")).exposure("@team | <b>", "model.p.daily")

    def run(*more, state=old.write()):  # noqa: B008
        arguments = ["lineage", "diff", "--state", state, "--target-dir", new.write(), *more]
        return CliRunner().invoke(main, list(map(str, arguments)))

    result = run("--markdown", tmp_path / "comment.md", "--fail-on", "breaking", "--fail-on", "checks")
    assert (result.exit_code, "changed  revenue: it reads fct.amount" in result.output) == (0, True)
    assert "added | `@team \\| <b>` |" in (tmp_path / "comment.md").read_text(encoding="utf-8")
    result = run("--json", "--fail-on", "metrics")
    assert (result.exit_code, json.loads(result.stdout)["metrics"][0]["name"]) == (1, "revenue")
    assert [run(state=folder).exit_code for folder in (tmp_path, new.folder)] == [2, 2]


@pytest.mark.filterwarnings("ignore:.*has no metrics")
def test_a_real_project(tmp_path):
    project = user_project(tmp_path)

    def compile_to(folder, amount, tests, hours):
        project.write("models/m.sql", f"select 1 as id, {amount} as amount")
        project.write("models/n.sql", "select id, amount from {{ ref('m') }}")
        freshness = {
            "freshness": {"error_after": {"count": hours, "period": "hour"}},
            "loaded_at_field": "at",
        }
        sources = [{"name": "raw", "tables": [{"name": "t", "config": freshness}]}]
        models = [{"name": "m", "columns": [{"name": "id", "data_tests": tests}]}]
        project.write("models/p.yml", {"models": models, "sources": sources})
        project.dbt("compile", "--target-path", folder)
        return tmp_path / folder

    before = compile_to("before", 2, ["unique", "not_null"], 1)
    found = compare(before, compile_to("after", 3, [{"unique": {"config": {"severity": "warn"}}}], 2))
    assert kinds(found.columns) == {"m.amount": "changed", "n.amount": "changed"}
    assert kinds(found.checks) == {
        "not_null on m.id": "removed",
        "unique on m.id": "loosened",
        "freshness of raw.t, in hours": "loosened",
    }
