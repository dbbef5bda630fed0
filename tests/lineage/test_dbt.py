import json
import shutil

import pytest

from evidence_tool import ModelError
from evidence_tool.lineage.dump import graph_json
from tests.lineage.models import (
    EXAMPLE_MODEL,
    EXAMPLE_ONTOLOGY,
    Graph,
    dbt_metric,
    graph_of,
    manifest,
    semantic_model,
)
from tests.support.dbt import EXAMPLE, Project
from tests.support.tools import ROOT

LOANS, FINES, MEMBERS, TOWNS = (
    f"aggregates dataset:{name}" for name in ("loans", "fines", "members", "towns")
)
FEES, FINED = {"name": "fees"}, {"name": "fined"}


def dbt_graph(*metrics):
    return graph_of(manifest(*metrics), "target_dir")


def test_semantic_models_become_datasets_tables_and_joins():
    graph = dbt_graph()
    assert graph.into("dataset:members") == {"reads_table table:wh.core.members", "join dataset:loans"}
    assert [key for key in graph.edges if key.startswith("join:")] == [
        "join:fines.loan",
        "join:loans.member",
        "join:members.town",
    ]
    assert graph.nodes["table:wh.core.loans"]["detail"]["dbt_unique_id"] == "model.library.loans"
    assert graph.metric("fees")["dimensions"] == [
        "loans.day",
        "loans.desk",
        "members.plan",
        "towns.county",
        "towns.month",
    ]


@pytest.mark.parametrize(
    ("kind", "params", "edges"),
    [
        (
            "simple",
            {"expr": "cents", "metric_aggregation_params": {"semantic_model": "fines", "agg": "max"}},
            {FINES},
        ),
        (
            "ratio",
            {"numerator": FINED, "denominator": FEES},
            {"compose_member metric:fined", "compose_member metric:fees"},
        ),
        (
            "derived",
            {"expr": "fees - was", "metrics": [FEES, FINED | {"alias": "was", "offset_to_grain": "month"}]},
            {"compose_member metric:fees", "window_base metric:fined"},
        ),
        ("cumulative", {"measure": {"name": "fee"}}, {LOANS}),
        ("cumulative", {"cumulative_type_params": {"metric": FEES}}, {"window_base metric:fees"}),
        (
            "conversion",
            {
                "conversion_type_params": {
                    "entity": "loan",
                    "base_measure": {"name": "fee"},
                    "conversion_measure": {"name": "cents"},
                }
            },
            {LOANS, FINES},
        ),
        (
            "conversion",
            {"conversion_type_params": {"entity": "loan", "base_metric": FEES, "conversion_metric": FINED}},
            {"window_base metric:fees", "window_second metric:fined"},
        ),
    ],
)
def test_each_type_in_both_styles(kind, params, edges):
    graph = dbt_graph(dbt_metric("m", kind, **params))
    assert (graph.into("metric:m"), graph.warnings) == (edges, [])


@pytest.mark.parametrize(
    ("where", "edges"),
    [
        ("{{ Dimension('loan__desk') }} = 'a'", set()),
        ("{{ TimeDimension('metric_time', 'day') }} > '2026-01-01'", set()),
        ("{{ Entity('member') }} is not null and fee > 0", set()),
        ("note = 'Dimension(''member__plan'')' {# {{ Dimension('member__plan') }} #}", set()),
        ('{{Dimension(name="member__plan")}} = 1', {MEMBERS}),
        ("{{ Entity('member__town') }} = 1", {MEMBERS}),
        ("{{ Dimension('town__county', entity_path=['member']) }} = 1", {TOWNS}),
        ("{{ Dimension('member__town__month__year').grain('year') }} = 1", {TOWNS}),
        ("{{ Metric('fined', group_by=['loan']) }} > 0", {"derive_base metric:fined"}),
    ],
)
def test_dependencies_through_filters(where, edges):
    graph = dbt_graph(dbt_metric("m", where=where))
    assert (graph.into("metric:m"), graph.warnings) == ({LOANS} | edges, [])
    assert graph.nodes["metric:m"]["badges"][0] == "filter"


def test_filters_on_an_input_metric_or_measure_count_too():
    only = {"filter": {"where_sql_template": "{{ Dimension('member__plan') }} = 1"}}
    graph = dbt_graph(
        dbt_metric("a", measure={"name": "fee"} | only),
        dbt_metric("b", "ratio", numerator=FEES | only, denominator=FEES),
    )
    assert graph.into("metric:a") == {LOANS, MEMBERS}
    assert graph.into("metric:b") == {"compose_member metric:fees", MEMBERS}


@pytest.mark.parametrize(
    "where",
    [
        "{{ Dimension('member__age') }} > 1",
        "{{ Dimension('member__' ~ 'plan') }} = 1",
        "{{ Metric('gone', ['loan']) }} > 1",
        "{{ Dimension('loan__desk' }}",
        "{{ ''.__class__.__mro__ and cycler }}",
        "fee in (select fee from elsewhere)",
    ],
)
def test_a_filter_that_cannot_be_followed_is_marked(where):
    graph = dbt_graph(dbt_metric("m", where=where))
    assert (graph.into("metric:m"), graph.metric("m")["reads_known"]) == ({LOANS}, False)


def test_an_entity_that_identifies_rows_of_two_models_joins_to_both():
    document = manifest()
    document["semantic_models"]["cards"] = semantic_model("cards", {"member": "unique"}, ["colour"])
    edges = graph_of(document, "target_dir").edges
    assert edges["join:loans.member"]["target"] == "dataset:members"
    assert edges["join:loans.member.cards"]["target"] == "dataset:cards"


def test_a_balance_does_not_add_over_time():
    own = {"semantic_model": "loans", "agg": "sum", "non_additive_dimension": {"name": "day"}}
    graph = dbt_graph(dbt_metric("m", metric_aggregation_params=own))
    assert graph.metric("m")["semantics"]["additivity"] == "semi_additive"


def test_metrics_from_before_semantic_models():
    old = {
        "name": "fees",
        "type": "sum",
        "sql": "fee",
        "timestamp": "day",
        "depends_on": {"nodes": ["model.p.loans"]},
    }
    twice = {
        "name": "twice",
        "calculation_method": "derived",
        "expression": "fees * 2",
        "depends_on": {"nodes": ["metric.p.fees"]},
    }
    document = {
        "nodes": {"model.p.loans": {"name": "loans", "schema": "s"}},
        "metrics": {"a": old, "b": twice},
    }
    graph = graph_of(document, "target_dir")
    assert graph.into("metric:twice") == {"compose_member metric:fees"}
    assert (graph.metric("twice")["columns"], graph.metric("twice")["time_dimension"]) == (
        ["s.loans.fee"],
        "loans.day",
    )


def test_the_order_of_the_manifest_does_not_matter():
    document = manifest()
    backwards = document | {
        key: dict(reversed(document[key].items())) for key in ("metrics", "semantic_models")
    }
    assert json.dumps(graph_of(backwards, "target_dir").data) == json.dumps(dbt_graph().data)


@pytest.mark.parametrize(
    ("document", "code", "cause"),
    [
        ({"results": []}, "unreadable", "is not a dbt manifest"),
        (manifest(dbt_metric("m", measure={"name": "gone"})), "unknown_reference", "measure `gone`"),
        (manifest(dbt_metric("m", "derived", metrics=[{"name": ""}])), "unknown_reference", "metric ``"),
        (manifest(dbt_metric("m", where="{{ Metric('m', ['loan']) }} > 1")), "cycle", "`m` -> `m`"),
    ],
)
def test_an_unusable_manifest(document, code, cause):
    with pytest.raises(ModelError, match=cause) as caught:
        graph_of(document, "target_dir")
    assert caught.value.code == code


@pytest.fixture(scope="module")
def example_targets(tmp_path_factory):
    """The example shop, parsed by real dbt in two folders."""
    folders = [tmp_path_factory.mktemp("shop") for _ in range(2)]
    for folder in folders:
        for name in EXAMPLE:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
        assert Project(folder).dbt("parse").code == 0
    return [folder / "target" for folder in folders]


def test_the_example_is_understood_and_is_the_same_bytes_in_another_folder(example_targets):
    first, second = (Graph(target_dir=target) for target in example_targets)
    assert b"".join(graph_json(first.data)) == b"".join(graph_json(second.data))
    assert first.warnings == []
    assert first.metric("business_revenue")["datasets"] == ["customers", "orders"]


def test_the_semantic_manifest_can_stand_in(example_targets, tmp_path):
    shutil.copy(example_targets[0] / "semantic_manifest.json", tmp_path)
    assert Graph(target_dir=tmp_path).edges == Graph(target_dir=example_targets[0]).edges


def test_the_ossie_examples_name_the_shops_real_tables(example_targets):
    def tables(graph):
        return [node["id"] for node in graph.data["nodes"] if node["kind"] == "table"]

    for graph in (Graph(EXAMPLE_MODEL), Graph(ontology_path=EXAMPLE_ONTOLOGY)):
        assert (tables(graph), graph.warnings) == (tables(Graph(target_dir=example_targets[0])), [])
