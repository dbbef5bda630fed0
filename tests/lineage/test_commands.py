import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from evidence_tool.cli.main import main
from evidence_tool.lineage.engine import Engine
from tests.lineage.models import EXAMPLE_MODEL, EXAMPLE_ONTOLOGY, library, manifest, metric


def lineage(*args):
    return CliRunner().invoke(main, ["lineage", *map(str, args)], catch_exceptions=False)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A dbt project as the working directory, on a machine with no display."""
    (tmp_path / "dbt_project.yml").write_text("name: library\ntarget-path: built")
    (tmp_path / "built").mkdir()
    (tmp_path / "built" / "manifest.json").write_text(json.dumps(manifest()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def opened(monkeypatch):
    addresses = []
    monkeypatch.setattr("webbrowser.open", addresses.append)
    return addresses


def test_bare_lineage_writes_the_projects_page_and_prints_its_path(project, opened):
    result = lineage()
    assert (result.exit_code, opened) == (0, [])
    assert (project / result.stdout.strip()).samefile(project / "reports" / "lineage.html")


def test_with_a_display_the_page_opens_unless_told_not_to(project, opened, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":0")
    lineage("--no-open")
    lineage("view", "--out", "page.html")
    assert opened == [(project / "page.html").resolve().as_uri()]


def test_dump_prints_or_writes_the_engines_graph(tmp_path):
    printed = lineage("dump", "--model", EXAMPLE_MODEL, "--ontology", EXAMPLE_ONTOLOGY).stdout_bytes
    lineage(
        "dump", "--model", EXAMPLE_MODEL, "--ontology", EXAMPLE_ONTOLOGY, "--out", tmp_path / "graph.json"
    )
    assert json.loads(printed) == Engine(EXAMPLE_MODEL, ontology_path=EXAMPLE_ONTOLOGY).lineage()
    assert (tmp_path / "graph.json").read_bytes() == printed


@pytest.mark.filterwarnings("always::RuntimeWarning")
def test_a_project_with_no_metrics_is_told_what_to_do(project):
    (project / "built" / "manifest.json").write_text('{"nodes": {}}')
    result = lineage("dump")
    assert (result.exit_code, json.loads(result.stdout)["nodes"]) == (0, [])
    assert "has no metrics" in result.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["dump", "--target-dir", "nowhere"], "does not exist. Run dbt first"),
        (["dump", "--model", "nothing.yaml"], "nothing.yaml cannot be read"),
        (["dump", "--model", "a", "--target-dir", "b"], "not both"),
        (["dump", "--mapping", "a"], "Give --ontology too"),
        (["dump", "--out", "built"], "built cannot be written"),
        (["impact", "feees"], "Did you mean `fees`?"),
        (["impact", "day"], "names several things: wh.core.fines.day, wh.core.loans.day"),
    ],
)
def test_unusable_input_is_one_message(project, args, message):
    result = lineage(*args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "metrics"),
    [
        ("fct_refunds", ["net_revenue", "refunded_amount"]),
        ("dataset:customers", ["business_revenue"]),
        ("order_count", ["average_order_value"]),
        ("DIM_CUSTOMERS.segment", ["business_revenue"]),
        ("customers.is_business", ["business_revenue"]),
        ("fct_orders.channel", []),
        # The refunds query joins on it, so it decides which refunds count.
        ("fct_orders.order_id", ["average_order_value", "net_revenue", "order_count", "refunded_amount"]),
    ],
)
def test_impact_lists_the_metrics_that_read_a_name(name, metrics):
    assert (
        json.loads(lineage("impact", name, "--model", EXAMPLE_MODEL, "--json").stdout)["metrics"] == metrics
    )


def test_impact_upstream_takes_a_concept_path():
    result = lineage("impact", "Customer.lifetime_spend", "--upstream", "--ontology", EXAMPLE_ONTOLOGY)
    assert result.stdout.split("\n\n") == [
        "Upstream of metric Customer.lifetime_spend",
        "Datasets (2)\n  customers\n  orders",
        "Tables (2)\n  shop.main.dim_customers\n  shop.main.fct_orders",
        "Columns (1)\n  shop.main.fct_orders.amount\n",
    ]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_impact_owns_up_to_what_it_did_not_understand(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(library(metric("cube\x1b[2J", "[a]", "MDX"))))
    output = lineage("impact", "towns", "--model", tmp_path / "model.json").stdout
    assert output.endswith(
        "No metric is known to read it.\n\nNot understood, and may read it too\n  metric cube\\x1b[2J\n"
    )


def test_help_loads_nothing_heavy():
    code = "import sys, evidence_tool.cli.lineage; print({'sqlglot', 'jinja2', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
