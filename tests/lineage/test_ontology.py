import json

import pytest
import yaml

from evidence_tool import ModelError
from evidence_tool.lineage.engine import Engine
from tests.lineage.models import EXAMPLE_MODEL, EXAMPLE_ONTOLOGY, Graph, dataset, graph_of


@pytest.fixture
def shop():
    return yaml.safe_load(EXAMPLE_ONTOLOGY.read_bytes())


def concept(document, name):
    return next(concept for concept in document["ontology"] if concept["concept"] == name)


def concept_mapping(document, name):
    return next(
        mapping
        for mapping in document["ontology_mappings"][0]["concept_mappings"]
        if mapping["concept"] == name
    )


def link(document, name, relationship, target, expression):
    concept(document, name)["relationships"].append({"name": relationship, "roles": [{"concept": target}]})
    child = {"relationship": relationship, "object_mapping": {"expression": expression}}
    concept_mapping(document, name)["link_mappings"][0]["children"].append(child)


def with_rule(document, rule):
    declared = {"name": "m", "roles": [{"concept": "Money"}], "derived_by": [rule]}
    concept(document, "Customer")["relationships"].append(declared)
    return graph_of(document, "ontology_path")


def mappings(graph):
    return {node["name"]: node["detail"]["mapping"] for node in graph.data["ontology"]["nodes"]}


def test_concepts_relationships_and_implied_joins():
    graph = Graph(ontology_path=EXAMPLE_ONTOLOGY)
    assert mappings(graph) == {
        "Customer": "table",
        "Order": "table",
        "Refund": "table",
        "Region": "denormalized",
    }
    assert graph.into("concept:Region") == {"mapping dataset:orders", "relationship concept:Order"}
    buyer, join = graph.edges["relationship:Order.placed_by"], graph.edges["join:order_placed_by"]
    assert (buyer["role"], buyer["multiplicity"], buyer["realized_by"]) == (
        "buyer",
        "ManyToOne",
        [join["id"]],
    )
    assert (join["source"], join["target"], join["implied"]) == ("dataset:orders", "dataset:customers", True)
    assert graph.edges["relationship:Order.sold_in"]["realized_by"] == []
    assert graph.nodes["metric:Customer.lifetime_refunds"]["concept"] == {
        "path": "Customer.lifetime_refunds",
        "measure": "Refund.total",
        "group_by": "Customer",
        "via": ["relationship:Refund.pays_back", "relationship:Order.placed_by"],
        "realized_by": ["join:refund_pays_back", "join:order_placed_by"],
    }


def test_a_given_model_wins_and_its_joins_are_used():
    graph = Graph(EXAMPLE_MODEL, ontology_text=EXAMPLE_ONTOLOGY.read_text(encoding="utf-8"))
    assert [key for key in graph.edges if key.startswith("join:")] == ["join:placed_by", "join:pays_back"]
    assert graph.edges["relationship:Order.placed_by"]["realized_by"] == ["join:placed_by"]
    assert "concept" not in graph.nodes["metric:revenue"]
    assert "ontology" not in Graph(EXAMPLE_MODEL).data


def test_the_same_sql_by_another_path_is_another_metric(shop):
    shop["ontology_mappings"][0]["semantic_model"]["datasets"][0]["fields"].append({"name": "payer_id"})
    link(shop, "Order", "paidBy", "Customer", "orders.payer_id")
    graph = with_rule(shop, "Money == SUM[Order.total WHERE Order.paidBy == Customer GROUP BY Customer]")
    assert graph.metric("Customer.m")["expression"] == graph.metric("Customer.lifetime_spend")["expression"]
    assert graph.nodes["metric:Customer.m"]["concept"]["realized_by"] == ["join:order_paid_by"]
    assert graph.metric("Customer.m")["dimension_roles"] == {
        "customers": ["join:order_placed_by", "join:order_paid_by"]
    }


def test_objects_can_be_counted(shop):
    graph = with_rule(shop, "COUNT[Order WHERE Order.placed_by(Customer) GROUP BY Customer]")
    assert graph.into("metric:Customer.m") == {"aggregates dataset:orders"}


@pytest.mark.parametrize(
    "rule",
    [
        "Money == Customer.lifetime_spend - 5",
        "Money == SUM[Order.total WHERE Order.placed_by(Customer) AND Order.total > 5 GROUP BY Customer]",
        "Money == SUM[Order.total WHERE Order.sold_in(Customer) GROUP BY Customer]",
        "Money == SUM[Order.tip WHERE Order.placed_by(Customer) GROUP BY Customer]",
        "Money == SUM[Order.total GROUP BY Customer]",
    ],
)
def test_other_rules_warn_and_give_no_metric(shop, rule):
    graph = with_rule(shop, rule)
    assert "metric:Customer.m" not in graph.nodes
    assert ["the rule for `m` gives no metric" in warning for warning in graph.warnings] == [True]


def test_with_no_key_a_dataset_belongs_to_the_concept_that_none_points_to(shop):
    for declared in shop["ontology_mappings"][0]["semantic_model"]["datasets"]:
        del declared["primary_key"]
    assert mappings(graph_of(shop, "ontology_path")) == mappings(Graph(ontology_path=EXAMPLE_ONTOLOGY))


def test_a_link_on_a_bridge_table_joins_to_both_ends(shop):
    shop["ontology_mappings"][0]["semantic_model"]["datasets"].append(dataset("gifts", ["giver", "gift"]))
    concept(shop, "Customer")["relationships"].append({"name": "gave", "roles": [{"concept": "Order"}]})
    child = {"relationship": "gave", "object_mapping": {"expression": "gifts.gift WHERE gifts.gift > 0"}}
    root = {"object_mapping": {"expression": "gifts.giver"}, "children": [child]}
    concept_mapping(shop, "Customer")["link_mappings"] = [root]
    graph = graph_of(shop, "ontology_path")
    joins = [graph.edges[key] for key in graph.edges["relationship:Customer.gave"]["realized_by"]]
    assert [(join["id"], join["target"]) for join in joins] == [
        ("join:customer_gave_2", "dataset:customers"),
        ("join:customer_gave", "dataset:orders"),
    ]


def test_what_cannot_be_lowered_warns_at_construction(shop):
    roles = [{"concept": "Order"}, {"concept": "Date"}]
    shop["ontology"].append(
        {"concept": "Van", "type": "EntityType", "relationships": [{"name": "took", "roles": roles}]}
    )
    with pytest.warns(RuntimeWarning) as caught:
        engine = Engine(ontology_text=json.dumps(shop))
    assert [str(warning.message) for warning in caught] == [
        "concept `Van`: relationship `took` has 3 roles, and only two can be drawn.",
        "concept `Van`: it is not mapped to any dataset.",
    ]
    assert engine.lineage()["ontology"]["nodes"][-1]["badges"] == ["unmapped"]


def test_several_mappings_need_a_choice(shop):
    shop["ontology_mappings"].append({"name": "empty"})
    with pytest.raises(ModelError, match="--mapping from: `warehouse`, `empty`"):
        graph_of(shop, "ontology_path")
    assert set(mappings(graph_of(shop, "ontology_path", mapping="empty")).values()) == {"unmapped"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ontology: [",
        "datasets: []",
        "ontology: [{concept: A}, {concept: A}]",
        "ontology: [{concept: A, relationships: [{name: r, roles: [{concept: Gone}]}]}]",
        "ontology: []\nontology_mappings: [{concept_mappings: [{concept: Gone}]}]",
    ],
)
def test_an_unusable_ontology_has_its_own_code(text):
    with pytest.raises(ModelError, match="the ontology text") as caught:
        Engine(ontology_text=text)
    assert caught.value.code == "ontology"
