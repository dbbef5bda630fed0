import json

from evidence_tool.render.lineage_page import render_lineage_page
from tests.lineage.models import dataset, dbt_metric, graph_of, library, manifest, metric


def leaky_model():
    """Each place that can hold SQL or a literal holds HUSH."""
    hush = "x = 'HUSH'"
    loans = dataset(
        "loans", {"fee": f"CASE WHEN {hush} THEN fee END"}, f"select * from t where {hush} -- HUSH"
    )
    loans |= {"description": hush, "custom_extensions": [{"vendor_name": "ACME", "data": {"HUSH": hush}}]}
    loans["fields"][0] |= {
        "description": hush,
        "custom_extensions": [{"vendor_name": "DATUS", "data": "{HUSH"}],
    }
    datasets = [
        loans,
        dataset("fines", ["cents"], "fines where HUSH = 1"),
        dataset("f", [], "select * from f('HUSH')"),
    ]
    return library(
        metric("quoted", 'SUM(CASE WHEN loans.fee = "HUSH" THEN 1 END)'),
        metric("broken", "SUM('HUSH'"),
        metric("command", "SHOW HUSH"),
        metric("cube", "[HUSH]", "MDX"),
        metric(
            "filtered",
            derive={"type": "filter", "base": "fees", "where": "loans.fee = 'HUSH'", "fill": 31337},
        ),
        metric("composed", derive={"type": "compose", "expr": "fees * 31337"}, params={"cut": "HUSH"}),
        metric("novel", derive={"type": hush, "more": {"name": "HUSH"}}, time_dimension=hush),
        metric(
            "framed", window={"base": "fees", "frame": {"preceding": 3, "function": hush, "when": ["HUSH"]}}
        ),
        metric("tuned", params=[{"name": "cut", "default": "HUSH", "allowed": [31337]}], window=hush),
        datasets=datasets,
        relationships=[],
    )


def assert_hidden(document, kind):
    plain, redacted = graph_of(document, kind), graph_of(document, kind, redact_sql=True)
    assert "HUSH" in json.dumps(plain.data)
    for text in (json.dumps(redacted.data), render_lineage_page(redacted.data), *redacted.warnings):
        assert not any(secret in text for secret in ("HUSH", "31337", "SUM("))
    assert redacted.edges == plain.edges
    for key, node in plain.nodes.items():
        assert redacted.nodes[key] | {"detail": None} == node | {"detail": None}
        assert list(redacted.nodes[key]["detail"]) == list(node["detail"])
    return redacted


def test_an_ossie_model_keeps_its_shape_and_names(caplog):
    graph = assert_hidden(leaky_model(), "model_path")
    assert caplog.text == ""
    assert graph.metric("filtered")["derive"] == {
        "type": "filter",
        "base": "fees",
        "where": "<redacted>",
        "fill": "<redacted>",
    }
    assert graph.metric("framed")["window"]["frame"]["preceding"] == 3
    assert graph.metric("tuned")["parameters"][0]["name"] == "cut"


def test_a_dbt_project_keeps_its_shape_and_names():
    document = manifest(
        dbt_metric("filtered", where="{{ Dimension('member__plan') }} = 'HUSH'"),
        dbt_metric("broken", where="{{ HUSH("),
        dbt_metric("filled", measure={"name": "fee", "fill_nulls_with": 31337}),
        dbt_metric("derived", "derived", expr="fees * 31337", metrics=[{"name": "fees"}]),
    )
    assert assert_hidden(document, "target_dir").metric("filtered")["filters"] == ["<redacted>"]
